"""Keeps an event stream going after the API's view has opened it.

A stream is nothing but a cursor into the log. Nothing is queued for it, so a slow reader costs no
memory, and it cannot lose or repeat an event.
"""

import asyncio
import math
import time
from collections.abc import Hashable

from spotweb.core.refusals import Unavailable
from spotweb.lane.exchange import Exchange, Reply
from spotweb.lane.holds import RETRY_SECONDS, Held, Holds
from spotweb.lane.reader import Reader
from spotweb.lane.turns import Turns
from spotweb.wire.feeds import Page
from spotweb.wire.sequels import Stream

KEEP_ALIVE_SECONDS = 10
DIGEST_SECONDS = 0.25


class Streams:
    def __init__(self, reader: Reader, holds: Holds) -> None:
        self._reader, self._holds, self._turns = reader, holds, Turns()
        self._pages: dict[Hashable, asyncio.Task[Page | None]] = {}

    async def serve(self, exchange: Exchange, opening: Reply, stream: Stream) -> None:
        status, headers, body = opening
        with self._holds.enter(exchange, stream.grant, stream.grant.access.project_id, stream=True) as held:
            await exchange.begin(status, [header for header in headers if header[0] != b"content-length"])
            await exchange.write(body)
            await self._follow(exchange, stream, held)
            await exchange.write(b"", last=True)

    async def _follow(self, exchange: Exchange, stream: Stream, held: Held) -> None:
        cursor, quiet_until = stream.cursor, time.monotonic() + KEEP_ALIVE_SECONDS
        while True:
            page = await self._page(stream, cursor)
            # Asked after the page is read, so that nothing which follows a revocation goes out.
            stands = await self._holds.standing.ask(stream.grant)
            if not stands:
                return
            if page is None or isinstance(stands, Unavailable):
                await held.sleep(time.monotonic() + RETRY_SECONDS)
                continue
            if page.text or time.monotonic() >= quiet_until:
                await exchange.write(page.text or stream.feed.keep_alive(page.at))
                cursor, quiet_until = page.cursor, time.monotonic() + KEEP_ALIVE_SECONDS
            if page.text and stream.feed.digest:
                await asyncio.sleep(DIGEST_SECONDS)
            if page.more:
                held.wake()
            del page
            await held.sleep(quiet_until)

    def _page(self, stream: Stream, cursor: int) -> asyncio.Future[Page | None]:
        """Streams that stand at the same place share one reading, so many tabs cost little more than one."""
        key = (stream.feed.key, cursor, self._holds.turn)
        if key not in self._pages:
            self._pages[key] = asyncio.create_task(self._read(stream, cursor))
            self._pages[key].add_done_callback(lambda _: self._pages.pop(key))
        return asyncio.shield(self._pages[key])

    async def _read(self, stream: Stream, cursor: int) -> Page | None:
        async with self._turns.take(stream.grant.access.project_id, at_once=1, longest=math.inf):
            try:
                return await self._reader.run(stream.feed.page, cursor)
            except Unavailable:
                return None
