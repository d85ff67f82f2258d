"""When to try again. Each wait is as long as the trouble has lasted, so waits double up to their cap."""

from datetime import datetime, timedelta

from spotweb.webhooks.models import Delivery

PATIENCE = timedelta(days=1)
#: How long a delivery stays urgent. A notice stays so until its run is forced off, if that is later.
HURRY = timedelta(minutes=3)
SHORTEST = timedelta(seconds=1)
LONGEST_IN_A_HURRY = timedelta(seconds=10)
LONGEST_REST = timedelta(minutes=5)
LONGEST = timedelta(hours=1)


def next_attempt(delivery: Delivery, now: datetime) -> datetime | None:
    """After one that failed. A test gets no second attempt: its owner is waiting for the verdict."""
    age = now - delivery.queued_at
    if delivery.event_id is None or age >= PATIENCE:
        return None
    return now + min(max(age, SHORTEST), LONGEST_IN_A_HURRY if delivery.urgent else LONGEST)


def rest(failing_for: timedelta, retry_after: int, urgent: bool) -> timedelta:
    """How long a receiver that is down or overloaded is left alone."""
    if retry_after:
        return min(timedelta(seconds=retry_after), LONGEST_REST)
    return min(max(failing_for, SHORTEST), LONGEST_IN_A_HURRY if urgent else LONGEST_REST)
