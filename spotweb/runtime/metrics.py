"""Prometheus metrics. Each is read from the database at the scrape, so any web process gives the same answer."""

from collections import Counter
from collections.abc import Iterable, Iterator
from datetime import datetime, timedelta
from typing import Any

from django.db.models import Count, F, Min, QuerySet
from django.db.models.functions import Coalesce
from django.http import HttpResponse
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest
from prometheus_client.core import GaugeMetricFamily
from rest_framework.request import Request

from spotweb.accounts.access import Right
from spotweb.accounts.models import Project
from spotweb.core import timebase
from spotweb.events import heartbeats, outbox
from spotweb.events.models import Heartbeat, Job
from spotweb.fleet.models import Host
from spotweb.fleet.size import Size
from spotweb.notify import proof
from spotweb.reclaim import capacity
from spotweb.servers.models import Run, Server
from spotweb.servers.states import State, Status
from spotweb.wire.views import ViewSet

#: Lateness and latency are of what happened within this time.
WINDOW = timedelta(minutes=5)
#: No notice that is older has anything left to happen: a notice and a grace last a day each at most.
HORIZON = timedelta(days=2, hours=1)
STATS = {"median": 0.5, "p99": 0.99, "max": 1}

Family = GaugeMetricFamily


class Metrics(ViewSet):
    rights = {"retrieve": Right.AUDIT}
    schema = None

    def retrieve(self, request: Request) -> HttpResponse:
        return HttpResponse(generate_latest(_Collector()), content_type=CONTENT_TYPE_PLAIN_0_0_4)


metrics = Metrics.as_view({"get": "retrieve"})


class _Collector:
    def collect(self) -> Iterator[Family]:
        now = timebase.now()
        for section in (_deadlines, _notices, _background, _servers, _hosts):
            yield from section(now)


def _deadlines(now: datetime) -> Iterator[Family]:
    force_due = Coalesce("off_by", "force_at")
    delays = {
        "shutdown": _delays(now, F("terminate_at"), "shutdown_sent_at"),
        "force": _delays(now, force_due, "forced_at"),
    }
    yield _spread("deadline_lateness_seconds", "How late deadlines were met, in the last 5 minutes", "deadline", delays)

    unmet = Run.objects.live().filter(status=Status.TERMINATING, forced_at=None)
    oldest = unmet.aggregate(at=Min(Coalesce("off_by", "terminate_at")))["at"]
    waited = max(now - (oldest or now), timedelta(0)).total_seconds()
    yield _gauge("deadline_overdue_seconds", "How long the oldest deadline that is not yet met has waited", waited)
    yield _gauge("guests_overdue", "Guests that should be off by now", Run.objects.overdue(now).count())


def _notices(now: datetime) -> Iterator[Family]:
    ways = {"guest": "seen_at", "email": "letters__accepted_at", "webhook": "deliveries__delivered_at"}
    delays = {way: _delays(now, F("notified_at"), field) for way, field in ways.items()}
    yield _spread("notice_latency_seconds", "From a notice to its first arrival, in the last 5 minutes", "by", delays)
    yield _gauge("notices", "Notices given in the last 5 minutes", _noticed(now - WINDOW).count())
    yield _gauge("letters_failing", "Emails that are retried, or failed in 2 days", proof.failing_letters().count())
    yield _gauge("webhooks_failing", "Webhooks with such deliveries", proof.failing_webhooks().count())


def _background(now: datetime) -> Iterator[Family]:
    yield _gauge("healthy", "1 if /healthz would answer 200", int(not heartbeats.problems()))
    beats = Heartbeat.objects.exclude(name=heartbeats.PROBE)
    ages = [(beat.name, (now - beat.at).total_seconds()) for beat in beats]
    yield _by("heartbeat_age_seconds", "Since any clock, or any worker of a queue, was heard of", ["name"], ages)

    counts = dict(Job.objects.values_list("queue").annotate(Count("id")))
    queues = sorted({outbox.DRIVERS, outbox.NOTIFICATIONS, *counts})
    yield _by("outbox_jobs", "Jobs owed, due or not", ["queue"], [(queue, counts.get(queue, 0)) for queue in queues])
    waits = heartbeats.waits()
    ages = [(queue, waits.get(queue, timedelta(0)).total_seconds()) for queue in queues]
    yield _by("outbox_age_seconds", "How long the oldest due job has waited for a worker", ["queue"], ages)
    yield _gauge("outbox_failing_jobs", "Jobs whose last attempt raised", Job.objects.filter(failures__gt=0).count())


def _servers(now: datetime) -> Iterator[Family]:
    states = [state for state in State.values if state != State.DELETED]
    counts = dict(
        _of_any_project(Server.objects.filter(state__in=states)).values_list("state").annotate(Count("state"))
    )
    yield _by("servers", "Servers that are not deleted", ["state"], [(state, counts.get(state, 0)) for state in states])
    under_notice = Run.objects.live().filter(status=Status.TERMINATING).count()
    yield _gauge("servers_under_notice", "Servers that have had their notice and are not yet off", under_notice)


def _hosts(now: datetime) -> Iterator[Family]:
    hosts = list(Host.objects.filter(retired=False, lost=False).select_related("pool").order_by("id"))
    sums: Counter[tuple[str, str, str]] = Counter()
    for load in capacity.survey(hosts, now).values():
        room = load.room()
        free = room.free if load.host.takes_servers else Size()
        parts = {"total": load.host.size, "used": load.used, "reclaimable": load.spot, "promised": load.promised}
        for part, size in (parts | {"free": free}).items():
            for resource, amount in size._asdict().items():
                sums[load.host.pool.name, resource, part] += max(0, amount)
    rows: list[tuple[Any, ...]] = [(*labels, amount) for labels, amount in sums.items()]
    yield _by("capacity", "Each pool's vCPUs, MiB and GPUs", ["pool", "resource", "part"], rows)
    rows = [(host.pool.name, host.name, bool(host.unreachable)) for host in hosts]
    yield _by("host_unreachable", "1 if the host does not answer", ["pool", "host"], rows)
    rows = [(host.pool.name, host.name, len(host.strays)) for host in hosts]
    yield _by("host_stray_guests", "Guests that run although spotweb does not expect them", ["pool", "host"], rows)


def _delays(now: datetime, start: Any, end: str) -> list[float]:
    """From `start` to the first `end` of each run, where that fell in the window. A release comes before its start."""
    runs = _noticed(now - HORIZON).values("id").annotate(start=start, end=Min(end))
    pairs = runs.filter(end__gt=now - WINDOW, end__gte=F("start")).values_list("start", "end")
    return sorted((end - start).total_seconds() for start, end in pairs)


def _noticed(since: datetime) -> QuerySet[Run]:
    return _of_any_project(Run.objects.filter(notified_at__gt=since))


def _of_any_project(rows: QuerySet[Any]) -> QuerySet[Any]:
    """The same rows, through an index that begins with the project."""
    return rows.filter(project__in=Project.objects.values("id"))


def _spread(name: str, meaning: str, label: str, delays: dict[str, list[float]]) -> Family:
    rows = [
        (key, stat, values[min(int(share * len(values)), len(values) - 1)] if values else 0)
        for key, values in delays.items()
        for stat, share in STATS.items()
    ]
    return _by(name, meaning, [label, "stat"], rows)


def _gauge(name: str, meaning: str, value: float) -> Family:
    return _by(name, meaning, [], [(value,)])


def _by(name: str, meaning: str, labels: list[str], rows: Iterable[tuple[Any, ...]]) -> Family:
    family = Family(f"spotweb_{name}", f"{meaning}.", labels=labels)
    for *values, amount in rows:
        family.add_metric(values, amount)
    return family
