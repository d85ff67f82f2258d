"""What spotweb asks of a host.

Every driver keeps these promises:

- Each method is safe to repeat. Finding its work already done is success.
- A call acts on one run of one guest, so an order for an old run never reaches a newer one.
- Only `look` says that a guest is off, and only when it knows. In doubt it raises.
- `Unreachable` is about the whole host; any other exception is about the one guest.

A driver has no deadlines and no policy, and is made anew for each job.
"""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from pathlib import Path
from typing import Any, ClassVar

CONSOLE_BYTES = 64 * 1024


class Unreachable(Exception):
    """The host did not answer, so nothing is known about its guests."""


class NotYet(Exception):
    """The guest has not taken the shutdown signal, so its grace must not start. It is asked again."""


class Power(Enum):
    ON = auto()
    OFF = auto()
    CRASHED = auto()


@dataclass(frozen=True, slots=True)
class Guest:
    id: str
    name: str
    run: int


@dataclass(frozen=True, slots=True)
class Sighting:
    power: Power
    address: str = ""


@dataclass(frozen=True, slots=True)
class Boot:
    vcpus: int
    memory_mib: int
    gpus: int
    disk_gib: int
    image: Mapping[str, Any]
    environment: Mapping[str, str]
    ssh_keys: Sequence[str] = ()
    user_data: str = ""


class Driver(ABC):
    #: A caution shown wherever the host or its servers are, such as "no isolation".
    label: ClassVar[str] = ""
    #: The inventory key that an image needs to boot here. None takes any image.
    image_key: ClassVar[str | None] = None
    #: The host's own inventory keys, with their types.
    option_types: ClassVar[Mapping[str, type]] = {}
    #: True if only the machine that holds `folder` can reach the guests.
    local: ClassVar[bool] = False
    #: False if guests never change by themselves, so there is nothing to watch for.
    has_guests: ClassVar[bool] = True
    #: True if `Boot.ssh_keys` and `Boot.user_data` reach the guest.
    takes_user_data: ClassVar[bool] = False

    def __init__(self, options: Mapping[str, Any], folder: Path, owner: str) -> None:
        """Does no I/O. `folder` is this host's own; `owner` is a random mark for what it creates."""
        self.options = options
        self.folder = folder
        self.owner = owner

    @classmethod
    def check_options(cls, options: Mapping[str, Any], gpus: int) -> dict[str, str]:
        """Mistakes in options that already have the right types, by key."""
        return {}

    @abstractmethod
    def start(self, guest: Guest, boot: Boot) -> None:
        """Boot this run, once. The first run makes the disk and later runs reuse it."""

    @abstractmethod
    def look(self, guests: Sequence[Guest]) -> dict[str, Sighting]:
        """How each of these runs is doing now, by guest id. With no guests, it still tests the host."""

    @abstractmethod
    def shutdown(self, guest: Guest) -> None:
        """Ask the OS to shut down. Called again at every look, since some guests miss the first signal."""

    @abstractmethod
    def force(self, guest: Guest) -> None:
        """Cut the power."""

    @abstractmethod
    def destroy(self, guest: Guest) -> None:
        """Remove the disk and every other trace of a guest that is off."""

    def console(self, guest: Guest) -> str:
        """The last `CONSOLE_BYTES` of the guest's output."""
        return ""

    def running(self) -> set[str]:
        """The ids of all guests that are on and were started under this `owner`, expected or not."""
        return set()

    def close(self) -> None:  # noqa: B027
        """Let go of any connection."""
