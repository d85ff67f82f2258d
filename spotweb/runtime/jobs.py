"""Runs the job that a message names."""

import logging
import threading

from django.db import connection

from spotweb.core.database import release_connection
from spotweb.events import outbox
from spotweb.events.models import Job
from spotweb.runtime import schedule

logger = logging.getLogger(__name__)

#: This process's jobs in flight, whose leases the worker renews.
in_flight: dict[int, Job] = {}
#: Set when the process is ending. Jobs left unclaimed are sent again.
closing = threading.Event()


def run_job(job_id: int | None) -> None:
    """Run this job, then whatever else is due on its channel."""
    try:
        while job_id and not closing.is_set() and (job := outbox.claim(job_id)):
            _attempt(job)
            job_id = outbox.next_on_channel(job)
    except Exception as error:
        logger.error("cannot settle job %s, which will be sent again: %r", job_id, error)
        connection.close()
    finally:
        release_connection()


def _attempt(job: Job) -> None:
    in_flight[id(job)] = job
    try:
        again_in = schedule.HANDLERS[job.kind](job.subject)
    except Exception as error:
        logger.exception("job %s of %s failed", job.kind, job.subject)
        release_connection()
        outbox.fail(job, error)
    else:
        outbox.finish(job, again_in=again_in)
    finally:
        del in_flight[id(job)]
