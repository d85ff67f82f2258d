"""The two rules that spotweb's is compared with. Both place by best fit."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from functools import reduce

from spotweb.fleet.size import Size
from spotweb.reclaim.victims import Candidate
from spotweb.servers.placement import Room

Choice = tuple[int, list[Candidate]] | None


def best_fit(rooms: Iterable[Room], size: Size, *, spot: bool) -> Room | None:
    return min((room for room in rooms if size.fits(room.free)), key=lambda room: room.free.gpus, default=None)


def kubernetes(need: Size, rooms: list[Room], candidates: list[Candidate], _losses: Mapping[int, int]) -> Choice:
    """On each host remove all spot servers, then put them back oldest first while the request still fits.

    Take the host with the fewest victims. A tie goes to the host whose oldest victim is youngest.
    """
    oldest_first = defaultdict(list)
    for server in sorted(candidates, key=lambda server: -server.seconds_up):
        oldest_first[server.host].append(server)
    choices = []
    for room in rooms:
        free = reduce(Size.plus, (server.size for server in oldest_first[room.host]), room.free.plus(room.leaving))
        if need.fits(free):
            victims = []
            for server in oldest_first[room.host]:
                if need.fits(free.minus(server.size)):
                    free = free.minus(server.size)
                else:
                    victims.append(server)
            choices.append((room.host, victims))
    return min(choices, key=lambda choice: (len(choice[1]), choice[1] and choice[1][0].seconds_up), default=None)


def slurm(need: Size, rooms: list[Room], candidates: list[Candidate], _losses: Mapping[int, int]) -> Choice:
    """Remove spot servers youngest first across the pool until one host fits.

    Then remove only that host's, the last removed first, until it fits.
    """
    before = {room.host: room.free.plus(room.leaving) for room in rooms}
    for host, free in before.items():
        if need.fits(free):
            return host, []
    after = dict(before)
    removed = defaultdict(list)
    for server in sorted(candidates, key=lambda server: server.seconds_up):
        host = server.host
        removed[host].append(server)
        after[host] = after[host].plus(server.size)
        if need.fits(after[host]):
            victims, free = [], before[host]
            while not need.fits(free):
                victims.append(removed[host].pop())
                free = free.plus(victims[-1].size)
            return host, victims
    return None
