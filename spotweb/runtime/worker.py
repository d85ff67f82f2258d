"""Two Celery workers as threads of this process, for drivers and for notifications, so neither starves the other."""

import logging
import threading
import time

from celery.concurrency.thread import TaskPool
from django.db import connection

from spotweb.core import bell
from spotweb.core.database import release_connection
from spotweb.events import heartbeats, outbox
from spotweb.fleet import hosts
from spotweb.runtime import broker, jobs

logger = logging.getLogger(__name__)

#: Jobs mostly wait, and a channel that hangs holds one thread. Threads are made only when needed.
THREADS = 128
RECONNECT_SECONDS = 0.5
RENEW_SECONDS = 0.75
FINISH_SECONDS = 3


def run(stop: threading.Event) -> None:
    groups = [[outbox.DRIVERS, hosts.queue_of(hosts.this_machine())], [outbox.NOTIFICATIONS]]
    for queues in groups:
        threading.Thread(target=_consume, args=[queues], name=queues[0], daemon=True).start()
    _keep_leases([queue for queues in groups for queue in queues], stop)
    jobs.closing.set()
    deadline = time.monotonic() + FINISH_SECONDS
    while jobs.in_flight and time.monotonic() < deadline:
        time.sleep(0.02)


def _consume(queues: list[str]) -> None:
    app = broker.new_app()
    app.task(name=broker.TASK, shared=False)(jobs.run_job)
    app.set_default()  # the pool's threads look their task up there
    connected = True
    while True:
        try:
            with app.connection_for_read() as probe:
                probe.connect()
        except Exception as error:
            if connected:
                logger.error("cannot reach the broker, and will retry: %s", error)
            connected = False
        else:
            connected = True
            # Returns when the connection is lost. The event loop is one per process, so two workers cannot use it.
            app.WorkController(
                queues=queues,
                pool_cls=f"{__name__}:Pool",
                concurrency=THREADS,
                use_eventloop=False,
                without_heartbeat=True,
                without_mingle=True,
                without_gossip=True,
            ).start()
        time.sleep(RECONNECT_SECONDS)


def _keep_leases(queues: list[str], stop: threading.Event) -> None:
    last_beat = float("-inf")
    while not stop.is_set():
        try:
            outbox.renew(list(jobs.in_flight.values()))
            silence = time.monotonic() - last_beat
            if silence >= heartbeats.INTERVAL_SECONDS:
                heartbeats.beat(queues)
                last_beat = time.monotonic()
            if silence >= heartbeats.STALE.total_seconds():
                bell.ring(bell.Topic.JOBS)  # the clock has been holding jobs back from these queues
        except Exception as error:
            logger.error("the worker lost its database, and will retry: %s", error)
            connection.close()
        release_connection()
        stop.wait(RENEW_SECONDS)


class Pool(TaskPool):
    def on_stop(self) -> None:
        """Celery would wait for every job here, so one that hangs would keep the worker from reconnecting."""
        self.executor.shutdown(wait=False, cancel_futures=True)
