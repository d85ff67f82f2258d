"""Carries `/meta/<secret>/…`, whose answers come from outside the lane: see `wire.metadata`."""

from collections.abc import Sequence
from urllib.parse import parse_qsl

from spotweb.accounts import tokens
from spotweb.accounts.access import Access
from spotweb.accounts.models import Token
from spotweb.core.refusals import Refusal
from spotweb.lane.exchange import ALWAYS, Exchange, encoded, refused
from spotweb.lane.holds import Holds
from spotweb.lane.notes import Notes
from spotweb.lane.reader import Batches, Reader
from spotweb.lane.waiting import Look, outwait
from spotweb.servers.status import Reading
from spotweb.wire import metadata, polls
from spotweb.wire.grants import Grant
from spotweb.wire.metadata import Answerer, Guest, Hold, Reply, Request
from spotweb.wire.sequels import Pause

PREFIX = "/meta/"

Found = tuple[Access, Guest, Reading]


class Metadata:
    def __init__(self, answer: Answerer, reader: Reader, holds: Holds, notes: Notes) -> None:
        self._answer, self._holds, self._notes = answer, holds, notes
        self._new, self._woken = Batches(reader, _find), Batches(reader, _find)

    async def serve(self, exchange: Exchange) -> bool:
        """False if the request is Django's to answer."""
        request = _request(exchange)
        digest = tokens.digest(request.secret)
        found = await self._new.ask(digest)
        if isinstance(found, Refusal):
            await exchange.reply(*refused(found))
            return True
        access, guest, _ = found
        answer = self._answer(request, guest)
        if answer is None:
            return False
        if isinstance(answer, Hold):
            seen = await self._hold(exchange, answer, Pause(Grant(access, digest), guest.id, answer.seconds))
        else:
            seen = _look(answer, found)
        await exchange.reply(*seen.reply)
        self._notes.seen(seen.sighting)
        return True

    async def _hold(self, exchange: Exchange, hold: Hold, pause: Pause) -> Look:
        async def look() -> Look:
            found = await self._woken.ask(pause.grant.digest)
            if isinstance(found, Refusal):
                return Look(refused(found))
            return _look(hold.then(found[1]), found, None if hold.until(found[1]) else pause)

        return await outwait(self._holds, exchange, pause, look)


def _request(exchange: Exchange) -> Request:
    scope = exchange.scope
    secret, _, path = scope["path"].removeprefix(PREFIX).partition("/")
    query = scope["query_string"] and parse_qsl(scope["query_string"].decode("latin-1"), keep_blank_values=True)
    headers = {name.decode(): value.decode("latin-1") for name, value in exchange.headers.items()}
    return Request(scope["method"], secret, path, dict(query), headers)


def _look(reply: Reply, found: Found, pause: Pause | None = None) -> Look:
    access, _, reading = found
    sighting = polls.seen_by(access, reading) if reply.shows_notice else {}
    return Look((reply.status, encoded(reply.headers) + ALWAYS, reply.body), pause, sighting)


def _find(digests: Sequence[str]) -> list[Found | Refusal]:
    valid = tokens.look_up(set(digests))
    granted = {digest: access for digest, access in valid.items() if access.role == Token.Kind.METADATA}
    guests = metadata.guests({access.server_id for access in granted.values()})
    found = {
        digest: (access, *guests[access.server_id]) for digest, access in granted.items() if access.server_id in guests
    }
    invalid = tokens.invalid()
    return [found.get(digest, invalid) for digest in digests]
