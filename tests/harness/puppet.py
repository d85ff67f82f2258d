"""A driver whose guests do only what a test tells them to, and which notes every time one is touched."""

from dataclasses import dataclass, field

from spotweb.core import timebase
from spotweb.drivers.base import Driver, NotYet, Power, Sighting, Unreachable


@dataclass
class Puppet:
    run: int
    host: str
    boot: object
    power: Power = Power.ON
    #: Accepts the force-off, and lives on.
    immortal: bool = False
    #: The shutdown cannot be sent to it.
    deaf: bool = False
    signalled_at: object = None
    forced_at: object = None
    forces: int = 0


@dataclass
class Stage:
    guests: dict = field(default_factory=dict)
    unreachable: set = field(default_factory=set)
    boots: int = 0


class PuppetDriver(Driver):
    takes_user_data = True
    stage = Stage()

    def start(self, guest, boot):
        if boot.image.get("path") == "broken":
            raise OSError("/srv/images/broken is unreadable")
        if not self._find(guest):
            self.stage.guests[guest.id] = Puppet(guest.run, self.folder.name, boot)
            self.stage.boots += 1

    def look(self, guests):
        self._reach()
        return {guest.id: Sighting(found.power if (found := self._find(guest)) else Power.OFF) for guest in guests}

    def shutdown(self, guest):
        if puppet := self._find(guest):
            if puppet.deaf:
                raise NotYet
            puppet.signalled_at = puppet.signalled_at or timebase.now()

    def force(self, guest):
        if puppet := self._find(guest):
            puppet.forced_at, puppet.forces = puppet.forced_at or timebase.now(), puppet.forces + 1
            puppet.power = Power.ON if puppet.immortal else Power.CRASHED

    def destroy(self, guest):
        self._reach()
        puppet = self.stage.guests.pop(guest.id, None)
        assert puppet is None or puppet.power != Power.ON

    def console(self, guest):
        return f"output of {guest.name}"

    def running(self):
        here = {name: puppet for name, puppet in self.stage.guests.items() if puppet.host == self.folder.name}
        return {name for name, puppet in here.items() if puppet.power == Power.ON}

    def _find(self, guest):
        self._reach()
        puppet = self.stage.guests.get(guest.id)
        return puppet if puppet and puppet.run == guest.run else None

    def _reach(self):
        if self.folder.name in self.stage.unreachable:
            raise Unreachable("connection refused")
