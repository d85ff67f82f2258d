"""The clock: sleeps until the next deadline or until woken, moves what is due, and hands jobs to the workers.

It holds nothing that is not in the database and never calls a driver, so it can be killed at any
moment, and two clocks only do the same guarded work twice.
"""

import logging
import threading
import time
from collections.abc import Callable
from contextlib import closing
from datetime import datetime

from django.db import InterfaceError, OperationalError, connection

from spotweb.core import bell, timebase
from spotweb.core.bell import Topic
from spotweb.events import heartbeats, outbox
from spotweb.runtime import schedule
from spotweb.runtime.schedule import Step

logger = logging.getLogger(__name__)

RETRY_SECONDS = 0.5


class Clock:
    def __init__(self, send: Callable[[int, str], None]) -> None:
        self._send = send
        self._pulse = Step(self._beat, heartbeats.INTERVAL_SECONDS)
        self._dispatch = Step(self._hand_out, heartbeats.INTERVAL_SECONDS)
        #: When each step next runs, in order, by the monotonic clock.
        self._next = dict.fromkeys([self._pulse, *schedule.STEPS, self._dispatch], 0.0)

    def run(self, stop: threading.Event) -> None:
        while not stop.is_set():
            try:
                with closing(bell.listen()) as listener:
                    heard = set(Topic)  # whatever rang while nobody listened
                    while not stop.is_set():
                        self.turn(heard)
                        heard = listener.wait(min(self._next.values()) - time.monotonic())
            except Exception as error:
                logger.error("the clock lost its database, and will retry: %s", error)
                connection.close()
                stop.wait(RETRY_SECONDS)
        connection.close()

    def turn(self, heard: set[Topic]) -> None:
        for step in self._next:
            rung = (step.on_change and Topic.CHANGES in heard) or (step is self._dispatch and Topic.JOBS in heard)
            if rung or self._next[step] <= time.monotonic():
                self._next[step] = time.monotonic() + self._take(step)

    def _take(self, step: Step) -> float:
        """Returns the seconds until the step should run again. One that raises does not stop the others."""
        try:
            due = step.run()
            return min(step.every_seconds, (due - timebase.now()).total_seconds()) if due else step.every_seconds
        except (OperationalError, InterfaceError):
            raise
        except Exception:
            logger.exception("the clock's step %s failed", step.run.__name__)
            return min(step.every_seconds, 2)

    def _beat(self) -> None:
        heartbeats.beat([heartbeats.CLOCK])

    def _hand_out(self) -> datetime | None:
        # Only to queues that have a worker, so that messages do not pile up in the broker.
        return outbox.dispatch(heartbeats.alive(), self._send)
