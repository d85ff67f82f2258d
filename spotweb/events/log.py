"""Writes and shows the event log."""

from datetime import datetime
from typing import Any

from django.db.models import QuerySet

from spotweb.accounts.access import Actor
from spotweb.core import bell, sql, timebase
from spotweb.core.database import exclusive
from spotweb.events.models import Event
from spotweb.events.types import Type


@exclusive()
def record(type: Type, project_id: int | None, actor: Actor, /, **data: Any) -> None:
    """One event that is not about a server. With no project, only staff see it."""
    Event.objects.create(project_id=project_id, **_columns(type, timebase.now(), actor, data))
    bell.ring(bell.Topic.CHANGES)


def record_each(
    subjects: QuerySet[Any], type: Type, at: datetime, actor: Actor, data: dict[str, Any], **identity: Any
) -> None:
    """The same event for each subject, which `identity` describes by expressions. Call under `exclusive`."""
    if sql.insert_from(Event, subjects, **identity, **_columns(type, at, actor, data)):
        bell.ring(bell.Topic.CHANGES)


def newest(among: QuerySet[Event] | None = None) -> int:
    """The id of the latest event, or 0."""
    return (Event.objects if among is None else among).order_by("-id").values_list("id", flat=True).first() or 0


def as_json(event: Event, *, for_staff: bool = False) -> dict[str, Any]:
    """An event as the API, the stream and webhooks all show it."""
    shown = {
        "id": event.pk,
        "type": event.type,
        "code": event.code,
        "at": timebase.rfc3339(event.at),
        "server": event.server_id or None,
        "run": event.run,
        "actor": event.actor,
        "message": event.message,
        "data": event.data,
    }
    if for_staff:
        shown |= {"actor": event.staff or event.actor, "reason": event.reason}
    return shown


def _columns(type: Type, at: datetime, actor: Actor, data: dict[str, Any]) -> dict[str, Any]:
    return {"type": type, "at": at, "actor": actor.name, "staff": actor.staff, "reason": actor.reason, "data": data}
