"""Action records. Each is settled by the first event that says where its server ended up, and never changes again."""

from typing import Any

from django.db.models import OuterRef, QuerySet, Subquery

from spotweb.accounts.access import Actor
from spotweb.compat.models import EcsAction
from spotweb.core import timebase
from spotweb.events.models import Event
from spotweb.events.types import Type
from spotweb.servers.models import Server
from spotweb.servers.states import State

Kind = EcsAction.Kind

OFF = (Type.STOPPED, Type.FAILED, Type.DELETED)
#: A guest that is being deleted or stopped may still report its boot, so not every event settles every action.
SETTLED_BY = {
    Kind.CREATE: (Type.STARTED, *OFF),
    Kind.POWER_ON: (Type.STARTED, *OFF),
    Kind.POWER_OFF: OFF,
    Kind.DELETE: (Type.DELETED,),
}
BOOTS = (Kind.CREATE, Kind.POWER_ON)


def record(server_id: str, kind: Kind, actor: Actor, *, repeated: bool = False) -> int:
    """Call in the transaction of the verb. A repeated request shares the record that is still in progress."""
    if repeated:
        for last in show(EcsAction.objects.filter(server=server_id, kind=kind).order_by("-id")[:1]):
            if not last["completed_at"]:
                return int(last["id"])
    project, state = Server.objects.values_list("project", "state").get(id=server_id)
    last_event = Event.objects.filter(server_id=server_id).values_list("id", flat=True).latest("id")
    return EcsAction.objects.create(
        project_id=project,
        server_id=server_id,
        kind=kind,
        actor=actor.name,
        created_at=timebase.now(),
        after_event=None if state in (State.STOPPED, State.DELETED) else last_event,
    ).pk


def show(actions: QuerySet[EcsAction]) -> list[dict[str, Any]]:
    later = Event.objects.filter(server_id=OuterRef("server"), id__gt=OuterRef("after_event")).order_by("id")
    settlers = {
        kind.value: Subquery(later.filter(type__in=types).values("id")[:1]) for kind, types in SETTLED_BY.items()
    }
    rows = list(actions.select_related("server").annotate(**settlers))
    events = Event.objects.only("type", "at").in_bulk({getattr(row, row.kind) for row in rows} - {None})
    return [_show(row, events.get(getattr(row, row.kind))) for row in rows]


def _show(action: EcsAction, settler: Event | None) -> dict[str, Any]:
    ended_at = action.created_at if action.after_event is None else settler.at if settler else None
    failed = settler and action.kind in BOOTS and settler.type != Type.STARTED
    return {
        "id": action.pk,
        "type": action.kind,
        "status": "failed" if failed else "completed" if ended_at else "in-progress",
        "progress": 100 if ended_at else 0,
        "user": action.actor,
        "resource": action.server.name,
        "resource_type": "ECS",
        "created_at": timebase.rfc3339(action.created_at),
        "started_at": timebase.rfc3339(action.created_at),
        "completed_at": timebase.rfc3339(ended_at),
    }
