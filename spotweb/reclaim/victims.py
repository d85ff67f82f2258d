"""Whom to evict so that a server fits. Pure: plain data in, choices with reasons out."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import reduce

from spotweb.fleet.size import Size
from spotweb.servers.placement import Room

RESTART_SECONDS = 300


@dataclass(frozen=True, slots=True)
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
    cost: float
    #: A key of the sentences in `reasons.py`: "only_choice", "recent_checkpoint" or "least_work".
    reason: str


@dataclass(frozen=True, slots=True)
class Option:
    """One way to make the room. It has no victims if room that is already being freed will do."""

    host: int
    victims: tuple[Victim, ...]
    cost: float


def options(
    need: Size, rooms: Iterable[Room], candidates: Iterable[Candidate], recent_losses: Mapping[int, int] | None = None
) -> list[Option]:
    """The best few ways to fit `need` on one host, the one to take first. Empty if there is none.

    `recent_losses` counts each project's servers that were reclaimed in the last hour.
    """
    by_host = defaultdict(list)
    for candidate in candidates:
        unsaved = (
            candidate.seconds_up if candidate.seconds_since_checkpoint is None else candidate.seconds_since_checkpoint
        )
        by_host[candidate.host].append(
            Victim(candidate, candidate.size.vcpus * (unsaved + RESTART_SECONDS), "least_work")
        )
    found = []
    for room in rooms:
        chosen = sorted(by_host[room.host], key=lambda victim: -victim.cost)
        soon = reduce(Size.plus, (victim.candidate.size for victim in chosen), room.free.plus(room.leaving))
        if need.fits(soon):
            for victim in list(chosen):
                if need.fits(soon.minus(victim.candidate.size)):
                    soon = soon.minus(victim.candidate.size)
                    chosen.remove(victim)
            found.append(Option(room.host, tuple(chosen), sum(victim.cost for victim in chosen)))
    return sorted(found, key=lambda option: option.cost)[:5]
