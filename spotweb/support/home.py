"""The console's first page: is anything late or broken, and how full is each pool?"""

from collections import defaultdict
from datetime import datetime
from typing import Any, NamedTuple

from django.conf import settings
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.utils.translation import gettext as _

from spotweb.core import timebase
from spotweb.events import heartbeats, outbox
from spotweb.events.models import Heartbeat, Job
from spotweb.fleet.models import Host, Pool
from spotweb.notify import proof
from spotweb.reclaim import capacity
from spotweb.servers.models import Run
from spotweb.servers.states import Status
from spotweb.support import gauges, hosts, reclaims
from spotweb.support.site import site

SHOWN = 8


class Some(NamedTuple):
    """The first few rows, and how many there are."""

    rows: list[Any]
    total: int


def home(request: HttpRequest) -> HttpResponse:
    now, letters = timebase.now(), _some(proof.failing_letters())
    going = Run.objects.live().order_by("force_at", "id").prefetch_related("server", "project", "host")
    context = {
        "title": _("Overview"),
        "problems": heartbeats.problems(),
        "parts": _parts(),
        "mail_is_kept": bool(settings.KEPT_MAIL_DIR),
        "failing_jobs": _some(Job.objects.filter(failures__gt=0).order_by("-failures", "id")),
        "overdue": _some(going.overdue(now)),
        "under_notice": _some(going.filter(status=Status.TERMINATING)),
        "letters": letters,
        "failed": letters.total + proof.failing_deliveries().count(),
        "webhooks": _some(proof.failing_webhooks()),
        "hosts": _some(Host.objects.filter(hosts.TROUBLED).order_by("name")),
        "held": _some(reclaims.held_room()),
        "pools": _pools(now),
    }
    return site.page(request, "support/home.html", context)


def _some(rows: QuerySet[Any]) -> Some:
    first = list(rows[:SHOWN])
    return Some(first, rows.count() if len(first) == SHOWN else len(first))


def _parts() -> list[dict[str, Any]]:
    names = {
        heartbeats.CLOCK: _("Clock"),
        outbox.DRIVERS: _("Host workers"),
        outbox.NOTIFICATIONS: _("Notice workers"),
    }
    living, beats = heartbeats.alive(), dict(Heartbeat.objects.values_list("name", "at"))
    return [{"name": label, "alive": name in living, "seen_at": beats.get(name)} for name, label in names.items()]


def _pools(now: datetime) -> list[dict[str, Any]]:
    loads = defaultdict(list)
    for load in capacity.survey(Host.objects.defer("options", "strays").prefetch_related("pool"), now).values():
        if not load.host.retired or any(load.used):
            loads[load.host.pool_id].append(load)
    return [
        {
            "pool": pool,
            "hosts": len(loads[pool.pk]),
            "cautions": sorted({load.host.label for load in loads[pool.pk]} - {""}),
            "gauges": gauges.of(loads[pool.pk]),
        }
        for pool in Pool.objects.all()
        if not pool.retired or any(any(load.used) for load in loads[pool.pk])
    ]
