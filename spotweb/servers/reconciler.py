"""The job that tends a host: see what is really running, carry out the orders, and see again.

It reads the runs before it looks, and each report names its run. So a sighting that is older than a
server's last change can only be about a run that has ended, and is dropped.
"""

import logging
from collections.abc import Callable
from typing import NamedTuple

from django.db.models import F
from django.db.models.lookups import IsNull

from spotweb.core.database import release_connection
from spotweb.drivers.base import Driver, Guest, NotYet, Power, Unreachable
from spotweb.fleet import hosts
from spotweb.fleet.models import Host
from spotweb.servers import consoles, lifecycle
from spotweb.servers.models import Run
from spotweb.servers.states import Ending, Order, Status

logger = logging.getLogger(__name__)

# Seconds between looks.
GOING_DOWN, UNDER_NOTICE, UNREACHABLE, STEADY, EMPTY = 0.25, 0.5, 2, 3, 15
ENDINGS = {Power.OFF: Ending.CLEAN, Power.CRASHED: Ending.CRASHED}


class Watched(NamedTuple):
    run_id: int
    guest: Guest
    status: str
    order: str
    address: str
    signalled: bool
    forced: bool
    #: Whether the clock has a deadline for it.
    timed: bool
    grace_seconds: int

    @property
    def owed_a_signal(self) -> bool:
        """One whose time ran out with no signal gets a last try: the host may have been away for most of it."""
        graceless = self.status == Status.TERMINATING and not self.grace_seconds
        return self.order == Order.SHUTDOWN or not (self.signalled or self.forced or graceless)


def tend(host_id: str) -> float | None:
    host = Host.objects.get(id=host_id)
    try:
        with hosts.open_driver(host) as driver:
            watched = _reconcile(driver, _expected(host))
            if ordered := [each for each in watched if each.order]:
                _obey(driver, ordered)
                watched = [each for each in watched if not each.order] + _reconcile(driver, ordered)
            else:
                _note_strays(driver, host, watched)
    except Unreachable as error:
        hosts.note_reach(host, str(error) or "It does not answer.")
        return EMPTY if host.lost else UNREACHABLE
    hosts.note_reach(host, "")
    if any(each.order for each in watched):
        return GOING_DOWN
    if not driver.has_guests or (host.retired and not watched):
        return None
    return UNDER_NOTICE if any(each.status == Status.TERMINATING for each in watched) else STEADY if watched else EMPTY


def _expected(host: Host) -> list[Watched]:
    runs = Run.objects.live().filter(host=host, booted_at__isnull=False)
    if not host.has_guests:
        runs = runs.exclude(order="")
    flags = (IsNull(F(name), False) for name in ("shutdown_sent_at", "forced_at", "due_at"))
    rows = runs.values_list(
        "id", "server", "server__name", "number", "status", "order", "address", *flags, "grace_seconds"
    )
    return [Watched(run_id, Guest(server, name, number), *rest) for run_id, server, name, number, *rest in rows]


def _reconcile(driver: Driver, watched: list[Watched]) -> list[Watched]:
    """End the runs of guests that are off, and return the rest."""
    release_connection()
    seen = driver.look([each.guest for each in watched])
    for power, ending in ENDINGS.items():
        if off := [each for each in watched if seen[each.guest.id].power == power]:
            _for_each(off, lambda guest: consoles.keep(driver, guest))
            lifecycle.confirm_off([each.run_id for each in off], ending)
    for each in watched:
        if (address := seen[each.guest.id].address) and address != each.address:
            Run.objects.filter(id=each.run_id).update(address=address)
    return [each for each in watched if seen[each.guest.id].power == Power.ON]


def _obey(driver: Driver, ordered: list[Watched]) -> None:
    # The signal is recorded after it went out, so that the grace is whole.
    signalled = set(_for_each([each for each in ordered if each.owed_a_signal], driver.shutdown))
    rest = [each for each in ordered if each not in signalled]
    if first_time := [each.run_id for each in signalled if not each.signalled]:
        lifecycle.confirm_shutdown(first_time)
    if deaf := [each.run_id for each in rest if each.order == Order.SHUTDOWN and not each.timed]:
        lifecycle.note_unsignalled(deaf)
    # The force is recorded before, so that a crash in between cannot pass a killed guest off as clean.
    out_of_time = [each for each in rest if each.order == Order.FORCE]
    if first_time := [each.run_id for each in out_of_time if not each.forced]:
        lifecycle.confirm_force(first_time)
    _for_each(out_of_time, driver.force)


def _for_each(watched: list[Watched], call: Callable[[Guest], None]) -> list[Watched]:
    """Those for which the call worked. One guest's trouble does not hold up the others; the next look retries."""
    release_connection()
    worked = []
    for each in watched:
        try:
            call(each.guest)
            worked.append(each)
        except Unreachable:
            raise
        except NotYet:
            continue
        except Exception:
            logger.exception("the driver failed on %s", each.guest.id)
    return worked


def _note_strays(driver: Driver, host: Host, watched: list[Watched]) -> None:
    """Report guests that run with no live run. They are never touched: a restored backup may have forgotten them."""
    unknown = driver.running() - {each.guest.id for each in watched}
    if unknown:
        unknown -= set(Run.objects.live().filter(server__among=unknown).values_list("server", flat=True))
    if sorted(unknown) != host.strays:
        Host.objects.filter(id=host.pk).update(strays=sorted(unknown))
        logger.warning("host %s runs these guests that spotweb does not expect: %s", host.name, sorted(unknown))
