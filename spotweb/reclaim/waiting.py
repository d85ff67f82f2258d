"""The clock's steps for pending servers and held room."""

import random
from collections import defaultdict
from contextlib import suppress
from datetime import datetime

from django.db.models import Min

from spotweb.accounts.access import PLATFORM
from spotweb.core import timebase
from spotweb.core.database import exclusive
from spotweb.core.refusals import Refusal
from spotweb.fleet.models import Host
from spotweb.reclaim import admission, capacity
from spotweb.reclaim.models import Hold
from spotweb.reclaim.planner import Planner
from spotweb.servers import lifecycle
from spotweb.servers.models import Server

PENDING = Server.objects.filter(waiting_since__isnull=False)
#: Each try surveys a pool, and deadlines wait for the clock meanwhile.
TRIES_PER_TURN = 5


def admit() -> datetime | None:
    """Boot each pending server whose room has come."""
    # The first look takes no lock: mostly there is nothing to do.
    if PENDING.exists() and _sort(timebase.now())[0]:
        with exclusive():
            lifecycle.boot(_sort(timebase.now())[0], PLATFORM)
    return None


def place_again() -> datetime | None:
    """Find other room for pending servers whose own is not coming, and fail those that have waited too long."""
    give_up_at: datetime | None = PENDING.aggregate(first=Min("give_up_at"))["first"]
    if give_up_at is None:
        return None
    if give_up_at <= timebase.now():
        with exclusive():
            lifecycle.give_up(list(PENDING.filter(give_up_at__lte=timebase.now()).values_list("id", flat=True)))
    stuck = _sort(timebase.now())[1]
    for server_id in stuck if len(stuck) <= TRIES_PER_TURN else random.sample(stuck, TRIES_PER_TURN):
        _place_again(server_id)
    return None


def expire_holds() -> datetime | None:
    """An expired hold already counts for nothing. This only clears it away."""
    expired = Hold.objects.filter(expires_at__lte=timebase.now())
    if expired.exists():
        expired.delete()
    return None


def _sort(now: datetime) -> tuple[dict[int, list[str]], list[str]]:
    """The pending servers that can boot, by host, and those that are stuck."""
    ready, stuck = defaultdict(list), []
    hosts = Host.objects.filter(id__in=PENDING.values("host")).select_related("pool")
    for host_id, load in capacity.survey(hosts, now).items():
        for promise, ready_at in load.queue(now):
            if promise.server_id and not (ready_at and load.host.takes_servers):
                stuck.append(promise.server_id)
            elif promise.server_id and ready_at == now:
                ready[host_id].append(promise.server_id)
    return ready, stuck


@exclusive()
def _place_again(server_id: str) -> None:
    now = timebase.now()
    # Moving the one before it may have cleared its way.
    if server_id in _sort(now)[1]:
        server = PENDING.select_related("pool", "plan", "image").get(id=server_id)
        planner = Planner(admission.hosts_for(server), now)
        planner.withdraw(server.id, server.disk_gib)
        with suppress(Refusal):
            placement = admission.place(planner, server)
            # Nobody is evicted for a server that will have given up by the time they are off.
            if not (placement.victims and (placement.ready_at or now) > (server.give_up_at or now)):
                admission.occupy([(server, placement)], PLATFORM, now)
