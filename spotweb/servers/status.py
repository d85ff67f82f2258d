"""The spot status: what a guest polls. The API, the lane and the metadata URLs share this query and this rendering."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from datetime import datetime
from functools import lru_cache
from typing import Any, NamedTuple

from django.db.models import QuerySet
from django.db.models.expressions import RawSQL
from django.utils.translation import gettext as _

from spotweb.core import compiled, timebase
from spotweb.core.database import exclusive
from spotweb.core.refusals import NotFound
from spotweb.core.timebase import rfc3339
from spotweb.servers.models import Run, Server
from spotweb.servers.states import Status

TIMES = ("notified_at", "terminate_at", "force_at", "shutdown_sent_at", "off_by", "terminated_at", "promoted_at")
_ENDING = frozenset({Status.TERMINATING.value, Status.TERMINATED.value})
_RUN_COLUMNS = ("seen_at", "number", "status", "cause", "preemption", *TIMES)


class Reading(NamedTuple):
    """A server's status at one moment."""

    server_id: str
    project_id: int
    #: As `of` gives it.
    shown: dict[str, Any] | None
    at: datetime
    #: The run's id, if it is under a notice that its guest has yet to see.
    unseen_run: int | None


def of(server: Server, now: datetime) -> dict[str, Any] | None:
    """None for a server that was never spot."""
    run = server.run
    if run is None:
        return None
    times = [rfc3339(getattr(run, name)) for name in TIMES]
    return _show(server.id, server.name, run.number, run.status, run.cause, run.preemption, times, rfc3339(now))


def read(keys: Collection[str]) -> dict[str, Reading]:
    """By `lookup.key`, for those that exist. Its cost in queries is the same for one as for thousands."""
    rows = _BY_HANDLE.rows([key for key in keys if "/" in key]) + _BY_ID.rows([key for key in keys if "/" not in key])
    if not rows:
        return {}
    now = timebase.now()  # after the rows, so that no notice lies in its future
    now_shown, readings = rfc3339(now), {}
    for server_id, handle, name, project, run, seen_at, number, status, cause, policy, *stored in rows:
        times = map(_time, stored) if any(stored) else stored
        shown = _show(server_id, name, number, status, cause, policy, times, now_shown)
        unseen = run if status == "terminating" and not seen_at else None
        readings[server_id] = readings[handle] = Reading(server_id, project, shown, now, unseen)
    return readings


@exclusive()
def note_seen(sightings: Mapping[int, datetime]) -> None:
    """Record when the guests of these runs read their notices. The first time stands."""
    runs_at = defaultdict(list)
    for run, at in sightings.items():
        runs_at[at].append(run)
    for at, runs in runs_at.items():
        Run.objects.filter(id__among=runs).exclude(seen_at__lte=at).update(seen_at=at)


def not_spot() -> NotFound:
    return NotFound("not_spot", _("This server has never been a spot server, so it has no spot status."))


def _show(
    server_id: str, name: str, run: int, status: str, cause: str, policy: str, times: Iterable[Any], now: str | None
) -> dict[str, Any] | None:
    if not status:
        return None
    notified_at, terminate_at, force_at, shutdown_sent_at, off_by, terminated_at, promoted_at = times
    return {
        "id": server_id,
        "name": name,
        "run": run,
        "status": status,
        "notified_at": notified_at,
        "terminate_at": terminate_at,
        "force_at": force_at,
        "shutdown_sent_at": shutdown_sent_at,
        "off_by": off_by,
        "terminated_at": terminated_at,
        "promoted_at": promoted_at,
        "cause": cause if status in _ENDING else None,
        "preemption": policy,
        "now": now,
    }


@lru_cache(maxsize=4096)  # the servers of a wave share their times
def _time(stored: str | None) -> str | None:
    return stored and rfc3339(compiled.moment(stored))


def _rows(**wanted: RawSQL) -> QuerySet[Server, Any]:
    columns = ("id", "handle", "name", "project", "run", *(f"run__{name}" for name in _RUN_COLUMNS))
    return Server.objects.filter(**wanted).values_list(*columns)


_BY_HANDLE = compiled.SetQuery(lambda handles: _rows(handle__in=handles))
_BY_ID = compiled.SetQuery(lambda ids: _rows(id__in=ids))
