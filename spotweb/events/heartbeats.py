"""Whether the clock and the workers are alive."""

from collections.abc import Iterable
from datetime import timedelta

from django.db.models import Min
from django.utils.translation import gettext as _

from spotweb.core import timebase
from spotweb.core.database import brief
from spotweb.events import outbox
from spotweb.events.models import Heartbeat, Job

CLOCK = "clock"
#: Written only to learn whether the database takes writes.
PROBE = "probe"
INTERVAL_SECONDS = 3
STALE = timedelta(seconds=10)
#: A due job that nobody takes for this long means that the broker or the workers have stalled.
STUCK = timedelta(seconds=15)


def beat(names: Iterable[str]) -> None:
    now = timebase.now()
    beats = [Heartbeat(name=name, at=now) for name in sorted(names)]
    with brief():
        Heartbeat.objects.bulk_create(beats, update_conflicts=True, unique_fields=["name"], update_fields=["at"])


def alive() -> set[str]:
    return set(Heartbeat.objects.filter(at__gt=timebase.now() - STALE).values_list("name", flat=True))


def problems() -> list[str]:
    """Why notices and deadlines may be late right now. Empty when all is well."""
    living = alive()
    found = [] if CLOCK in living else [_("The clock is not running.")]
    found += [
        _("No worker is running for the %(queue)s queue.") % {"queue": queue}
        for queue in (outbox.DRIVERS, outbox.NOTIFICATIONS)
        if queue not in living
    ]
    waited = max((wait for queue, wait in waits().items() if queue in living), default=timedelta(0))
    if not found and waited > STUCK:
        found.append(
            _("A job has waited %(seconds)d s for a worker. Check the broker.") % {"seconds": waited.total_seconds()}
        )
    return found


def waits() -> dict[str, timedelta]:
    """How long each queue's oldest due job has waited, leaving out those behind a running job on their own channel."""
    now = timebase.now()
    running = Job.objects.exclude(claim=None).values("channel")
    waiting = Job.objects.filter(run_at__lte=now).exclude(channel__in=running)
    return {queue: now - oldest for queue, oldest in waiting.values_list("queue").annotate(Min("run_at"))}
