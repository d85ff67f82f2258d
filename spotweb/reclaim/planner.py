"""Finds room for one server after another on a snapshot of some hosts. It writes nothing, so it also previews."""

from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from functools import cache
from itertools import chain

from django.db.models import Count, F

from spotweb.core import sql
from spotweb.fleet.models import Host
from spotweb.fleet.size import Size
from spotweb.reclaim import capacity
from spotweb.reclaim.capacity import Load, Promise
from spotweb.reclaim.models import Hold
from spotweb.reclaim.victims import Candidate, Market, Option, Search, Victim
from spotweb.servers.models import Run
from spotweb.servers.placement import Room, best_first
from spotweb.servers.states import Cause, Status

RECENT = timedelta(hours=1)


@dataclass(frozen=True)
class Placement:
    host: Host
    #: Its place in the host's queue.
    since: datetime
    #: None if the room is there now.
    ready_at: datetime | None = None
    #: The ways that were weighed, the one taken first.
    options: Sequence[Option] = ()
    hold: Hold | None = None

    @property
    def victims(self) -> Sequence[Victim]:
        return self.options[0].victims if self.options else ()

    def without(self, spared: Collection[str]) -> Placement:
        if not self.victims:
            return self
        kept = tuple(victim for victim in self.victims if victim.candidate.server not in spared)
        taken = Option(self.host.pk, kept, sum(victim.cost for victim in kept))
        return replace(self, options=[taken, *self.options[1:]])


class Planner:
    def __init__(self, hosts: Iterable[Host], now: datetime) -> None:
        self.now = now
        self.loads = capacity.survey((host for host in hosts if host.takes_servers), now)
        self._holding = [load for load in self.loads.values() if any(promise.hold for promise in load.promises)]
        self._request: tuple[Size, int, bool] | None = None
        self._placements: Iterator[Placement] = iter(())
        #: For each candidate, the seconds from a notice to its being off.
        self._leave_seconds: dict[str, int] = {}
        self._evicted: list[Candidate] = []

    def place(self, size: Size, disk_gib: int, *, spot: bool) -> Placement | None:
        """Free room if there is any. For a standard server, else room being freed, else the cheapest eviction."""
        if self._request != (size, disk_gib, spot):
            self._request = size, disk_gib, spot
            free = self._in_free_room(size, disk_gib, spot)
            self._placements = free if spot else chain(free, self._in_room_to_come(size, disk_gib))
        return next(self._placements, None)

    def use_hold(self, project_id: int, plan_id: int, size: Size, disk_gib: int) -> Placement | None:
        """Room that an operator held for this: what is ready first, then the project's own, then the soonest."""
        usable = [
            (ready_at > self.now, hold.project_id is None, ready_at, hold.pk, load, promise)
            for load in self._holding
            for promise, ready_at in load.queue(self.now)
            if (hold := promise.hold) and ready_at
            if hold.plan_id == plan_id and hold.project_id in (None, project_id) and size.fits(hold.size)
        ]
        if not usable:
            return None
        waits, _, ready_at, _, load, promise = min(usable, key=lambda choice: choice[:4])
        if waits and best_first(self._rooms(disk_gib), size, spot=False):
            return None
        load.promises[load.promises.index(promise)] = Promise(promise.since, size)
        return Placement(load.host, promise.since, ready_at if waits else None, hold=promise.hold)

    def spare(self, placements: Sequence[Placement]) -> list[Placement]:
        """The placements without the victims that a later, larger one has made needless. Call it last."""
        victims = [victim for placement in placements for victim in placement.victims]
        rooms = {host: self.loads[host].room() for host in {victim.candidate.host for victim in victims}}
        surplus, spared = {host: room.free.plus(room.leaving) for host, room in rooms.items()}, set()
        for victim in sorted(victims, key=lambda victim: -victim.cost):
            if (candidate := victim.candidate).size.fits(surplus[candidate.host]):
                surplus[candidate.host] = surplus[candidate.host].minus(candidate.size)
                spared.add(candidate.server)
        return [placement.without(spared) if spared else placement for placement in placements]

    def withdraw(self, server_id: str, disk_gib: int) -> None:
        """Forget a pending server's promise, so that it can be placed again."""
        for load in self.loads.values():
            for promise in [promise for promise in load.promises if promise.server_id == server_id]:
                load.promises.remove(promise)
                load.disk_gib -= disk_gib
        self._request = None

    def _in_free_room(self, size: Size, disk_gib: int, spot: bool) -> Iterator[Placement]:
        for room in best_first(self._rooms(disk_gib), size, spot=spot):
            load = self.loads[room.host]
            while size.fits(load.room().free) and load.has_disk(disk_gib):
                load.used, load.spot = load.used.plus(size), load.spot.plus(size if spot else Size())
                load.disk_gib += disk_gib
                yield Placement(load.host, self.now)

    def _in_room_to_come(self, size: Size, disk_gib: int) -> Iterator[Placement]:
        search = Search(size, self._rooms(disk_gib), self._market)
        while options := search.options():
            load = self.loads[options[0].host]
            for victim in options[0].victims:
                self._evict(load, victim.candidate)
            load.promises.append(Promise(self.now, size))
            load.disk_gib += disk_gib
            search.take(options[0], load.room() if load.has_disk(disk_gib) else None)
            [(_, ready_at)] = load.queue(self.now, start=len(load.promises) - 1)
            yield Placement(load.host, self.now, ready_at, options)

    def _rooms(self, disk_gib: int) -> list[Room]:
        return [load.room() for load in self.loads.values() if load.has_disk(disk_gib)]

    def _evict(self, load: Load, candidate: Candidate) -> None:
        load.spot = load.spot.minus(candidate.size)
        load.leaving.append((self.now + timedelta(seconds=self._leave_seconds[candidate.server]), candidate.size))
        self._evicted.append(candidate)

    def _market(self) -> Market:
        runs = Run.objects.live().filter(host__among=self.loads, status=Status.OK, order="")
        runs = runs.exclude(server__among=[candidate.server for candidate in self._evicted])
        times = sql.Epoch("opened_at"), sql.Epoch("checkpoint_at"), F("notice_seconds") + F("grace_seconds")
        rows = sql.plain_rows(runs.values_list("server", "host", "project", *times, *Size._fields))
        now, size_of, candidates = self.now.timestamp(), cache(Size), []
        for server, host, project, opened_at, saved_at, leave_seconds, vcpus, memory, gpus in rows:
            size, unsaved = size_of(vcpus, memory, gpus), saved_at and now - saved_at
            candidates.append(Candidate(server, host, project, size, now - opened_at, unsaved))
            self._leave_seconds[server] = leave_seconds
        recent = Run.objects.filter(notified_at__gt=self.now - RECENT, cause=Cause.RECLAIM)
        losses = Counter(dict(recent.values_list("project").annotate(Count("id"))))
        return candidates, losses + Counter(candidate.project for candidate in self._evicted)
