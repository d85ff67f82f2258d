"""The event log as server-sent events. A stream is one page after another, each starting where the last ended."""

from datetime import datetime
from typing import NamedTuple

import orjson
from django.db.models import QuerySet

from spotweb.core import timebase
from spotweb.events import log
from spotweb.events.models import Event

PAGE_EVENTS = 200
RECONNECT = b"retry: 1000\n\n"


class Page(NamedTuple):
    text: bytes
    #: Where the next page starts.
    cursor: int
    more: bool
    at: datetime


class Feed:
    def __init__(self, events: QuerySet[Event], *, for_staff: bool, digest: bool) -> None:
        self.events, self.for_staff, self.digest = events, for_staff, digest
        #: Feeds with the same key have the same pages.
        self.key = (str(events.query), for_staff, digest)

    def page(self, after: int) -> Page:
        """Event ids commit in order, so nothing can turn up behind the cursor."""
        later = self.events.filter(id__gt=after)
        if self.digest:
            last = log.newest(later)
            text = b'event: changed\nid: %d\ndata: {"id":%d}\n\n' % (last, last) if last else b""
            return Page(text, last or after, False, timebase.now())
        events = list(later.order_by("id")[:PAGE_EVENTS])
        text = b"".join(
            b"id: %d\ndata: %b\n\n" % (event.pk, orjson.dumps(log.as_json(event, for_staff=self.for_staff)))
            for event in events
        )
        return Page(text, events[-1].pk if events else after, len(events) == PAGE_EVENTS, timebase.now())

    def keep_alive(self, now: datetime) -> bytes:
        """A browser does not pass comments on, and a page needs to tell a quiet stream from a dead one."""
        if self.digest:
            return b"event: ping\ndata: %b\n\n" % orjson.dumps({"now": timebase.rfc3339(now)})
        return b": keep-alive\n\n"


def position(cursor: int) -> bytes:
    """No event, but a client that reconnects before its first one resumes from here."""
    return b"id: %d\n\n" % cursor
