"""Whom to evict so that a server fits. Pure: plain data in, choices with reasons out.

- An option frees enough on one host, and none of its victims could be spared.
- If room that is already being freed will do, nobody is evicted.
- If any host can be made to fit, there is an option. The limits on the search can only make it dearer.

docs/reclaim-algorithm.md explains the costs.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache, reduce
from heapq import nsmallest
from math import inf
from typing import NamedTuple

from spotweb.fleet.size import Size
from spotweb.reclaim import cover
from spotweb.servers.placement import Room, choose_host

RESTART_SECONDS = 300
#: A guest whose last report is older than this counts as silent, or one report at boot would shield it for good.
SILENT_AFTER_SECONDS = 2 * 3600
#: On average, a silent guest's work may count this many times that of a guest that reports.
SILENT_PREMIUM = 1.1
MIN_SILENT_FACTOR = 0.05
#: With this many recent losses a project's work counts one and a half times. It never counts double.
HALFWAY_LOSSES = 5
MAX_OPTIONS = 5
MAX_HOSTS_SEARCHED = 16


@dataclass(slots=True, eq=False)  # not frozen, which would make it several times slower to build
class Candidate:
    """A spot server that could be reclaimed."""

    server: str
    host: int
    project: int
    size: Size
    seconds_up: float
    #: None if the guest has reported no checkpoint in this run.
    seconds_since_checkpoint: float | None = None


@dataclass(frozen=True, slots=True)
class Victim:
    candidate: Candidate
    #: Work lost in vCPU-hours, adjusted for silence and for the project's other losses.
    cost: float
    #: Why, if this option is taken: "only_choice", "recent_checkpoint", "no_checkpoint" or "least_work".
    reason: str


@dataclass(frozen=True, slots=True)
class Option:
    """One way to make the room. It has no victims if room that is already being freed will do."""

    host: int
    victims: tuple[Victim, ...]
    cost: float


#: The servers that could be reclaimed, and how many each project has lost in the last hour.
Market = tuple[Iterable[Candidate], Mapping[int, int]]


def options(
    need: Size, rooms: Iterable[Room], candidates: Iterable[Candidate], recent_losses: Mapping[int, int] | None = None
) -> list[Option]:
    """The best few ways to fit `need` on one host, the one to take first. Empty if there is none.

    `recent_losses` counts each project's servers that were reclaimed in the last hour.
    """
    return Search(need, rooms, lambda: (candidates, recent_losses or {})).options()


class Search:
    """Makes room for one server after another of the same size, weighing again only the host that changed.

    `read` gives the candidates and the recent losses. It is not called while room that is being freed will do.
    """

    def __init__(self, need: Size, rooms: Iterable[Room], read: Callable[[], Market]) -> None:
        self._need, self._read = need, read
        self._enough: dict[int, Room] = {}
        self._unweighed: dict[int, Size] = {}
        self._hosts: dict[int, _Host] = {}
        for room in rooms:
            self._add(room)

    def options(self) -> list[Option]:
        if freed := choose_host(self._enough.values(), self._need, spot=False):
            return [Option(freed.host, (), 0.0)]
        while self._unweighed:
            self._weigh(*self._unweighed.popitem())
        found: list[Option] = []
        for host in nsmallest(MAX_HOSTS_SEARCHED, self._hosts.values()):
            if len(found) == MAX_OPTIONS and host.bound >= found[-1].cost:
                break
            found.append(_best_option(host, self._prices, only_host=len(self._hosts) == 1))
            found = sorted(found, key=lambda option: option.cost)[:MAX_OPTIONS]
        return found

    def take(self, option: Option, room: Room | None) -> None:
        """`room` is what the option's host has afterwards, or None if it can take no more."""
        for victim in option.victims:
            self._prices.evict(victim.candidate)
        self._enough.pop(option.host, None)
        self._hosts.pop(option.host, None)
        if room:
            self._add(room)

    @cached_property
    def _prices(self) -> _Prices:
        return _Prices(*self._read())

    def _add(self, room: Room) -> None:
        soon = room.free.plus(room.leaving)
        if self._need.fits(soon):
            self._enough[room.host] = replace(room, free=soon, leaving=Size())
        elif self._need.fits(soon.plus(room.spot)):
            self._unweighed[room.host] = _shortfall(self._need, soon)

    def _weigh(self, host: int, short: Size) -> None:
        if servers := self._prices.by_host.get(host):
            bound = cover.lower_bound(short, [server.size for server in servers], self._prices.alone(servers))
            if bound < inf:
                self._hosts[host] = _Host(bound, host, short, servers)


class _Host(NamedTuple):
    bound: float
    id: int
    short: Size
    servers: list[Candidate]


class _Prices:
    """What it costs to evict each server of a pool."""

    def __init__(self, candidates: Iterable[Candidate], recent_losses: Mapping[int, int]) -> None:
        self.recent_losses = Counter(recent_losses)
        self.project_factors = {project: _loss_factor(losses) for project, losses in recent_losses.items()}
        self.by_host: dict[int, list[Candidate]] = defaultdict(list)
        reported: list[float] = []
        silent: list[float] = []
        for server in candidates:
            self.by_host[server.host].append(server)
            unsaved, reports = _unsaved(server)
            (reported if reports else silent).append(unsaved)
        self.mean_unsaved = (sum(reported) + sum(silent)) / max(len(reported) + len(silent), 1)
        # At face value silent guests look dearest, so those that report would take nearly every eviction.
        self.silent_factor = 1.0
        if reported and silent:
            typical, typical_silent = (sum(group) / len(group) + RESTART_SECONDS for group in (reported, silent))
            self.silent_factor = min(max(SILENT_PREMIUM * typical / typical_silent, MIN_SILENT_FACTOR), 1.0)

    def evict(self, server: Candidate) -> None:
        self.by_host[server.host].remove(server)
        self.recent_losses[server.project] += 1
        self.project_factors[server.project] = _loss_factor(self.recent_losses[server.project])

    def work(self, server: Candidate) -> float:
        unsaved, reports = _unsaved(server)
        return _weight(server.size) * (unsaved + RESTART_SECONDS) / 3600 * (1.0 if reports else self.silent_factor)

    def alone(self, servers: Sequence[Candidate]) -> list[float]:
        """Each server's cost if it were its project's only victim."""
        return [self.work(server) * self.project_factors.get(server.project, 1.0) for server in servers]

    def together(self, servers: Sequence[Candidate]) -> list[float]:
        """Each server's cost if its project's cheaper ones went too, each counting as one more loss."""
        costs = [self.work(server) for server in servers]
        earlier: Counter[int] = Counter()
        for index in sorted(range(len(servers)), key=costs.__getitem__):
            project = servers[index].project
            costs[index] *= _loss_factor(self.recent_losses[project] + earlier[project])
            earlier[project] += 1
        return costs


def _unsaved(server: Candidate) -> tuple[float, bool]:
    """Seconds of work not known to be saved, and whether the guest counts as one that reports."""
    since = server.seconds_since_checkpoint
    seconds = server.seconds_up if since is None else since
    # A clock that stepped back must not make an eviction free.
    return (seconds if seconds > 0 else 0.0), since is not None and since <= SILENT_AFTER_SECONDS


@lru_cache(maxsize=1024)
def _weight(size: Size) -> float:
    """A size as a number of vCPUs, at roughly the rates at which providers rent out memory and GPUs."""
    return size.vcpus + size.memory_mib / 8192 + size.gpus * 32


def _loss_factor(losses: int) -> float:
    return 1 + losses / (losses + HALFWAY_LOSSES)


def _shortfall(need: Size, free: Size) -> Size:
    vcpus, memory, gpus = need.minus(free)
    return Size(max(vcpus, 0), max(memory, 0), max(gpus, 0) if need.gpus else 0)


def _best_option(host: _Host, prices: _Prices, *, only_host: bool) -> Option:
    sizes = [server.size for server in host.servers]
    chosen = [host.servers[index] for index in cover.cheapest(host.short, sizes, prices.together(host.servers))]
    surplus = reduce(Size.plus, sizes).minus(host.short)
    victims = tuple(
        Victim(server, cost, "only_choice" if only_host and not server.size.fits(surplus) else _reason(server, prices))
        for server, cost in zip(chosen, prices.together(chosen), strict=True)
    )
    return Option(host.id, victims, sum(victim.cost for victim in victims))


def _reason(server: Candidate, prices: _Prices) -> str:
    unsaved, reports = _unsaved(server)
    if reports and unsaved < prices.mean_unsaved:
        return "recent_checkpoint"
    if not reports and prices.silent_factor < 1:
        return "no_checkpoint"
    return "least_work"
