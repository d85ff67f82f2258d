"""What polls leave behind: proof of notice, and when a token was last used. It is written later, in bulk."""

import asyncio
import logging
from collections.abc import Collection, Mapping
from datetime import datetime
from itertools import islice

from django.db import connection

from spotweb.accounts import tokens
from spotweb.core.logs import Outage
from spotweb.servers import status

logger = logging.getLogger(__name__)

WRITE_SECONDS = 0.25
#: Each write holds the writer's lock, which deadlines need too.
RUNS_AT_ONCE = 1000


class Notes:
    def __init__(self) -> None:
        self.used_tokens: set[str] = set()
        self._sightings: dict[int, datetime] = {}
        self._outage = Outage(logger, "recording proof of notice")

    def seen(self, sightings: Mapping[int, datetime]) -> None:
        for run, at in sightings.items():
            self._sightings.setdefault(run, at)

    async def keep_writing(self) -> None:
        while True:
            await asyncio.sleep(WRITE_SECONDS)
            await self.write()

    async def write(self) -> None:
        """Sightings are kept until they are written, however long the database is away."""
        sightings, used = dict(islice(self._sightings.items(), RUNS_AT_ONCE)), self.used_tokens
        if not (sightings or used):
            return
        self.used_tokens = set()
        try:
            await asyncio.to_thread(_write, sightings, used)
        except Exception as error:
            self._outage.failed(error)
            return
        self._outage.worked()
        for run in sightings:
            self._sightings.pop(run, None)


def _write(sightings: Mapping[int, datetime], used_tokens: Collection[str]) -> None:
    try:
        if sightings:
            status.note_seen(sightings)
        tokens.note_use(used_tokens)
    finally:
        connection.close()
