"""Seeded arrivals, replayed on a pool of GPU hosts under one rule for placement and one for eviction."""

import heapq
import math
import random
from collections import Counter, deque
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace

from bench.evictions_baselines import Choice
from spotweb.fleet.size import Size
from spotweb.reclaim.victims import RESTART_SECONDS, Candidate
from spotweb.servers.placement import Room

HOUR = 3600
ONE_GPU = Size(vcpus=8, memory_mib=65536, gpus=1)
HOST = ONE_GPU.times(8)
SHARE_OF_ARRIVALS = {1: 0.4, 2: 0.3, 4: 0.2, 8: 0.1}
OFFERED_LOAD = 1.1
MEAN_LIFETIME = 4 * HOUR
CHECKPOINT_INTERVALS = (600, 900, 1800, 3600)
PROJECTS = 20
NOTICE_SECONDS = 150
#: The pool starts empty, so the first day is not counted.
WARM_UP = 24 * HOUR
END = WARM_UP + 7 * 24 * HOUR

Place = Callable[..., Room | None]
Evict = Callable[[Size, list[Room], list[Candidate], Mapping[int, int]], Choice]


@dataclass(frozen=True)
class Guests:
    share_reporting: float
    #: Whether the others save their work just as often and only keep quiet about it.
    silent_ones_save: bool = False


@dataclass(slots=True)
class Server:
    name: str
    project: int
    size: Size
    spot: bool
    started: float
    lifetime: float
    reports: bool
    saves_every: float
    host: int = -1

    def unsaved(self, now: float) -> float:
        return (now - self.started) % self.saves_every

    def as_candidate(self, now: float) -> Candidate:
        up = now - self.started
        since_checkpoint = self.unsaved(now) if self.reports and up >= self.saves_every else None
        return Candidate(self.name, self.host, self.project, self.size, up, since_checkpoint)


def arrivals(hosts: int, guests: Guests, seed: int) -> Iterator[Server]:
    """Poisson arrivals with log-normal lifetimes. A seed gives the same servers whatever the guests do."""
    rng = random.Random(seed)
    mean_gpus = sum(gpus * share for gpus, share in SHARE_OF_ARRIVALS.items())
    per_second = OFFERED_LOAD * hosts * HOST.gpus / mean_gpus / MEAN_LIFETIME
    now, number = 0.0, 0
    while (now := now + rng.expovariate(per_second)) < END:
        number += 1
        [gpus] = rng.choices(list(SHARE_OF_ARRIVALS), list(SHARE_OF_ARRIVALS.values()))
        reports = rng.random() < guests.share_reporting
        interval = rng.choice(CHECKPOINT_INTERVALS)
        yield Server(
            name=str(number),
            project=rng.randrange(PROJECTS),
            size=ONE_GPU.times(gpus),
            spot=rng.random() < 0.5,
            started=now,
            lifetime=MEAN_LIFETIME * rng.lognormvariate(-0.5, 1),
            reports=reports,
            saves_every=interval if reports or guests.silent_ones_save else math.inf,
        )


class Replay:
    """A server that is refused or evicted does not come back."""

    def __init__(self, hosts: int, place: Place, evict: Evict) -> None:
        self.place, self.evict = place, evict
        self.rooms = [Room(host, HOST, HOST) for host in range(hosts)]
        self.running: dict[str, Server] = {}
        self.reclaimable: dict[str, Server] = {}
        self.departures: list[tuple[float, str]] = []
        self.losses: deque[tuple[float, int]] = deque()
        #: "victims", "refused", and GPU-hours under ("lost", reports) and ("served", reports).
        self.totals: Counter = Counter()

    def run(self, servers: Iterator[Server]) -> Counter:
        for server in servers:
            self.depart_until(server.started)
            self.arrive(server, server.started)
        self.depart_until(END)
        for server in list(self.running.values()):
            self.depart(server, END)
        return self.totals

    def arrive(self, server: Server, now: float) -> None:
        if room := self.place(self.rooms, server.size, spot=server.spot):
            self.admit(server, room.host)
        elif not server.spot:
            while self.losses and self.losses[0][0] < now - HOUR:
                self.losses.popleft()
            candidates = [other.as_candidate(now) for other in self.reclaimable.values()]
            choice = self.evict(server.size, self.rooms, candidates, Counter(project for _, project in self.losses))
            if choice:
                host, victims = choice
                for victim in victims:
                    self.give_notice(self.reclaimable.pop(victim.server), now)
                server.started = now + NOTICE_SECONDS
                self.admit(server, host)
            elif now >= WARM_UP:
                self.totals["refused"] += 1

    def admit(self, server: Server, host: int) -> None:
        """A pending server takes its room at once, which holds it: `free` is negative until the victims are off."""
        room = self.rooms[host]
        if not server.size.fits(room.free.plus(room.leaving)):
            raise RuntimeError(f"{self.evict.__name__} overcommitted {room}")
        server.host = host
        self.running[server.name] = server
        heapq.heappush(self.departures, (server.started + server.lifetime, server.name))
        if server.spot:
            self.reclaimable[server.name] = server
            room = replace(room, spot=room.spot.plus(server.size))
        self.rooms[host] = replace(room, free=room.free.minus(server.size))

    def give_notice(self, server: Server, now: float) -> None:
        room = self.rooms[server.host]
        self.rooms[server.host] = replace(
            room, spot=room.spot.minus(server.size), leaving=room.leaving.plus(server.size)
        )
        heapq.heappush(self.departures, (now + NOTICE_SECONDS, server.name))
        self.losses.append((now, server.project))
        if now >= WARM_UP:
            self.totals["victims"] += 1
            self.totals["lost", server.reports] += server.size.gpus * (server.unsaved(now) + RESTART_SECONDS) / HOUR

    def depart_until(self, now: float) -> None:
        while self.departures and self.departures[0][0] <= now:
            when, name = heapq.heappop(self.departures)
            if server := self.running.get(name):
                self.depart(server, when)

    def depart(self, server: Server, now: float) -> None:
        del self.running[server.name]
        room = self.rooms[server.host]
        if self.reclaimable.pop(server.name, None):
            room = replace(room, spot=room.spot.minus(server.size))
        elif server.spot:
            room = replace(room, leaving=room.leaving.minus(server.size))
        self.rooms[server.host] = replace(room, free=room.free.plus(server.size))
        if server.spot and now > WARM_UP:
            self.totals["served", server.reports] += server.size.gpus * (now - max(server.started, WARM_UP)) / HOUR
