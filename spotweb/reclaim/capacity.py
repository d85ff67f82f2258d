"""What each host has in use, is about to get back, and has promised. Always summed afresh, so it cannot drift.

Promises (pending servers and holds) form one queue per host. Room goes to them in order, passing over any
whose room is not coming. Only what is left after all of them is free.
"""

from bisect import bisect_left
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from itertools import accumulate

from django.db.models import Sum

from spotweb.fleet.models import Host
from spotweb.fleet.size import Size
from spotweb.reclaim.models import Hold
from spotweb.servers.models import Run, Server
from spotweb.servers.placement import Room
from spotweb.servers.states import State, Status

#: A guest still on this long after it was forced is no longer counted on to leave. Counting from its deadline
#: instead would give up on every victim after an outage, and evict a second set.
GIVEN_UP_AFTER = timedelta(seconds=60)


@dataclass(frozen=True, eq=False)
class Promise:
    since: datetime
    size: Size
    server_id: str = ""
    hold: Hold | None = None


@dataclass
class Load:
    host: Host
    used: Size = field(default_factory=Size)
    #: The part of `used` that could be reclaimed.
    spot: Size = field(default_factory=Size)
    #: The part of `used` that is on its way out, with when it should be off.
    leaving: list[tuple[datetime, Size]] = field(default_factory=list)
    promises: list[Promise] = field(default_factory=list)
    #: Summed only where the host limits it.
    disk_gib: int = 0

    @property
    def promised(self) -> Size:
        return total(promise.size for promise in self.promises)

    def room(self) -> Room:
        free = self.host.size.minus(self.used).minus(self.promised)
        return Room(self.host.pk, self.host.size, free, total(size for _, size in self.leaving), self.spot)

    def has_disk(self, disk_gib: int) -> bool:
        return not disk_gib or self.host.disk_gib is None or self.disk_gib + disk_gib <= self.host.disk_gib

    def queue(self, now: datetime, start: int = 0) -> Iterator[tuple[Promise, datetime | None]]:
        """Each promise with when it can be kept: `now` if its room is there, None if it is not coming."""
        leaving = sorted(self.leaving)
        # A guest that is due but not yet confirmed off still holds its room.
        moments = [now, *(max(off_at, now + timedelta(seconds=1)) for off_at, _ in leaving)]
        rooms = list(accumulate((size for _, size in leaving), Size.plus, initial=self.host.size.minus(self.used)))
        ahead = total(promise.size for promise in self.promises[:start])
        for promise in self.promises[start:]:
            first = bisect_left(rooms, True, key=lambda room: promise.size.fits(room.minus(ahead)))
            if first < len(rooms):
                yield promise, moments[first]
                ahead = ahead.plus(promise.size)
            else:
                yield promise, None


def total(sizes: Iterable[Size]) -> Size:
    return Size(*map(sum, zip(*sizes, strict=True)))


def survey(hosts: Iterable[Host], now: datetime) -> dict[int, Load]:
    """The load of each host, by id. Select their pools with them."""
    loads = {host.pk: Load(host) for host in hosts}

    runs = Run.objects.live().filter(host__among=loads)
    kinds = runs.values_list("host", "status", "order", "off_by", "force_at", "forced_at")
    for host, status, order, off_by, force_at, forced_at, *sums in kinds.annotate(*[Sum(n) for n in Size._fields]):
        load, size = loads[host], Size(*sums)
        load.used = load.used.plus(size)
        if order or status == Status.TERMINATING:
            off_at = off_by or force_at or now + timedelta(seconds=load.host.pool.stop_seconds)
            if not forced_at or forced_at > now - GIVEN_UP_AFTER:
                load.leaving.append((off_at, size))
        elif status == Status.OK:
            load.spot = load.spot.plus(size)

    pending = Server.objects.filter(waiting_since__isnull=False).order_by("waiting_since", "id")
    for server_id, host, since, *size_of in pending.values_list("id", "host", "waiting_since", *Size._fields):
        if host in loads and since:
            loads[host].promises.append(Promise(since, Size(*size_of), server_id))
    for hold in Hold.objects.filter(host__among=loads, expires_at__gt=now).order_by("id"):
        loads[hold.host_id].promises.append(Promise(hold.created_at, hold.size, hold=hold))
        loads[hold.host_id].disk_gib += hold.disk_gib
    for load in loads.values():
        load.promises.sort(key=lambda promise: promise.since)

    if limited := [host for host, load in loads.items() if load.host.disk_gib is not None]:
        disks = Server.objects.filter(host__among=limited).exclude(state=State.DELETED)
        for host, disk_gib in disks.values_list("host").annotate(Sum("disk_gib")):
            loads[host].disk_gib += disk_gib
    return loads
