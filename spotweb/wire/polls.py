"""What a poll of `spot-status` is answered with, in the API's view and in the lane."""

import re
from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import NamedTuple

from spotweb.accounts.access import Access, Right
from spotweb.core.refusals import Invalid, Refusal
from spotweb.servers import lookup, status
from spotweb.servers.states import Status
from spotweb.servers.status import Reading

MAX_WAIT_SECONDS = 300
_NUMBER = re.compile(r"\d*\.?\d+([eE][-+]?\d+)?", re.ASCII)


class Wait(NamedTuple):
    """`?wait=` and `?while=`."""

    seconds: float = 0
    while_status: str = Status.OK.value

    @classmethod
    def parse(cls, query: Mapping[str, str]) -> Wait:
        seconds, while_status = query.get("wait", "0"), query.get("while", Status.OK.value)
        if len(seconds) > 32 or not _NUMBER.fullmatch(seconds) or float(seconds) > MAX_WAIT_SECONDS:
            raise Invalid({"wait": f"Give a number of seconds from 0 to {MAX_WAIT_SECONDS}."})
        if while_status not in Status.values:
            raise Invalid({"while": f"Give one of: {', '.join(Status.values)}."})
        return cls(float(seconds), while_status)

    def holds(self, reading: Reading) -> bool:
        return self.seconds > 0 and reading.shown is not None and reading.shown["status"] == self.while_status


def answer(polls: Sequence[tuple[Access, str]]) -> list[Reading | Refusal]:
    """For each caller and the name or id that it asks about."""
    keys = [_key(access, reference) for access, reference in polls]
    readings = status.read({key for key in keys if isinstance(key, str)})
    missing = lookup.not_found()
    answers: list[Reading | Refusal] = []
    for (access, _), key in zip(polls, keys, strict=True):
        if not isinstance(key, str):
            answers.append(key)
        elif (reading := readings.get(key)) and lookup.may_see(access, reading.server_id, reading.project_id):
            answers.append(reading if reading.shown else status.not_spot())
        else:
            answers.append(missing)
    return answers


def answer_one(access: Access, reference: str) -> Reading:
    [reading] = answer([(access, reference)])
    if isinstance(reading, Refusal):
        raise reading
    if sighting := seen_by(access, reading):
        status.note_seen(sighting)
    return reading


def seen_by(access: Access, reading: Reading) -> dict[int, datetime]:
    """For `status.note_seen`. Only the guest's own reading is proof that the notice reached it."""
    return {reading.unseen_run: reading.at} if reading.unseen_run and access.server_id else {}


def _key(access: Access, reference: str) -> str | Refusal:
    try:
        access.require(Right.STATUS)
        return lookup.key(access, reference)
    except Refusal as refusal:
        return refusal.with_traceback(None)
