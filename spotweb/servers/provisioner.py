"""The job that boots a host's new runs and removes the disks of its deleted servers."""

import logging
import time
from collections.abc import Iterable, Iterator

from django.conf import settings

from spotweb.accounts import tokens
from spotweb.accounts.access import PLATFORM, Actor
from spotweb.accounts.models import Token
from spotweb.core import sealing
from spotweb.core.database import release_connection
from spotweb.drivers.base import Boot, Driver, Guest, Power, Unreachable
from spotweb.fleet import hosts
from spotweb.fleet.models import Host
from spotweb.servers import lifecycle
from spotweb.servers.models import Run, Server
from spotweb.servers.states import Ending, State

logger = logging.getLogger(__name__)

BATCH = 250
#: Progress is recorded at least this often, so that the first guest of many does not wait for the last.
ROUND_SECONDS = 0.25
RETRY_SECONDS = 2
#: libvirt takes up to ten seconds to kill a guest.
FORCE_SECONDS = 15


def metadata_url(server_id: str) -> str:
    return f"{settings.BASE_URL}/meta/{tokens.guest_secret(Token.Kind.METADATA, server_id)}"


def provision(host_id: str) -> float | None:
    host = Host.objects.get(id=host_id)
    unbooted = Run.objects.live().filter(host=host, booted_at=None).select_related("server__image").order_by("id")
    doomed = Server.objects.filter(host=host, state=State.DELETING, run__ended_at__isnull=False)
    runs = list(unbooted[:BATCH])
    guests = [Guest(*row) for row in doomed.values_list("id", "name", "run__number")[:BATCH]]
    if host.lost:
        return None
    try:
        with hosts.open_driver(host) as driver:
            settled = _boot(driver, runs) + _remove(driver, guests)
    except Unreachable as error:
        hosts.note_reach(host, str(error) or "It does not answer.")
        return RETRY_SECONDS
    if settled == len(runs) + len(guests) < BATCH:
        return None
    return 0 if settled else RETRY_SECONDS


def _boot(driver: Driver, runs: list[Run]) -> int:
    """Returns how many runs are now booted or failed."""
    tokens.admit_guests((run.server_id, run.project_id) for run in runs)
    booted, failed = [], 0
    try:
        for run in _one_round(runs):
            guest = Guest(run.server_id, run.server.name, run.number)
            try:
                driver.start(guest, _boot_of(run.server))
                booted.append(run.pk)
            except Unreachable:
                raise
            except Exception as error:
                logger.exception("cannot boot %s", guest.id)
                failed += _abandon(driver, guest, run, error)
    finally:
        if booted:
            lifecycle.confirm_boot(booted)
    return len(booted) + failed


def _abandon(driver: Driver, guest: Guest, run: Run, error: Exception) -> bool:
    """A start that raised may have left a guest running, so the run ends only once it is seen off."""
    driver.force(guest)
    deadline = time.monotonic() + FORCE_SECONDS
    while driver.look([guest])[guest.id].power == Power.ON:
        if time.monotonic() > deadline:
            return False
        time.sleep(0.1)
    lifecycle.confirm_off([run.pk], Ending.BOOT_FAILED, Actor(PLATFORM.name, reason=str(error)))
    return True


def _remove(driver: Driver, guests: list[Guest]) -> int:
    removed = []
    for guest in _one_round(guests):
        try:
            driver.destroy(guest)
            removed.append(guest.id)
        except Unreachable:
            raise
        except Exception:
            logger.exception("cannot remove the disk of %s", guest.id)
    if removed:
        lifecycle.confirm_removed(removed)
    return len(removed)


def _one_round[Item](items: Iterable[Item]) -> Iterator[Item]:
    release_connection()
    deadline = time.monotonic() + ROUND_SECONDS
    for item in items:
        yield item
        if time.monotonic() > deadline:
            return


def _boot_of(server: Server) -> Boot:
    environment = {
        "SPOTWEB_URL": settings.BASE_URL,
        "SPOTWEB_SERVER": server.name,
        "SPOTWEB_SERVER_ID": server.id,
        "SPOTWEB_TOKEN": tokens.guest_secret(Token.Kind.GUEST, server.id),
        "SPOTWEB_METADATA_URL": metadata_url(server.id),
    }
    user_data = server.sealed_user_data and sealing.unseal(server.sealed_user_data)
    return Boot(*server.size, server.disk_gib, server.image.spec, environment, server.ssh_keys, user_data)
