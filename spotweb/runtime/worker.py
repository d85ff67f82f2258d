"""Two Celery workers as threads of this process, for drivers and for notifications, so neither starves the other."""

import logging
import threading
import time
from collections.abc import Callable
from functools import partial
from importlib import import_module
from typing import Any

from celery.worker import WorkController, consumer
from django.conf import settings
from django.db import connection

from spotweb.core import bell
from spotweb.core.database import release_connection
from spotweb.core.logs import Outage
from spotweb.events import heartbeats, outbox
from spotweb.fleet import hosts
from spotweb.runtime import broker, jobs

logger = logging.getLogger(__name__)

#: Jobs mostly wait, and a channel that hangs holds one thread. Threads are made only when needed.
THREADS = 512
RECONNECT_SECONDS = 0.25
RENEW_SECONDS = 0.75
FINISH_SECONDS = 3


def queue_groups() -> list[list[str]]:
    return [[outbox.DRIVERS, hosts.queue_of(hosts.this_machine())], [outbox.NOTIFICATIONS]]


def queues() -> list[str]:
    return [queue for group in queue_groups() for queue in group]


def load() -> Callable[[threading.Event], None]:
    import_module(settings.ROOT_URLCONF)  # mail has links
    consumers = [threading.Thread(target=_celery(group).start, name=group[0], daemon=True) for group in queue_groups()]
    return partial(_run, consumers)


def _run(consumers: list[threading.Thread], stop: threading.Event) -> None:
    for thread in consumers:
        thread.start()
    _keep_leases(consumers, stop)
    jobs.closing.set()
    deadline = time.monotonic() + FINISH_SECONDS
    while jobs.in_flight and time.monotonic() < deadline:
        time.sleep(0.02)


def _celery(group: list[str]) -> WorkController:
    app = broker.new_app()
    app.task(name=broker.TASK, shared=False)(jobs.run_job)
    app.set_default()  # the pool's threads look their task up there
    return app.WorkController(
        queues=group,
        consumer_cls=f"{__name__}:Consumer",
        pool_cls="threads",
        concurrency=THREADS,
        use_eventloop=False,  # there is one per process, so two workers cannot use it
        without_heartbeat=True,
        without_mingle=True,
        without_gossip=True,
    )


def _keep_leases(consumers: list[threading.Thread], stop: threading.Event) -> None:
    served, last_beat, outage = queues(), float("-inf"), Outage(logger, "the worker's database")
    while not stop.is_set():
        if not all(thread.is_alive() for thread in consumers):
            raise RuntimeError("Celery has stopped")  # rather than beat for a queue that nobody reads
        try:
            outbox.renew(list(jobs.in_flight.values()))
            silence = time.monotonic() - last_beat
            if silence >= heartbeats.INTERVAL_SECONDS:
                heartbeats.beat(served)
                last_beat = time.monotonic()
                outage.worked()
            if silence >= heartbeats.STALE.total_seconds() - heartbeats.INTERVAL_SECONDS:
                bell.ring(bell.Topic.JOBS)  # the clock may have been holding jobs back from these queues
        except Exception as error:
            outage.failed(error)
            connection.close()
        release_connection()
        stop.wait(RENEW_SECONDS)


class Consumer(consumer.Consumer):
    def ensure_connected(self, conn: Any) -> Any:
        """Celery's own tries back off to 30 s, and end after a hundred."""
        outage = Outage(logger, "the worker's broker")
        pause = {"interval_start": RECONNECT_SECONDS, "interval_step": 0, "interval_max": RECONNECT_SECONDS}
        conn.ensure_connection(lambda error, _interval: outage.failed(error), max_retries=None, **pause)
        outage.worked()
        return conn
