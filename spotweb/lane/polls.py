"""`spot-status` for callers with a token: nearly all the requests that a site gets."""

from collections.abc import Sequence
from functools import lru_cache, partial

import orjson
from django.http import QueryDict

from spotweb.accounts import tokens
from spotweb.accounts.access import Access
from spotweb.core.refusals import Invalid, Refusal
from spotweb.lane.exchange import JSON, Exchange, refused
from spotweb.lane.holds import Holds
from spotweb.lane.notes import Notes
from spotweb.lane.reader import Batches, Reader
from spotweb.lane.waiting import Look, outwait
from spotweb.servers.status import Reading
from spotweb.wire import polls
from spotweb.wire.grants import Grant
from spotweb.wire.polls import Wait
from spotweb.wire.sequels import Pause

#: A token's digest, and a server's name or id.
Poll = tuple[str, str]
Answer = tuple[Access, Reading | Refusal] | Refusal

LONGEST_QUERY = 200


class Polls:
    def __init__(self, reader: Reader, holds: Holds, notes: Notes) -> None:
        self._holds, self._notes = holds, notes
        # Apart, so that a wave of woken long-polls takes turns with new polls rather than going first.
        self._new, self._woken = Batches(reader, _answer), Batches(reader, _answer)

    async def serve(self, exchange: Exchange, poll: Poll, wait: Wait) -> None:
        seen = self._look(poll, wait, await self._new.ask(poll))
        if pause := seen.pause:
            del seen  # or each held request would keep a reply that is never sent
            seen = await outwait(self._holds, exchange, pause, partial(self._look_again, poll, wait))
        await exchange.reply(*seen.reply)
        if seen.sighting:
            self._notes.seen(seen.sighting)

    async def _look_again(self, poll: Poll, wait: Wait) -> Look:
        return self._look(poll, wait, await self._woken.ask(poll))

    def _look(self, poll: Poll, wait: Wait, answer: Answer) -> Look:
        if isinstance(answer, Refusal):
            return Look(refused(answer))
        access, reading = answer
        if access.user_id:
            self._notes.used_tokens.add(poll[0])
        if isinstance(reading, Refusal):
            return Look(refused(reading))
        pause = Pause(Grant(access, poll[0]), reading.server_id, wait.seconds) if wait.holds(reading) else None
        return Look((200, JSON, orjson.dumps(reading.shown)), pause, polls.seen_by(access, reading))


def plain_wait(query_string: bytes) -> Wait | None:
    """None if the query takes the API's view to judge: it names a project, or it is wrong."""
    return _parse(query_string) if len(query_string) <= LONGEST_QUERY else None


@lru_cache(maxsize=1024)
def _parse(query_string: bytes) -> Wait | None:
    query = QueryDict(query_string)
    try:
        return None if "project" in query else Wait.parse(query)
    except Invalid:
        return None


def _answer(asked: Sequence[Poll]) -> list[Answer]:
    granted = tokens.look_up({digest for digest, _ in asked})
    answers = iter(polls.answer([(granted[digest], reference) for digest, reference in asked if digest in granted]))
    invalid = tokens.invalid()
    return [(granted[digest], next(answers)) if digest in granted else invalid for digest, _ in asked]
