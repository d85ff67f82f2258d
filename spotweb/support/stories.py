"""Why did it die? A run's cause, with who really set it in motion, when, and the reason that they gave."""

from collections.abc import Collection, Iterable
from datetime import datetime
from typing import NamedTuple

from django.db.models import F
from django.utils.translation import gettext_lazy as _
from django_stubs_ext import StrOrPromise

from spotweb.events.models import Event
from spotweb.events.types import Type
from spotweb.servers.models import Run, Server
from spotweb.servers.states import Cause, Ending
from spotweb.support.cells import blanked

#: The events that name who caused each kind of end, the most telling first.
WITNESSES: dict[str, tuple[Type, ...]] = {
    Cause.RECLAIM: (Type.NOTICE,),
    Cause.DRILL: (Type.NOTICE,),
    Cause.DELETED: (Type.DELETE_REQUESTED,),
    Cause.SCALE_IN: (Type.DELETE_REQUESTED,),
    Cause.STOPPED: (Type.STOP_REQUESTED, Type.STOPPED),
    Cause.FAILURE: (Type.FAILED,),
}
HEADLINES = {
    Cause.RECLAIM: _("Reclaimed"),
    Cause.DRILL: _("Drilled"),
    Cause.DELETED: _("Deleted"),
    Cause.SCALE_IN: _("Scaled in"),
    Cause.STOPPED: _("Stopped"),
    Ending.CRASHED: _("Crashed"),
    Ending.BOOT_FAILED: _("Did not boot"),
    Ending.HOST_LOST: _("Lost with its host"),
    "no_capacity": _("Found no room in time"),
}


class Story(NamedTuple):
    headline: StrOrPromise
    who: str
    at: datetime
    reason: str
    #: None for what happened while the server was off.
    run: Run | None = None


def of_runs(runs: Iterable[Run]) -> dict[int, Story]:
    """By run id, for those that have ended or are on their way."""
    ending = [run for run in runs if run.cause]
    events = _witnesses({run.server_id for run in ending}, run__among={run.number for run in ending})
    told = {(event.server_id, event.run, event.type): event for event in reversed(events)}
    stories = {}
    for run in ending:
        found = (told.get((run.server_id, run.number, type)) for type in WITNESSES[run.cause])
        # Until its next boot, a server's later events carry the ended run's number too.
        if event := next((each for each in found if each and each.at <= (run.ended_at or each.at)), None):
            stories[run.pk] = _story(run.ending if run.cause == Cause.FAILURE else run.cause, event, run)
    return stories


def of_servers(servers: Collection[Server]) -> dict[str, list[Story]]:
    """By server id: its latest end, also if it has started again since, and what befell it while it was off."""
    ids = [server.id for server in servers]
    # A conversion to standard puts a record with no end of its own between two boots.
    recent = Run.objects.filter(server__among=ids, cause__gt="", number__gte=F("server__run__number") - 2)
    runs = {run.server_id: run for run in recent.order_by("number")}
    ends = of_runs(runs.values())
    stories = {server_id: [ends[run.pk]] for server_id, run in runs.items() if run.pk in ends}

    unexplained = {server.id: server for server in servers if server.deleted_at or server.failure == "no_capacity"}
    last = {event.server_id: event for event in _witnesses(unexplained, type__in=[Type.DELETE_REQUESTED, Type.FAILED])}
    for server_id, event in last.items():
        story = _story(event.data.get("cause") or event.data["failure"], event)
        told = stories.setdefault(server_id, [])
        if not any(each[:4] == story[:4] or each.at > story.at for each in told):
            told.append(story)
    return stories


def _witnesses(server_ids: Collection[str], **conditions: object) -> list[Event]:
    types = {type for types in WITNESSES.values() for type in types}
    events = Event.objects.filter(server_id__among=server_ids, type__in=types).filter(**conditions)
    return sorted(events, key=lambda event: event.pk)


def _story(what: str, event: Event, run: Run | None = None) -> Story:
    return Story(HEADLINES.get(what, _("Failed")), event.staff or event.actor, event.at, blanked(event.reason), run)
