"""Which host gets a server that fits without evicting anyone. Pure: plain data in, a choice out."""

from collections.abc import Iterable
from dataclasses import dataclass

from spotweb.fleet.size import Size

_NOTHING = Size()


@dataclass(frozen=True, slots=True)
class Room:
    """One host's capacity at one moment."""

    host: int
    total: Size
    #: Neither in use nor promised. Negative while promises wait for servers that are leaving.
    free: Size
    #: In use by servers that are under notice or on their way down.
    leaving: Size = _NOTHING
    #: In use by spot servers that could be reclaimed.
    spot: Size = _NOTHING

    @property
    def standard(self) -> Size:
        """In use by, or promised to, servers that cannot be reclaimed."""
        return self.total.minus(self.free).minus(self.leaving).minus(self.spot)


def choose_host(rooms: Iterable[Room], size: Size, *, spot: bool) -> Room | None:
    """The host with free room that fits best, or None if no host has free room."""
    return next(iter(best_first(rooms, size, spot=spot)), None)


def best_first(rooms: Iterable[Room], size: Size, *, spot: bool) -> list[Room]:
    """The hosts with free room. Taking a server only raises a host's rank, so many alike fill them in this order.

    Standard and spot servers are kept apart. One small standard server bars its host to the largest plan, and the
    fewer hosts a large server can choose from, the dearer its victims are.
    """

    def rank(room: Room) -> tuple[int, ...]:
        standard = room.standard.vcpus
        strands_gpus = room.total.gpus > 0 and size.gpus == 0
        bars_host = not spot and standard == 0
        return strands_gpus, bars_host, room.free.gpus, room.free.vcpus, standard if spot else 0, room.host

    return sorted((room for room in rooms if size.fits(room.free)), key=rank)
