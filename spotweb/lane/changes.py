"""Follows the event log, to tell held requests when to look again. Every change of a status writes an event."""

import logging
import threading
from collections.abc import Callable
from contextlib import closing

from django.db import connection

from spotweb.core import bell, compiled
from spotweb.core.logs import Outage
from spotweb.events import log
from spotweb.events.models import Event
from spotweb.lane.reader import leave_pool

logger = logging.getLogger(__name__)

#: A server's id, a project's id, or None for the whole site.
Subject = str | int | None

LOOK_SECONDS = 1
RETRY_SECONDS = 0.25
EVENTS_AT_ONCE = 2000

_LATER = compiled.Query(
    lambda cursor: (
        Event.objects.filter(id__gt=cursor).order_by("id").values_list("id", "project", "server_id")[:EVENTS_AT_ONCE]
    )
)


def follow(stop: threading.Event, changed: Callable[[set[Subject]], object], missed: Callable[[], object]) -> None:
    """`missed` is called after each gap, such as a restart of the database, in which anything may have changed."""
    leave_pool(prepare=False)
    outage = Outage(logger, "following the event log")
    while not stop.is_set():
        try:
            with closing(bell.listen()) as listener:
                cursor = log.newest()
                outage.worked()
                missed()
                while not stop.is_set():
                    if events := _LATER.rows(cursor):
                        ids, projects, servers = zip(*events, strict=True)
                        cursor = max(ids)
                        changed({None, *projects, *servers})
                    if len(events) < EVENTS_AT_ONCE:
                        listener.wait(LOOK_SECONDS)
        except Exception as error:
            if not stop.is_set():
                outage.failed(error)
            stop.wait(RETRY_SECONDS)
        finally:
            connection.close()
