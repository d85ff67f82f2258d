"""Shares a few threads between queues, so that a long queue delays only those who are in it."""

import asyncio
from collections.abc import AsyncIterator, Hashable
from contextlib import asynccontextmanager
from dataclasses import dataclass

from spotweb.core.refusals import TooMany


@dataclass(slots=True)
class _Queue:
    places: asyncio.Semaphore
    length: int = 0


class Turns:
    def __init__(self) -> None:
        self._queues: dict[Hashable, _Queue] = {}

    @asynccontextmanager
    async def take(self, key: Hashable, *, at_once: int, longest: float) -> AsyncIterator[None]:
        if key not in self._queues:
            self._queues[key] = _Queue(asyncio.Semaphore(at_once))
        queue = self._queues[key]
        if queue.length >= at_once + longest:
            raise TooMany("too_many_requests", f"{longest} requests like this one are already waiting. Try again.")
        queue.length += 1
        try:
            async with queue.places:
                yield
        finally:
            queue.length -= 1
            if not queue.length:
                del self._queues[key]
