"""No guest at all: every order is obeyed at once. For rehearsals and benchmarks."""

from collections.abc import Sequence
from functools import cached_property

from spotweb.drivers.base import Boot, Driver, Guest, Power, Sighting

ON, OFF = Sighting(Power.ON), Sighting(Power.OFF)


class SimulatedDriver(Driver):
    label = "simulated"
    has_guests = False
    takes_user_data = True

    @cached_property
    def _off(self) -> set[Guest]:
        # One job's memory is enough: a job repeats its orders before its last look.
        return set()

    def start(self, guest: Guest, boot: Boot) -> None:
        pass

    def look(self, guests: Sequence[Guest]) -> dict[str, Sighting]:
        return {guest.id: OFF if guest in self._off else ON for guest in guests}

    def shutdown(self, guest: Guest) -> None:
        self._off.add(guest)

    def force(self, guest: Guest) -> None:
        self._off.add(guest)

    def destroy(self, guest: Guest) -> None:
        pass
