"""The clock's step for preempted servers that asked to start again by themselves.

A server can only start where its disk is, so each host has one line, in the order in which its servers began
to wait. Whenever one of them is due the whole line is tried, so that back-off never lets a latecomer go first.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from datetime import datetime, timedelta
from functools import partial

from django.db.models.functions import Coalesce, Greatest

from spotweb.accounts.access import PLATFORM
from spotweb.core import timebase
from spotweb.core.database import exclusive
from spotweb.core.refusals import Refusal
from spotweb.fleet.models import Host
from spotweb.groups import backoff
from spotweb.reclaim import admission
from spotweb.reclaim.planner import Planner
from spotweb.servers import lifecycle
from spotweb.servers.models import Server
from spotweb.servers.states import Cause

#: One turn does no more than this, so that the clock gets back to its deadlines.
HOSTS_PER_TURN, STARTS_PER_HOST, FALLBACKS_PER_HOST = 5, 250, 5

WAITING = Server.objects.filter(restart_at__isnull=False)
ORDER = Greatest("run__ended_at", Coalesce("opted_in_at", "run__ended_at")).asc(), "run__notified_at", "id"


def waiting_since(server: Server) -> datetime:
    assert server.run and server.run.ended_at
    return max(server.run.ended_at, server.opted_in_at or server.run.ended_at)


def fallback_at(server: Server) -> datetime | None:
    seconds = server.fallback_seconds
    return None if seconds is None else waiting_since(server) + timedelta(seconds=seconds)


def retry() -> datetime | None:
    """Returns when it next has something to do."""
    first = WAITING.order_by("restart_at").values_list("restart_at", flat=True).first()
    if first is None or first > (now := timebase.now()):
        return first
    due = WAITING.filter(restart_at__lte=now).order_by("restart_at").values_list("host", flat=True)
    for host_id in list(dict.fromkeys(due[:STARTS_PER_HOST]))[:HOSTS_PER_TURN]:
        with backoff.on_error(f"the servers returning to host {host_id}", partial(_put_off, host_id)):
            _serve(host_id)
    return now


@exclusive()
def _serve(host_id: int) -> None:
    now = timebase.now()
    line = WAITING.filter(host=host_id).select_related("run").prefetch_related("project").order_by(*ORDER)
    planner = Planner(Host.objects.filter(id=host_id).select_related("pool"), now)
    placed, left = [], []
    for server in line.defer("notes", "sealed_user_data"):
        may_start = not server.project.suspended and _held_until(server) <= now
        if may_start and (placement := planner.place(server.size, 0, spot=True)):
            placed.append((server, placement))
        else:
            left.append(server)
    if _fall_back(left, now):
        return  # the room has changed, and the rest are still due
    starting = placed[:STARTS_PER_HOST]
    admission.occupy(starting, PLATFORM, now)
    _set("restart_attempts", {server.id: _strikes(server) for server, _placement in starting})
    _schedule(left, now)


def _strikes(server: Server) -> int:
    """How many runs in a row were reclaimed young. `restart_attempts` holds the count before the last run."""
    run = server.run
    assert run and run.notified_at
    young = run.cause == Cause.RECLAIM and run.notified_at - run.opened_at < backoff.YOUNG
    return server.restart_attempts + 1 if young else 0


def _held_until(server: Server) -> datetime:
    return waiting_since(server) + backoff.pause(_strikes(server))


def _fall_back(servers: Sequence[Server], now: datetime) -> bool:
    """Start as standard those whose time is up. One that cannot start stays spot. Returns whether any did."""
    fallen, refused = 0, set()
    for server in servers:
        at, kind = fallback_at(server), (server.project_id, server.size)
        if at is None or at > now or kind in refused:
            continue
        try:
            with exclusive():
                lifecycle.convert([server.id], PLATFORM).check()
                admission.start([server.id], PLATFORM).check()
            fallen += 1
        except Refusal:
            refused.add(kind)  # and so would its like be
        if fallen == FALLBACKS_PER_HOST:
            break
    return fallen > 0


def _schedule(servers: Sequence[Server], now: datetime) -> None:
    """Those that only lack room share one next try, paced by the last to join the line."""
    joined = max((at for at in map(_held_until, servers) if at <= now), default=now)
    changed = {}
    for server in servers:
        held_until, falls_at = _held_until(server), fallback_at(server)
        at = held_until if held_until > now else backoff.next_try(joined, now)
        if falls_at:
            at = min(at, falls_at if falls_at > now else backoff.next_try(falls_at, now))
        if at != server.restart_at:
            changed[server.id] = at
    _set("restart_at", changed)


def _set(column: str, values: Mapping[str, object]) -> None:
    """One statement for each distinct value."""
    servers = defaultdict(list)
    for server_id, value in values.items():
        servers[value].append(server_id)
    for value, server_ids in servers.items():
        Server.objects.filter(id__among=server_ids).update(**{column: value})


def _put_off(host_id: int, until: datetime) -> None:
    WAITING.filter(host=host_id, restart_at__lt=until).update(restart_at=until)
