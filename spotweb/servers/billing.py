"""Opens and ends usage spans. Called inside the transition that causes them."""

from collections.abc import Collection
from datetime import datetime, timedelta

from django.db.models import Case, F, Q, Value, When
from django.db.models.functions import Greatest

from spotweb.core import sql
from spotweb.fleet.models import Plan
from spotweb.metering.models import Span
from spotweb.servers.models import Run, Server

#: Evicting is never free: a server that caused evictions is billed, and holds its quota, at least this long.
MINIMUM = timedelta(minutes=10)


def start(ids: Collection[str], at: datetime, until: datetime | None = None) -> None:
    """Bill these servers from `at`, at their class's current price, ending any span that reaches past it."""
    _end(ids, at)
    sql.insert_from(
        Span,
        Server.objects.filter(id__among=ids),
        project=F("project"),
        server_id=F("id"),
        server_name=F("name"),
        run=F("run__number"),
        plan=F("plan__name"),
        spot=F("spot"),
        hourly_price=Case(When(spot=True, then="plan__spot_hourly_price"), default="plan__hourly_price"),
        standard_price=F("plan__hourly_price"),
        started_at=at,
        ended_at=until,
    )


def start_runs(runs: Collection[int], at: datetime) -> None:
    """As `start`, for runs that may be under notice: those are billed to `terminate_at` and no further."""
    billable = Run.objects.filter(Q(terminate_at=None) | Q(terminate_at__gt=at, order=""), id__among=runs)
    for (terminate_at,), ids in sql.alike(billable, "server", "terminate_at").items():
        start(ids, at, terminate_at)


def stop(ids: Collection[str], at: datetime) -> None:
    committed = sql.alike(Server.objects.filter(id__among=ids, committed_until__gt=at), "id", "committed_until")
    for (until,), group in committed.items():
        _end(group, until)
    _end(set(ids).difference(*committed.values()), at)


def reprice(plan: Plan, at: datetime) -> None:
    """Split the running spans of a plan whose price has just changed."""
    running = Run.objects.live().filter(server__plan=plan, booted_at__isnull=False)
    start_runs(list(running.values_list("id", flat=True)), at)


def _end(ids: Collection[str], at: datetime) -> None:
    reaching = Span.objects.filter(Q(ended_at=None) | Q(ended_at__gt=at), server_id__among=ids)
    reaching.update(ended_at=Greatest("started_at", Value(at)))
