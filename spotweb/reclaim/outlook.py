"""What an owner can expect of each pool and plan: the room left now, and how spot servers have fared there."""

from collections import Counter, defaultdict
from dataclasses import dataclass
from datetime import datetime, timedelta
from statistics import median

from django.core.cache import caches
from django.db.models import Count

from spotweb.core import timebase
from spotweb.fleet.models import Host, Plan, Pool
from spotweb.reclaim import capacity
from spotweb.reclaim.capacity import Load
from spotweb.servers.models import Run
from spotweb.servers.states import Cause

WINDOW = timedelta(days=30)
#: With fewer runs, or fewer reclaims, than this, a figure would mislead.
ENOUGH_RUNS, ENOUGH_RECLAIMS = 20, 5
LIFETIME_SAMPLE = 5000
HISTORY_CACHE_SECONDS = 60


@dataclass(frozen=True)
class Outlook:
    plan: Plan
    #: How many spot servers would fit now.
    spot_room: int
    #: Spot runs that began in the window, and the share of them that was reclaimed. None is "not enough data".
    runs: int = 0
    interruption_rate: float | None = None
    #: From boot to notice, among the most recent reclaims.
    median_lifetime_seconds: int | None = None


def by_pool(pools: list[Pool]) -> dict[int, list[Outlook]]:
    now, plans = timebase.now(), list(Plan.objects.filter(retired=False).order_by("hourly_price", "name"))
    hosts = Host.objects.filter(pool__in=pools, retired=False).prefetch_related("pool")
    room: Counter[tuple[int, int]] = Counter()
    for load in capacity.survey((host for host in hosts if host.takes_servers), now).values():
        for plan in plans:
            room[load.host.pool_id, plan.pk] += _fitting(load, plan)
    history = caches["local"].get_or_set("history", lambda: _history(now), HISTORY_CACHE_SECONDS) or {}
    return {
        pool.pk: [Outlook(plan, room[pool.pk, plan.pk], *history.get((pool.pk, plan.pk), ())) for plan in plans]
        for pool in pools
    }


def _fitting(load: Load, plan: Plan) -> int:
    count = plan.size.count_in(load.room().free)
    if load.host.disk_gib is not None and plan.disk_gib:
        return max(0, min(count, (load.host.disk_gib - load.disk_gib) // plan.disk_gib))
    return count


def _history(now: datetime) -> dict[tuple[int, int], tuple[int, float | None, int | None]]:
    spot_runs = Run.objects.filter(opened_at__gt=now - WINDOW, promoted_at=None).exclude(status="")
    runs: Counter[tuple[int, int]] = Counter()
    reclaims: Counter[tuple[int, int]] = Counter()
    for pool, plan, cause, count in spot_runs.values_list("server__pool", "server__plan", "cause").annotate(
        Count("id")
    ):
        runs[pool, plan] += count
        reclaims[pool, plan] += count if cause == Cause.RECLAIM else 0
    lifetimes = defaultdict(list)
    latest = spot_runs.filter(cause=Cause.RECLAIM).order_by("-id")[:LIFETIME_SAMPLE]
    for pool, plan, opened_at, notified_at in latest.values_list(
        "server__pool", "server__plan", "opened_at", "notified_at"
    ):
        if notified_at:
            lifetimes[pool, plan].append((notified_at - opened_at).total_seconds())
    return {
        key: (
            count,
            round(reclaims[key] / count, 4) if count >= ENOUGH_RUNS else None,
            round(median(lifetimes[key])) if len(lifetimes[key]) >= ENOUGH_RECLAIMS else None,
        )
        for key, count in runs.items()
    }
