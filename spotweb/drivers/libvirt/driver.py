"""Each run is a domain of its own, `spotweb-OWNER-ID-RUN`, so an order for one run cannot reach another.

A domain or pool is ours only if its UUID is the one derived from the owner, id and run. A namesake or a clone has
another, and is never touched. All that is known about a guest is kept on its host.
"""

import re
from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import wait
from contextlib import contextmanager
from functools import cached_property, partial
from typing import Any
from uuid import UUID, uuid5

import libvirt

from spotweb.drivers.base import CONSOLE_BYTES, Boot, Driver, Guest, NotYet, Power, Sighting, Unreachable
from spotweb.drivers.libvirt.link import connect, ignoring, in_background, is_in_flight
from spotweb.drivers.libvirt.machine import Machine, free_gpus, has_kvm
from spotweb.drivers.libvirt.options import TYPES, Options
from spotweb.drivers.libvirt.seed import seed_iso
from spotweb.drivers.libvirt.storage import Storage

NAMESPACE = UUID("6f1d3c0e-5b7a-4e52-9c41-8a2f0d7be913")
BOOTED = "urn:spotweb:booted"
ORDER_SECONDS = 0.25

#: The latest domains that took the signal, also after the job that sent it had stopped waiting.
_pressed: deque[str] = deque(maxlen=1000)


class LibvirtDriver(Driver):
    image_key = "path"
    option_types = TYPES
    takes_user_data = True

    _connection: libvirt.virConnect | None = None

    @classmethod
    def check_options(cls, options: Mapping[str, Any], gpus: int) -> dict[str, str]:
        return _known(options).mistakes(gpus)

    def start(self, guest: Guest, boot: Boot) -> None:
        with self._host() as host:
            runs = self._runs(host, guest)
            if max(runs, default=0) > guest.run:
                return
            domain = runs.pop(guest.run, None)
            _require_off(runs)
            if domain is None or not (domain.isActive() or _booted(domain)):
                machine = self._prepare(host, guest, boot, used_before=any(map(_booted, runs.values())))
                domain = host.defineXMLFlags(machine.xml(boot, self._options), libvirt.VIR_DOMAIN_DEFINE_VALIDATE)
                # Paused until marked, so that a run boots exactly once wherever this job is cut short.
                domain.createWithFlags(libvirt.VIR_DOMAIN_START_PAUSED)
            domain.setMetadata(
                libvirt.VIR_DOMAIN_METADATA_ELEMENT, "<booted/>", "spotweb", BOOTED, libvirt.VIR_DOMAIN_AFFECT_CONFIG
            )
            if domain.state()[0] == libvirt.VIR_DOMAIN_PAUSED:
                domain.resume()
            _undefine(runs)

    def look(self, guests: Sequence[Guest]) -> dict[str, Sighting]:
        with self._host() as host:
            host.getLibVersion()  # with no guests, this still tests the host
            return {guest.id: self._sight(host, str(self._uuid(guest.id, guest.run))) for guest in guests}

    def shutdown(self, guest: Guest) -> None:
        if not (self._order(guest, _press_power_button) or str(self._uuid(guest.id, guest.run)) in _pressed):
            raise NotYet

    def force(self, guest: Guest) -> None:
        self._order(guest, _cut_power)

    def destroy(self, guest: Guest) -> None:
        with self._host() as host:
            runs = self._runs(host, guest)
            _require_off(runs)
            _undefine(runs)
            self._storage(host, guest).remove()

    def console(self, guest: Guest) -> str:
        with self._host() as host:
            return self._storage(host, guest).console_tail(CONSOLE_BYTES).decode(errors="replace")

    def running(self) -> set[str]:
        with self._host() as host:
            return {guest_id for guest_id, _, _ in self._ours(host, libvirt.VIR_CONNECT_LIST_DOMAINS_ACTIVE)}

    def close(self) -> None:
        # Not closed outright: an order that is still on its way keeps the connection until it is done.
        self._connection = None

    @cached_property
    def _options(self) -> Options:
        return _known(self.options)

    def _connect(self) -> libvirt.virConnect:
        self._connection = connect(self._options.uri, self._options.timeout_seconds)
        return self._connection

    @contextmanager
    def _host(self) -> Iterator[libvirt.virConnect]:
        host = self._connection or self._connect()
        try:
            yield host
        except libvirt.libvirtError as error:
            if host.isAlive():
                raise
            raise Unreachable(str(error)) from error

    def _prepare(self, host: libvirt.virConnect, guest: Guest, boot: Boot, *, used_before: bool) -> Machine:
        """Choose the run's hardware and write its files."""
        neighbours = host.listAllDomains(libvirt.VIR_CONNECT_LIST_DOMAINS_ACTIVE) if boot.gpus else []
        storage = self._storage(host, guest)
        return Machine(
            name=self._name(guest.id, guest.run),
            uuid=self._uuid(guest.id, guest.run),
            title=guest.name,
            # The same in every run, since DHCP leases and the guest's network set-up go by it.
            mac="52:" + self._uuid(guest.id).bytes[:5].hex(":"),
            kvm=self._options.kvm and has_kvm(host.getCapabilities()),
            pci_addresses=free_gpus(self._options.gpus, boot.gpus, (domain.XMLDesc() for domain in neighbours)),
            disk=storage.disk(boot.image["path"], boot.disk_gib, used_before=used_before),
            console=storage.console_log(),
            seed=storage.put("seed.iso", seed_iso(guest, boot)),
            credentials={name: storage.put(name, value.encode()) for name, value in boot.environment.items() if value},
        )

    def _order(self, guest: Guest, call: Callable[[libvirt.virDomain], None]) -> bool:
        """Send an order without waiting long on one guest, while others have deadlines. Returns whether it arrived."""
        uuid = str(self._uuid(guest.id, guest.run))
        if is_in_flight((uuid, _cut_power)):
            return False
        with self._host() as host, ignoring(libvirt.VIR_ERR_NO_DOMAIN):
            order = in_background((uuid, call), partial(call, host.lookupByUUIDString(uuid)))
            if not wait([order], ORDER_SECONDS).done:
                # libvirt serves few calls at once on a connection, so leave this one to the order.
                # Connecting anew also shows that it is the guest that is slow, and not the host.
                self._connect()
                return False
            order.result()
        return True

    def _sight(self, host: libvirt.virConnect, uuid: str) -> Sighting:
        # libvirt keeps a domain locked while it kills it. Asking about it, or listing all, would wait for that.
        if is_in_flight((uuid, _cut_power)):
            return Sighting(Power.ON)
        with ignoring(libvirt.VIR_ERR_NO_DOMAIN):
            domain = host.lookupByUUIDString(uuid)
            state, reason = domain.state()
            if (state, reason) == (libvirt.VIR_DOMAIN_PAUSED, libvirt.VIR_DOMAIN_PAUSED_IOERROR):
                in_background((uuid, "resume"), domain.resume)  # QEMU pauses it for as long as the host's disk is full
            if state != libvirt.VIR_DOMAIN_SHUTOFF:
                return Sighting(Power.ON, self._address(domain))
            if reason == libvirt.VIR_DOMAIN_SHUTOFF_SHUTDOWN:
                return Sighting(Power.OFF)
        return Sighting(Power.CRASHED)

    def _address(self, domain: libvirt.virDomain) -> str:
        source = (
            libvirt.VIR_DOMAIN_INTERFACE_ADDRESSES_SRC_ARP
            if self._options.bridge
            else libvirt.VIR_DOMAIN_INTERFACE_ADDRESSES_SRC_LEASE
        )
        try:
            interfaces = domain.interfaceAddresses(source)
        except libvirt.libvirtError:
            # Trouble with the network must not hide that the guest is on.
            return ""
        found = [address for interface in interfaces.values() for address in interface["addrs"] or ()]
        return min(found, key=lambda address: address["type"])["addr"] if found else ""

    def _ours(self, host: libvirt.virConnect, flags: int = 0) -> Iterator[tuple[str, int, libvirt.virDomain]]:
        for domain in host.listAllDomains(flags):
            named = re.fullmatch(re.escape(self._name()) + r"-(.+)-([0-9]+)", domain.name())
            if named and domain.UUIDString() == str(self._uuid(*named.groups())):
                yield named[1], int(named[2]), domain

    def _runs(self, host: libvirt.virConnect, guest: Guest) -> dict[int, libvirt.virDomain]:
        return {run: domain for guest_id, run, domain in self._ours(host) if guest_id == guest.id}

    def _storage(self, host: libvirt.virConnect, guest: Guest) -> Storage:
        return Storage(host, self._name(guest.id), self._uuid(guest.id), self._options.storage_path)

    def _name(self, *parts: str | int) -> str:
        return "-".join(map(str, ("spotweb", self.owner, *parts)))

    def _uuid(self, *parts: str | int) -> UUID:
        return uuid5(NAMESPACE, "/".join(map(str, (self.owner, *parts))))


def _known(options: Mapping[str, Any]) -> Options:
    """A subclass may have inventory keys of its own."""
    return Options(**{key: value for key, value in options.items() if key in TYPES})


def _press_power_button(domain: libvirt.virDomain) -> None:
    with ignoring(libvirt.VIR_ERR_OPERATION_INVALID):
        domain.shutdownFlags(libvirt.VIR_DOMAIN_SHUTDOWN_ACPI_POWER_BTN)
    if domain.state()[0] == libvirt.VIR_DOMAIN_PAUSED:
        raise NotYet
    _pressed.append(domain.UUIDString())


def _cut_power(domain: libvirt.virDomain) -> None:
    with ignoring(libvirt.VIR_ERR_OPERATION_INVALID):
        domain.destroy()


def _booted(domain: libvirt.virDomain) -> bool:
    with ignoring(libvirt.VIR_ERR_NO_DOMAIN_METADATA):
        return bool(domain.metadata(libvirt.VIR_DOMAIN_METADATA_ELEMENT, BOOTED, libvirt.VIR_DOMAIN_AFFECT_CONFIG))
    return False


def _require_off(runs: Mapping[int, libvirt.virDomain]) -> None:
    for run, domain in runs.items():
        if domain.isActive():
            raise RuntimeError(f"run {run} is still on")


def _undefine(runs: Mapping[int, libvirt.virDomain]) -> None:
    for domain in runs.values():
        domain.undefineFlags(
            libvirt.VIR_DOMAIN_UNDEFINE_MANAGED_SAVE
            | libvirt.VIR_DOMAIN_UNDEFINE_SNAPSHOTS_METADATA
            | libvirt.VIR_DOMAIN_UNDEFINE_NVRAM
        )
