"""Copies each notice and termination from the event log to the process log.

The clock does it after the fact, so a wave costs its request nothing. Of several clocks, one writes each line.
"""

import logging
from collections import defaultdict
from datetime import datetime

from spotweb.core import timebase
from spotweb.core.database import brief
from spotweb.events import log
from spotweb.events.models import Event
from spotweb.events.types import Type
from spotweb.runtime.models import Installation

logger = logging.getLogger(__name__)

#: Events per turn, so that a deadline never waits long behind a wave.
BATCH = 1000
#: What each line takes from its event's data.
FACTS = {
    Type.NOTICE.value: ("cause", "terminate_at", "force_at"),
    Type.TERMINATED.value: ("cause", "ending", "seconds_used"),
}


def write() -> datetime | None:
    cursor, newest = Installation.get().logged_event, log.newest()
    if cursor == newest:
        return None
    end = newest if cursor is None else min(newest, cursor + BATCH)  # a new installation starts at the present
    with brief():
        ours = Installation.objects.filter(logged_event=cursor).update(logged_event=end)
    if ours and cursor is not None:
        _log(cursor, end)
    return timebase.now() if end < newest else None


def _log(after: int, end: int) -> None:
    events = Event.objects.filter(id__gt=after, id__lte=end, type__in=FACTS).order_by("id")
    rows = defaultdict(list)
    for type, event, at, project, server, name, run, data in events.values_list(
        "type", "id", "at", "project__name", "server_id", "server_name", "run", "data"
    ):
        row = {"event": event, "event_at": timebase.rfc3339(at), "project": project, "server": server, "name": name}
        rows[type].append(row | {"run": run} | {key: data[key] for key in FACTS[type] if data.get(key) is not None})
    for type, alike in rows.items():
        logger.info(type, extra={"rows": alike})
