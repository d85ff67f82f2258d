"""Celery, set up to carry job ids and nothing else. A message may be lost or doubled; the outbox copes."""

import logging
import threading
from queue import Empty
from typing import Any

from celery import Celery
from django.conf import settings
from kombu.exceptions import KombuError
from kombu.transport import memory
from redis import RedisError

logger = logging.getLogger(__name__)

TASK = "spotweb.run_job"


def new_app() -> Celery:
    # Without Celery's Django fix-up, which would close the database connection after every task.
    app = Celery("spotweb", fixups=[], set_as_current=False)
    app.conf.update(
        broker_url=settings.BROKER_URL or "memory://localhost",
        broker_transport=None if settings.BROKER_URL else f"{__name__}:InProcessTransport",
        broker_transport_options={"socket_timeout": 5, "socket_connect_timeout": 2, "max_retries": 0},
        # Celery's own retries back off to 30 s. The worker reconnects by itself, sooner.
        broker_connection_retry=False,
        broker_connection_retry_on_startup=False,
        task_publish_retry=False,
        task_ignore_result=True,
        worker_prefetch_multiplier=0,
        worker_enable_remote_control=False,
        worker_disable_rate_limits=True,
    )
    return app


class Sender:
    def __init__(self) -> None:
        self._app = new_app()
        self._failing = False

    def __call__(self, job_id: int, queue: str) -> None:
        """A job that could not be sent is sent again when its lease runs out."""
        try:
            self._app.send_task(TASK, [job_id], queue=queue, ignore_result=True)
            self._failing = False
        except (KombuError, RedisError, OSError) as error:
            if not self._failing:
                logger.error("cannot reach the broker, and will retry: %s", error)
            self._failing = True


_arrival = threading.Condition()


class _InProcessChannel(memory.Channel):
    def _put(self, queue: str, message: Any, **kwargs: Any) -> None:
        with _arrival:
            super()._put(queue, message, **kwargs)
            _arrival.notify_all()


class InProcessTransport(memory.Transport):
    """Kombu's memory transport, woken by each message instead of polling for it."""

    Channel = _InProcessChannel

    def drain_events(self, connection: Any, timeout: float | None = None) -> None:
        with _arrival:
            if not _arrival.wait_for(self._deliver_one, timeout):
                raise TimeoutError

    def _deliver_one(self) -> bool:
        try:
            self.cycle.get(self._deliver)
        except Empty:
            return False
        return True
