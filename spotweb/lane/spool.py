"""A long reply, such as an export, on its way out. Its thread writes it to a file, and the loop sends it from there."""

import asyncio
import os
import tempfile
from collections.abc import Iterable
from typing import IO

from django.conf import settings

from spotweb.lane.exchange import Exchange, Headers

PART_BYTES = 64 * 1024


class Spool:
    def __init__(self, exchange: Exchange) -> None:
        self._exchange, self._loop = exchange, asyncio.get_running_loop()
        self._sending: asyncio.Task[None] | None = None
        self._grown = asyncio.Event()
        self._filled = self._whole = False

    def fill(self, status: int, headers: Headers, parts: Iterable[bytes]) -> None:
        """Runs in the thread. It stops early if the client has gone."""
        with tempfile.TemporaryFile(buffering=PART_BYTES, dir=settings.DATA_DIR) as file:
            self._loop.call_soon_threadsafe(self._start, status, headers, os.fdopen(os.dup(file.fileno()), "rb"))
            for part in parts:
                if self._sending and self._sending.done():
                    return
                before = file.tell()
                if (before + file.write(part)) // PART_BYTES > before // PART_BYTES:
                    self._loop.call_soon_threadsafe(self._grown.set)
        self._whole = True

    async def sent(self) -> None:
        """Call once the thread is done, whether or not it has used the spool."""
        if self._sending:
            self._filled = True
            self._grown.set()
            await self._sending

    def _start(self, status: int, headers: Headers, file: IO[bytes]) -> None:
        self._sending = asyncio.create_task(self._send(status, headers, file))

    async def _send(self, status: int, headers: Headers, file: IO[bytes]) -> None:
        with file:
            await self._exchange.begin(status, headers)
            offset = 0
            while (part := os.pread(file.fileno(), PART_BYTES, offset)) or not self._filled:
                if part:
                    await self._exchange.write(part)
                    offset += len(part)
                else:
                    await self._grown.wait()
                    self._grown.clear()
        if self._whole:  # what broke off must not look complete
            await self._exchange.write(b"", last=True)
