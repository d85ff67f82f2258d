"""The clock: sleeps until the next deadline or until woken, moves what is due, and hands jobs to the workers.

It holds nothing that is not in the database and never calls a driver, so it can be killed at any
moment, and two clocks only do the same guarded work twice.
"""

import logging
import threading
import time
from collections.abc import Callable, Collection, Sequence
from contextlib import closing
from datetime import datetime

from django.db import connection

from spotweb.core import bell, timebase
from spotweb.core.bell import Topic
from spotweb.core.database import DATABASE_ERRORS
from spotweb.core.logs import Outage
from spotweb.events import heartbeats, outbox
from spotweb.runtime import schedule
from spotweb.runtime.schedule import Step

logger = logging.getLogger(__name__)

RETRY_SECONDS = 0.25


class Clock:
    def __init__(
        self,
        send: Callable[[int, str], None],
        only_queues: Collection[str] = (),
        steps: Sequence[Step] = schedule.STEPS,
    ) -> None:
        self._send, self._only_queues = send, set(only_queues)
        self._outage = Outage(logger, "the clock's database")
        self._dispatch = Step(self._hand_out, heartbeats.INTERVAL_SECONDS)
        self._steps = [Step(self._beat, heartbeats.INTERVAL_SECONDS), *steps]
        #: When each step next runs, by the monotonic clock.
        self._next = dict.fromkeys([*self._steps, self._dispatch], 0.0)

    def run(self, stop: threading.Event) -> None:
        while not stop.is_set():
            try:
                with closing(bell.listen()) as listener:
                    self._hear(set(Topic))  # whatever rang while nobody listened
                    while not stop.is_set():
                        self._turn(listener)
                        self._hear(listener.wait(min(self._next.values()) - time.monotonic()))
            except Exception as error:
                self._outage.failed(error)
                connection.close()
                stop.wait(RETRY_SECONDS)
        connection.close()

    def _turn(self, listener: bell.Listener) -> None:
        """Each step that is due, once. The jobs that one leaves go out before the next begins."""
        for step in self._steps:
            if self._take(step):
                self._hear(listener.wait(0))
                self._take(self._dispatch)
        self._take(self._dispatch)

    def _hear(self, topics: set[Topic]) -> None:
        if Topic.CHANGES in topics:
            self._next |= {step: 0.0 for step in self._steps if step.on_change}
        if Topic.JOBS in topics:
            self._next[self._dispatch] = 0.0

    def _take(self, step: Step) -> bool:
        """Run the step if it is due. One that raises does not stop the others."""
        if self._next[step] > time.monotonic():
            return False
        try:
            due = step.run()
            seconds = (due - timebase.now()).total_seconds() if due else step.every_seconds
        except DATABASE_ERRORS:
            # Or a step that always fails like this, as on a statement time-out, would starve those after it.
            self._next[step] = time.monotonic() + 2 * RETRY_SECONDS
            raise
        except Exception:
            logger.exception("the clock's step %s failed", step.run.__name__)
            seconds = 2
        self._next[step] = time.monotonic() + min(seconds, step.every_seconds)
        return True

    def _beat(self) -> None:
        heartbeats.beat([heartbeats.CLOCK])
        self._outage.worked()  # a turn that only read would prove nothing about a full disk

    def _hand_out(self) -> datetime | None:
        # Only to queues that have a worker, so that messages do not pile up in the broker.
        alive = heartbeats.alive()
        return outbox.dispatch(alive & self._only_queues if self._only_queues else alive, self._send)
