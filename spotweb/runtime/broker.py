"""Celery, set up to carry job ids and nothing else. A message may be lost or doubled; the outbox copes."""

import logging
import os
import ssl
import threading
from queue import Empty
from typing import Any

from celery import Celery
from django.conf import settings
from kombu.exceptions import KombuError
from kombu.transport import memory
from redis import RedisError

from spotweb.core.logs import Outage
from spotweb.events import outbox
from spotweb.runtime import keys

logger = logging.getLogger(__name__)

TASK = "spotweb.run_job"
ERRORS = (KombuError, RedisError, OSError)
TIMEOUT_SECONDS = 2


def new_app() -> Celery:
    for name in ("CELERY_BROKER_URL", "CELERY_BROKER_READ_URL", "CELERY_BROKER_WRITE_URL"):
        os.environ.pop(name, None)  # meant for another program, but they would overrule our setting
    # Without Celery's Django fix-up, which would close the database connection after every task.
    app = Celery("spotweb", fixups=[], set_as_current=False)
    app.conf.update(
        broker_url=settings.BROKER_URL or "memory://localhost",
        broker_transport=None if settings.BROKER_URL else f"{__name__}:InProcessTransport",
        broker_transport_options={
            "socket_timeout": TIMEOUT_SECONDS,
            "socket_connect_timeout": TIMEOUT_SECONDS,
            "max_retries": 0,
            # How long a worker waits on a connection that has gone silent. The default is 25 s.
            "health_check_interval": TIMEOUT_SECONDS,
            # Two installations that share a Redis would otherwise swallow each other's messages.
            "global_keyprefix": f"spotweb.{keys.fingerprint()}.",
        },
        # Kombu checks no certificate unless told to.
        broker_use_ssl=settings.BROKER_URL.startswith("rediss:") and {"ssl_cert_reqs": ssl.CERT_REQUIRED},
        broker_connection_retry_on_startup=True,
        broker_channel_error_retry=True,  # a Redis that is out of memory or read-only
        task_publish_retry=False,
        task_ignore_result=True,
        worker_prefetch_multiplier=0,
        worker_enable_prefetch_count_reduction=False,
        # Jobs are acknowledged early, so this cancels none. It spares a warning at each lost connection.
        worker_cancel_long_running_tasks_on_connection_loss=True,
        worker_enable_remote_control=False,
        worker_disable_rate_limits=True,
    )
    return app


class Sender:
    def __init__(self) -> None:
        self._app = new_app()
        self._outage = Outage(logger, "sending to the broker")

    def __call__(self, job_id: int, queue: str) -> None:
        try:
            self._app.send_task(TASK, [job_id], queue=queue, ignore_result=True)
        except ERRORS as error:
            self._outage.failed(error)
            raise outbox.Unsent from error
        self._outage.worked()


_arrival = threading.Condition()


class _InProcessChannel(memory.Channel):
    def _put(self, queue: str, message: Any, **kwargs: Any) -> None:
        with _arrival:
            super()._put(queue, message, **kwargs)
            _arrival.notify_all()


class InProcessTransport(memory.Transport):
    """Kombu's memory transport, woken by each message instead of polling for it."""

    Channel = _InProcessChannel
    cycle: Any

    def drain_events(self, connection: Any, timeout: float | None = None, **kwargs: Any) -> None:
        with _arrival:
            if not _arrival.wait_for(self._deliver_one, timeout):
                raise TimeoutError

    def _deliver_one(self) -> bool:
        try:
            self.cycle.get(self._deliver)
        except Empty:
            return False
        return True
