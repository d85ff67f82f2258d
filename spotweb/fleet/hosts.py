"""Reaching a host: its jobs, its driver, and whether it answers."""

import hashlib
import logging
from collections.abc import Collection
from contextlib import AbstractContextManager, closing
from datetime import datetime, timedelta
from pathlib import Path

from django.conf import settings

from spotweb.core import bell, environment, timebase
from spotweb.drivers.base import Driver
from spotweb.events import heartbeats, outbox
from spotweb.events.models import Job
from spotweb.fleet.models import Host

logger = logging.getLogger(__name__)

#: Looks at the guests, then signals and forces them. One job does both, so neither overtakes the other.
TEND = "host.tend"
#: Boots guests and removes disks. It can be slow, so it has a channel of its own.
PROVISION = "host.provision"
SILENCE = timedelta(seconds=10)
#: In a row, which also takes ten seconds.
FAILURES = 5


def this_machine() -> str:
    """Changes if the data folder is another, or is copied to another computer: the guests are not there."""
    computer = Path("/etc/machine-id")
    identity = environment.kept_secret(settings.DATA_DIR / "machine") + (
        computer.read_text() if computer.exists() else ""
    )
    return hashlib.sha256(identity.encode()).hexdigest()[:12]


def queue_of(machine: str) -> str:
    return f"{outbox.DRIVERS}.{machine}" if machine else outbox.DRIVERS


def summon(kind: str, host_ids: Collection[int]) -> None:
    """Have a worker run this job for each host, now."""
    hosts = Host.objects.filter(id__among=host_ids).values_list("id", "machine") if host_ids else []
    outbox.enqueue(outbox.Order(kind, str(host), f"{kind}:{host}", queue_of(machine)) for host, machine in hosts)


def open_driver(host: Host) -> AbstractContextManager[Driver]:
    return closing(host.driver_class(host.options, settings.DATA_DIR / "guests" / host.name, host.owner_mark))


def note_reach(host: Host, problem: str) -> None:
    """Record why the host cannot be reached, or with "" that it answered."""
    if Host.objects.filter(id=host.pk).exclude(unreachable=problem).exists():
        Host.objects.filter(id=host.pk).update(unreachable=problem)
        logger.warning("host %s: %s", host.name, problem or "answers again")
        bell.ring(bell.Topic.CHANGES)


def flag_silent() -> datetime | None:
    """A host that hangs, has no worker or breaks its driver reports no error by itself. So the clock notices."""
    since, living = timebase.now() - SILENCE, heartbeats.alive()
    late = Job.objects.filter(kind=TEND, run_at__lt=since).values_list("subject", "queue", "claimed_at")
    for subject, queue, claimed_at in late:
        if claimed_at and claimed_at < since:
            note_reach(Host.objects.get(id=subject), "It does not answer.")
        elif queue not in living and outbox.DRIVERS in living:
            note_reach(Host.objects.get(id=subject), "No worker is running on its machine.")
    for subject, error in Job.objects.filter(kind=TEND, failures__gte=FAILURES).values_list("subject", "error"):
        note_reach(Host.objects.get(id=subject), f"Its driver keeps failing: {error}")
    return None


def rebind(host: Host) -> None:
    """Start watching a new or edited host, and send the jobs it is owed to its present machine."""
    Job.objects.filter(kind__in=[TEND, PROVISION], subject=str(host.pk)).update(queue=queue_of(host.machine))
    summon(TEND, [host.pk])
