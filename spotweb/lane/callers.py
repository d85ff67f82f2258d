"""Which queue a request waits in for one of Django's threads. This grants nothing: Django checks credentials itself."""

import time
from collections.abc import Hashable, Sequence
from typing import NamedTuple

from django.conf import settings
from django.http import parse_cookie

from spotweb.accounts import tokens
from spotweb.lane.exchange import Exchange
from spotweb.lane.reader import Batches, Reader
from spotweb.wire import grants


class Allowance(NamedTuple):
    threads: int
    waiting: int


READS = Allowance(threads=3, waiting=1024)
WRITES = Allowance(threads=2, waiting=256)
#: All the guests of a project may release in the same moment.
GUESTS = Allowance(threads=2, waiting=50_000)
PROBES = ("/livez", "/healthz")
STRANGER = ("stranger", None)
REMEMBER_SECONDS = 2

#: A token's digest and a session's key. Either may be empty.
Credentials = tuple[str, str]
Caller = tuple[str, int | None]


class Callers:
    def __init__(self, reader: Reader) -> None:
        self._known = Batches(reader, _identify)
        self._recent: dict[Credentials, Caller] = {}
        self._forget_at = 0.0

    async def queue(self, exchange: Exchange) -> tuple[Hashable, Allowance]:
        if exchange.scope["path"] in PROBES:
            return exchange.scope["path"], READS
        credentials = _credentials(exchange)
        caller = await self._caller(credentials) if any(credentials) else STRANGER
        reads = exchange.scope["method"] in ("GET", "HEAD", "OPTIONS")
        return (caller, reads), READS if reads else GUESTS if caller[0] == "guests" else WRITES

    async def _caller(self, credentials: Credentials) -> Caller:
        """Remembered briefly, or each request would cost one more query."""
        if time.monotonic() > self._forget_at:
            self._recent, self._forget_at = {}, time.monotonic() + REMEMBER_SECONDS
        found = self._recent.get(credentials) or await self._known.ask(credentials)
        if not isinstance(found, tuple):
            return STRANGER
        self._recent[credentials] = found
        return found


def _credentials(exchange: Exchange) -> Credentials:
    path = exchange.scope["path"]
    if path.startswith("/meta/"):
        return tokens.digest(path.split("/")[2]), ""
    if digest := exchange.token_digest():
        return digest, ""
    key = parse_cookie(exchange.headers.get(b"cookie", b"").decode("latin-1")).get(settings.SESSION_COOKIE_NAME, "")
    return "", key if key.isascii() and key.isalnum() and len(key) <= 40 else ""


def _identify(asked: Sequence[Credentials]) -> list[Caller]:
    by_token = tokens.look_up({digest for digest, _ in asked if digest})
    by_session = grants.signed_in({key for _, key in asked if key})
    known = {
        **{(digest, ""): ("guests" if it.server_id else "project", it.project_id) for digest, it in by_token.items()},
        **{("", key): ("user", user) for key, user in by_session.items()},
    }
    return [known.get(credentials, STRANGER) for credentials in asked]
