"""Runs the job that a message names."""

import logging
import threading

from django.db import connection

from spotweb.core import bell
from spotweb.core.database import DATABASE_ERRORS, release_connection
from spotweb.core.logs import Outage
from spotweb.events import outbox
from spotweb.events.models import Job
from spotweb.runtime import schedule

logger = logging.getLogger(__name__)

#: A job is not to blame for its database, so such failures do not make it back off.
DATABASE_RETRY_SECONDS = 0.5

#: This process's jobs in flight, whose leases the worker renews.
in_flight: dict[int, Job] = {}
#: Set when the process is ending. It takes no more jobs.
closing = threading.Event()
_settling = Outage(logger, "settling a job")


def run_job(job_id: int | None) -> None:
    """Run this job, then whatever else is due on its channel."""
    try:
        while job_id and not closing.is_set() and (job := outbox.claim(job_id)):
            _attempt(job)
            job_id = outbox.next_on_channel(job)
        if job_id and closing.is_set():
            outbox.give_back([job_id])
            bell.ring(bell.Topic.JOBS)
        _settling.worked()
    except Exception as error:
        _settling.failed(error)
        connection.close()
    finally:
        release_connection()


def _attempt(job: Job) -> None:
    in_flight[id(job)] = job
    try:
        again_in = schedule.HANDLERS[job.kind](job.subject)
    except DATABASE_ERRORS as error:
        logger.warning("job %s of %s lost its database: %s", job.kind, job.subject, error)
        release_connection()
        outbox.finish(job, again_in=DATABASE_RETRY_SECONDS)
    except Exception as error:
        logger.exception("job %s of %s failed", job.kind, job.subject)
        release_connection()
        outbox.fail(job, error)
    else:
        outbox.finish(job, again_in=again_in)
    finally:
        del in_flight[id(job)]
