"""The clock's step for runs: pass every deadline that is due."""

import logging
from datetime import datetime, timedelta

from spotweb.core import timebase
from spotweb.core.database import DATABASE_ERRORS
from spotweb.servers import lifecycle
from spotweb.servers.models import Run

logger = logging.getLogger(__name__)

BATCH = 10_000
RETRY = timedelta(seconds=5)


def advance() -> datetime | None:
    """Returns when the next deadline falls."""
    deadlines = Run.objects.filter(due_at__isnull=False).order_by("due_at")
    upcoming = deadlines.values_list("due_at", flat=True)
    first, now = upcoming.first(), timebase.now()
    if first is None or first > now:
        return first
    _pass(list(deadlines.filter(due_at__lte=now).values_list("id", flat=True)[:BATCH]))
    return upcoming.first()


def _pass(run_ids: list[int]) -> None:
    """Halves a batch that raises until the row at fault stands alone, so that it cannot hold up the rest."""
    try:
        lifecycle.pass_deadlines(run_ids)
    except DATABASE_ERRORS:
        raise  # the database is at fault, not a row
    except Exception:
        if len(run_ids) > 1:
            _pass(run_ids[::2])
            _pass(run_ids[1::2])
        else:
            logger.exception("cannot pass the deadline of run %s", run_ids)
            Run.objects.filter(id__in=run_ids, due_at__isnull=False).update(due_at=timebase.now() + RETRY)
