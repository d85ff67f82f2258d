"""The requests that are being held: how many there may be, and what wakes them.

A holder enters first and reads the database after, so no change can fall between the two. Waking
is only a hint to read again. It is that reading which finds a new status, or a revoked token.
"""

import asyncio
import time
from collections import Counter
from collections.abc import Hashable, Iterable, Iterator
from contextlib import contextmanager

from spotweb.core.refusals import TooMany
from spotweb.lane.changes import Subject
from spotweb.lane.exchange import Exchange, Gone
from spotweb.lane.reader import Batches, Reader
from spotweb.wire import grants
from spotweb.wire.grants import Grant

PER_GUEST = 16
STREAMS_PER_PROJECT = 1000
#: A project may hold this many times the room that is still free, so it never takes the last of it.
SHARE = 3
RETRY_SECONDS = 0.5
# Credentials are checked in small batches, which polls do not feel.
CHECK_SECONDS, CHECK_BATCH, CHECK_PAUSE_SECONDS = 1, 100, 0.03


class Held:
    __slots__ = ("_gone", "_sleeper", "_woken", "grant")

    def __init__(self, grant: Grant) -> None:
        self.grant = grant
        self._woken = self._gone = False
        self._sleeper: asyncio.Future[None] | None = None

    def wake(self) -> None:
        self._woken = True
        if self._sleeper and not self._sleeper.done():
            self._sleeper.set_result(None)

    async def sleep(self, until: float) -> None:
        """Until woken, or this monotonic time. Returns at once if it was woken since it last slept."""
        if not self._woken:
            loop = asyncio.get_running_loop()
            self._sleeper = loop.create_future()
            timer = loop.call_later(until - time.monotonic() + 0.001, self.wake)  # timers are rounded
            try:
                await self._sleeper
            finally:
                timer.cancel()
        self._woken = False
        if self._gone:
            raise Gone

    async def watch(self, exchange: Exchange) -> None:
        await exchange.until_gone()
        self._gone = True
        self.wake()


class Holds:
    def __init__(self, reader: Reader, capacity: int) -> None:
        self.standing = Batches(reader, grants.standing)
        #: Rises with each wake-up. Readings that began in the same turn are equally fresh.
        self.turn = 0
        self._free = capacity
        self._by_subject: dict[Subject, set[Held]] = {}
        self._counts: Counter[Hashable] = Counter()

    @contextmanager
    def enter(self, exchange: Exchange, grant: Grant, subject: Subject, *, stream: bool = False) -> Iterator[Held]:
        limits = self._limits(grant, stream=stream)
        for key, (most, whose) in limits.items():
            if self._counts[key] >= most:
                raise TooMany("too_many_held", f"{whose} Close some, or poll instead.")
        held, keys = Held(grant), tuple(limits)
        del limits  # this frame lives as long as the request is held
        self._count(keys, 1)
        self._by_subject.setdefault(subject, set()).add(held)
        watching = asyncio.create_task(held.watch(exchange))
        try:
            yield held
        finally:
            watching.cancel()
            self._count(keys, -1)
            self._by_subject[subject].remove(held)
            if not self._by_subject[subject]:
                del self._by_subject[subject]

    def wake(self, subjects: Iterable[Subject]) -> None:
        self.turn += 1
        for subject in subjects:
            for held in self._by_subject.get(subject, ()):
                held.wake()

    def wake_all(self) -> None:
        self.wake(self._by_subject)

    async def check_grants(self) -> None:
        """For ever. Signing out or a token's expiry writes no event, so this has to look for them."""
        while True:
            await asyncio.sleep(CHECK_SECONDS)
            everyone = [held for holders in self._by_subject.values() for held in holders]
            while everyone:
                batch, everyone[-CHECK_BATCH:] = everyone[-CHECK_BATCH:], []
                verdicts = [self.standing.ask(held.grant) for held in batch]
                for held, verdict in zip(batch, verdicts, strict=True):
                    if not await verdict:
                        held.wake()
                await asyncio.sleep(CHECK_PAUSE_SECONDS)

    def _limits(self, grant: Grant, *, stream: bool) -> dict[Hashable, tuple[int, str]]:
        access = grant.access
        project = None if access.staff_role and not access.role else access.project_id  # staff count as one
        limits: dict[Hashable, tuple[int, str]] = {
            project: (SHARE * self._free, "The project holds its whole share of waiting requests.")
        }
        if access.server_id:
            limits[access.server_id] = PER_GUEST, f"This guest already has {PER_GUEST} requests waiting."
        if stream:
            limits["streams", project] = STREAMS_PER_PROJECT, f"The project has {STREAMS_PER_PROJECT} open streams."
        return limits

    def _count(self, keys: Iterable[Hashable], step: int) -> None:
        self._free -= step
        for key in keys:
            self._counts[key] += step
            if not self._counts[key]:
                del self._counts[key]
