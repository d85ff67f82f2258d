"""Which queue a request waits in for one of Django's threads. This grants nothing: Django checks credentials itself."""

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

#: A token's digest and a session's key. Either may be empty.
Credentials = tuple[str, str]


class Callers:
    def __init__(self, reader: Reader) -> None:
        self._known = Batches(reader, _identify)

    async def queue(self, exchange: Exchange) -> tuple[Hashable, Allowance]:
        if exchange.scope["path"] in PROBES:
            return exchange.scope["path"], READS
        credentials = _credentials(exchange)
        found = await self._known.ask(credentials) if any(credentials) else None
        caller = found if isinstance(found, tuple) else STRANGER
        reads = exchange.scope["method"] in ("GET", "HEAD", "OPTIONS")
        return (caller, reads), READS if reads else GUESTS if caller[0] == "guests" else WRITES


def _credentials(exchange: Exchange) -> Credentials:
    path = exchange.scope["path"]
    if path.startswith("/meta/"):
        return tokens.digest(path.split("/")[2]), ""
    if digest := exchange.token_digest():
        return digest, ""
    key = parse_cookie(exchange.headers.get(b"cookie", b"").decode("latin-1")).get(settings.SESSION_COOKIE_NAME, "")
    return "", key if key.isascii() and key.isalnum() and len(key) <= 40 else ""


def _identify(asked: Sequence[Credentials]) -> list[tuple[str, int | None]]:
    by_token = tokens.look_up({digest for digest, _ in asked if digest})
    by_session = grants.signed_in({key for _, key in asked if key})
    known = {
        **{(digest, ""): ("guests" if it.server_id else "project", it.project_id) for digest, it in by_token.items()},
        **{("", key): ("user", user) for key, user in by_session.items()},
    }
    return [known.get(credentials, STRANGER) for credentials in asked]
