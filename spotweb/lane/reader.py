"""How the event loop reads the database: in batches, on a thread that has a connection of its own.

A question is only ever answered by a query that started after it was asked, so no answer is stale.
"""

import asyncio
import logging
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from django.db import DEFAULT_DB_ALIAS, connection, connections

from spotweb.core import refusals
from spotweb.core.database import DATABASE_ERRORS
from spotweb.core.logs import Outage
from spotweb.core.refusals import Unavailable

logger = logging.getLogger(__name__)


ANSWER_SECONDS = 5
BATCH = 500


def leave_pool(*, prepare: bool) -> None:
    """Give this thread its own connection, so that it never queues behind Django's requests."""
    if connection.vendor == "postgresql":
        own = connections[DEFAULT_DB_ALIAS].copy()
        own.settings_dict["OPTIONS"].pop("pool", None)
        if prepare:
            own.settings_dict["OPTIONS"] |= {"server_side_binding": True, "prepare_threshold": 0}
        connections[DEFAULT_DB_ALIAS] = own


class Reader:
    def __init__(self, name: str, *, prepare: bool = False) -> None:
        self._thread = ThreadPoolExecutor(1, name, lambda: leave_pool(prepare=prepare))
        self._outage = Outage(logger, f"reading for {name}")

    async def run[Answer](self, read: Callable[..., Answer], *arguments: Any) -> Answer:
        """Raises `Unavailable` if the database fails or hangs."""
        try:
            async with asyncio.timeout(ANSWER_SECONDS):
                answer = await asyncio.get_running_loop().run_in_executor(self._thread, _attempt, read, arguments)
        except (*DATABASE_ERRORS, TimeoutError) as error:
            self._outage.failed(error if error.args else TimeoutError("the database did not answer in time"))
            raise refusals.no_database() from error
        self._outage.worked()
        return answer

    def close(self) -> None:
        self._thread.submit(connections.close_all)
        self._thread.shutdown(wait=False)


def _attempt[Answer](read: Callable[..., Answer], arguments: Sequence[Any]) -> Answer:
    try:
        return read(*arguments)
    except DATABASE_ERRORS:  # the connection may have died long ago, with the database back since
        connection.close()
        return read(*arguments)


class Batches[Question, Answer]:
    """What is asked while one batch is being answered makes up the next."""

    def __init__(self, reader: Reader, answer: Callable[[Sequence[Question]], Sequence[Answer]]) -> None:
        self._reader, self._answer = reader, answer
        self._loop = asyncio.get_running_loop()
        self._waiting: list[tuple[Question, asyncio.Future[Answer | Unavailable]]] = []
        self._draining: asyncio.Task[None] | None = None

    def ask(self, question: Question) -> asyncio.Future[Answer | Unavailable]:
        future = self._loop.create_future()
        self._waiting.append((question, future))
        if self._draining is None:
            self._draining = self._loop.create_task(self._drain())
        return future

    async def _drain(self) -> None:
        while self._waiting:
            await self._gather()
            batch, self._waiting = self._waiting[:BATCH], self._waiting[BATCH:]
            answers: Sequence[Answer | Unavailable]
            try:
                answers = await self._reader.run(self._answer, [question for question, _ in batch])
            except Exception as error:
                if not isinstance(error, Unavailable):
                    logger.exception("a batch of the lane failed")
                # Those behind would each wait as long, for the same.
                batch, self._waiting = batch + self._waiting, []
                answers = [refusals.no_database()] * len(batch)
            for number, (_, future) in enumerate(batch):
                if not future.cancelled():
                    future.set_result(answers[number])
        self._draining = None

    async def _gather(self) -> None:
        """Take in the requests that have already arrived: a batch costs as much as dozens of its questions."""
        count = 0
        while count < len(self._waiting) < BATCH:
            count = len(self._waiting)
            await asyncio.sleep(0)  # a request takes two turns of the loop to get here
            await asyncio.sleep(0)
