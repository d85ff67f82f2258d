"""Which host gets a server that fits without evicting anyone. Pure: plain data in, a choice out."""

from collections.abc import Iterable
from dataclasses import dataclass

from spotweb.fleet.size import Size


@dataclass(frozen=True, slots=True)
class Room:
    """One host's capacity at one moment."""

    host: int
    total: Size
    #: Neither in use nor promised. Negative while promises wait for servers that are leaving.
    free: Size
    #: In use by servers that are under notice or on their way down.
    leaving: Size = Size()
    #: In use by spot servers that could be reclaimed.
    spot: Size = Size()


def choose_host(rooms: Iterable[Room], size: Size, *, spot: bool) -> Room | None:
    """The host with free room that fits best, or None if no host has free room."""
    fitting = (room for room in rooms if size.fits(room.free))
    return min(fitting, key=lambda room: (room.free.gpus, room.free.vcpus, room.host), default=None)
