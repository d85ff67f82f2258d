"""Opens and ends usage spans. Called inside the transition that causes them."""

from collections.abc import Collection
from datetime import datetime

from django.db.models import Case, Exists, F, OuterRef, Q, QuerySet, Value, When
from django.db.models.functions import Greatest

from spotweb.core import sql
from spotweb.fleet.models import Plan
from spotweb.metering.models import MINIMUM, Span
from spotweb.servers.models import Run, RunQuerySet, Server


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
    """Bill runs that have just booted. Booting is free, so a minimum that began with the run counts from here."""
    evictors = Server.objects.filter(committed_until__gt=at, run__among=runs)
    evictors.filter(committed_until=F("run__opened_at") + MINIMUM).update(committed_until=at + MINIMUM)
    _start_within_notice(Run.objects.filter(id__among=runs), at)


def owing(servers: QuerySet[Server]) -> QuerySet[Server]:
    """Those that caused evictions, unless an earlier span has paid for that."""
    paid = Span.objects.filter(server_id=OuterRef("id"), ended_at__gte=OuterRef("committed_until"))
    return servers.filter(~Exists(paid), committed_until__isnull=False)


def charge_minimum(servers: QuerySet[Server], now: datetime) -> None:
    """Bill those that leave the queue owing it. It reaches at most its own length back, so a final month stays so."""
    for (until,), ids in sql.alike(owing(servers), "id", "committed_until").items():
        start(ids, max(until, now) - MINIMUM, max(until, now))


def stop(ids: Collection[str], at: datetime) -> None:
    committed = sql.alike(Server.objects.filter(id__among=ids, committed_until__gt=at), "id", "committed_until")
    for (until,), group in committed.items():
        _end(group, until)
    _end(set(ids).difference(*committed.values()), at)


def reprice(plan: Plan, at: datetime) -> None:
    """Split the running spans of a plan whose price has just changed."""
    _start_within_notice(Run.objects.live().filter(server__plan=plan, booted_at__isnull=False), at)


def _start_within_notice(runs: RunQuerySet, at: datetime) -> None:
    """As `start`, except that a run under notice is billed to `terminate_at` and no further."""
    billable = runs.filter(Q(terminate_at=None) | Q(terminate_at__gt=at, order=""))
    for (terminate_at,), ids in sql.alike(billable, "server", "terminate_at").items():
        start(ids, at, terminate_at)


def _end(ids: Collection[str], at: datetime) -> None:
    reaching = Span.objects.filter(Q(ended_at=None) | Q(ended_at__gt=at), server_id__among=ids)
    reaching.update(ended_at=Greatest("started_at", Value(at)))
