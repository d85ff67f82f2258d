"""Side effects as rows, written in the same transaction as the change that causes them.

- A job is removed only after it succeeded. It may run twice, so each asks first what is already true.
- A channel (one host, one webhook, one mail connection) runs one job at a time, so one that hangs
  holds up only its own. The database enforces this.
- Whoever has a job holds a short lease on it. If a message is lost or a worker dies, the lease runs
  out and the clock sends the job again. The broker is therefore never the only holder of anything.
"""

import uuid
from collections.abc import Callable, Collection, Iterable
from datetime import datetime, timedelta
from typing import Any, NamedTuple

from django.db import IntegrityError, transaction
from django.db.models import Max, Min, Q, QuerySet

from spotweb.core import bell, timebase
from spotweb.core.database import brief
from spotweb.events.models import Job

DRIVERS, NOTIFICATIONS = "drivers", "notifications"
LEASE = timedelta(seconds=3)
MAX_RETRY_SECONDS = 30
UNHELD = {"lease_until": None, "claim": None, "claimed_at": None}
#: How soon the clock tries a broker again that did not take a message.
RESEND = timedelta(seconds=0.25)

#: Gets the job's subject. Returns None when the job is done, or the seconds until it should run again.
Handler = Callable[[str], float | None]


class Order(NamedTuple):
    kind: str
    subject: str
    channel: str
    queue: str


class Unsent(Exception):
    """The broker did not take a message."""


def enqueue(orders: Iterable[Order], *, delay: float = 0) -> None:
    run_at = timebase.now() + timedelta(seconds=delay)
    if Job.objects.bulk_create(Job(**order._asdict(), run_at=run_at) for order in orders):
        bell.ring(bell.Topic.JOBS)


# The clock's side


def dispatch(queues: Collection[str], send: Callable[[int, str], None]) -> datetime | None:
    """Send the oldest due job of each idle channel to its queue. Returns when to look again."""
    now = timebase.now()
    channels: list[Any] = list(
        Job.objects.values("channel", "queue")
        .annotate(
            head=Min("id", filter=Q(run_at__lte=now)),
            upcoming=Min("run_at", filter=Q(run_at__gt=now)),
            first_lease=Min("lease_until"),
            last_lease=Max("lease_until"),
        )
        .values_list("channel", "queue", "head", "upcoming", "first_lease", "last_lease", named=True)
    )
    if any(each.first_lease and each.first_lease <= now for each in channels):
        _update(Job.objects.filter(lease_until__lte=now), **UNHELD)

    busy = {each.channel for each in channels if each.last_lease and each.last_lease > now}
    heads = {
        each.head: each.queue for each in channels if each.head and each.queue in queues and each.channel not in busy
    }
    if heads:
        # Still due: a worker may have run one since, and a lease on a job that nobody can claim blocks its channel.
        _update(Job.objects.filter(id__among=heads, lease_until=None, run_at__lte=now), lease_until=now + LEASE)
    for position, (job_id, queue) in enumerate(heads.items()):
        try:
            send(job_id, queue)
        except Unsent:  # each further try could cost a whole time-out
            give_back(list(heads)[position:])
            return timebase.now() + RESEND

    moments = [moment for each in channels for moment in (each.upcoming, each.first_lease, each.last_lease)]
    moments.append(now + LEASE if heads else None)
    return min((moment for moment in moments if moment and moment > now), default=None)


def give_back(job_ids: Collection[int]) -> None:
    """No worker is about to take these, so they need not wait for their leases to run out."""
    _update(Job.objects.filter(id__among=job_ids, claim=None), lease_until=None)


# The worker's side


def claim(job_id: int) -> Job | None:
    """Take a job, unless it is done, not due, or its channel is busy. So a repeated message does nothing."""
    try:
        with brief(), transaction.atomic():
            now, ticket = timebase.now(), uuid.uuid4()
            due = Job.objects.filter(id=job_id, claim=None, run_at__lte=now)
            if not due.update(claim=ticket, claimed_at=now, lease_until=now + LEASE):
                return None
            job = Job.objects.get(id=job_id)
    except IntegrityError:
        return None
    # This attempt reads the state after its twins were written, so it does their work too. They go only once
    # the claim is committed: two workers that claimed twins at the same moment would otherwise deadlock.
    twins = Job.objects.filter(channel=job.channel, kind=job.kind, subject=job.subject, claim=None)
    if twins.exists():
        _delete(twins)
    return job


def renew(jobs: Collection[Job]) -> None:
    if jobs:
        held = Job.objects.filter(id__among=[job.pk for job in jobs], claim__in=[job.claim for job in jobs])
        _update(held, lease_until=timebase.now() + LEASE)


def finish(job: Job, *, again_in: float | None) -> None:
    if again_in is None:
        _delete(_held(job))
    else:
        _put_back(job, again_in, failures=0, error="")


def fail(job: Job, error: Exception) -> None:
    _put_back(job, min(job.failures + 1, MAX_RETRY_SECONDS), failures=job.failures + 1, error=repr(error))


def next_on_channel(job: Job) -> int | None:
    """What this worker can go on with, without a round trip through the clock."""
    due = Job.objects.filter(channel=job.channel, queue=job.queue, run_at__lte=timebase.now())
    following = due.order_by("run_at", "id").values_list("id", flat=True).first()
    if following is None:
        bell.ring(bell.Topic.JOBS)  # the clock passed this channel over while it was busy
    return following


def _put_back(job: Job, seconds: float, *, failures: int, error: str) -> None:
    run_at = timebase.now() + timedelta(seconds=seconds)
    _update(_held(job), run_at=run_at, failures=failures, error=error, **UNHELD)


def _held(job: Job) -> QuerySet[Job]:
    return Job.objects.filter(id=job.pk, claim=job.claim)


def _update(jobs: QuerySet[Job], **columns: object) -> None:
    with brief():
        jobs.update(**columns)


def _delete(jobs: QuerySet[Job]) -> None:
    with brief():
        jobs.delete()
