"""Tells from the event log which groups need a look, so that settled groups cost nothing."""

from datetime import datetime

from django.db.models import Exists, OuterRef, Subquery

from spotweb.core import timebase
from spotweb.core.database import exclusive
from spotweb.events import log
from spotweb.events.models import Event
from spotweb.events.types import Type
from spotweb.groups.models import Bookmark, Group
from spotweb.servers.models import Server

#: What takes a member out of service, or gives its room and quota back.
TYPES = Type.NOTICE, Type.STOP_REQUESTED, Type.STOPPED, Type.FAILED, Type.DELETE_REQUESTED, Type.DELETED
#: Other events are passed over in lots, since moving the bookmark is a write.
LOT = 500
BATCH = 10_000

_ABOUT_MEMBERS = Event.objects.filter(
    Exists(Server.objects.filter(id=OuterRef("server_id"), group__gt="")), type__in=TYPES
).order_by("id")
_GLANCE = Bookmark.objects.values_list(
    "event_id",
    Subquery(Event.objects.order_by("-id").values("id")[:1]),
    Subquery(_ABOUT_MEMBERS.filter(id__gt=OuterRef("event_id"), id__lte=OuterRef("event_id") + LOT).values("id")[:1]),
    Subquery(Group.objects.filter(due_at__isnull=False).order_by("due_at").values("due_at")[:1]),
)


def subscribe() -> None:
    """Call under `exclusive`, before a group is made."""
    Bookmark.objects.get_or_create(id=1, defaults={"event_id": log.newest()})


def next_due() -> datetime | None:
    """When a group next needs a look. With no news, this is one query and takes no lock."""
    for bookmark, latest, about_member, due_at in _GLANCE.all():
        return _read() if about_member or (latest or 0) - bookmark > LOT else due_at
    return None


@exclusive()
def _read() -> datetime:
    now, bookmark = timebase.now(), Bookmark.objects.get()
    last = min(log.newest(), bookmark.event_id + BATCH)
    events = Event.objects.filter(id__gt=bookmark.event_id, id__lte=last, type__in=TYPES)
    servers = Server.objects.filter(id__among=set(events.values_list("server_id", flat=True)), group__gt="")
    own_group = Group.objects.filter(project=OuterRef("project"), name=OuterRef("group")).values("id")
    concerned = set(servers.values_list(Subquery(own_group), flat=True)) - {None}
    Group.objects.filter(id__among=concerned).exclude(due_at__lt=now).update(due_at=now)
    Bookmark.objects.update(event_id=last)
    return now
