"""What every long-running command shares: its parts as threads, and a clean end."""

import gc
import logging
import os
import shlex
import signal
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import NoReturn

from django.conf import settings

from spotweb.core.database import release_connection
from spotweb.runtime import broker, preflight, schedule, worker
from spotweb.runtime.clock import Clock

logger = logging.getLogger(__name__)

#: Each is loaded before any starts, because threads that import one package at once can deadlock.
Part = Callable[[threading.Event], None]


def load_clock(steps: Sequence[schedule.Step] = schedule.STEPS) -> Part:
    # The in-process broker reaches no other machine's worker.
    return Clock(broker.Sender(), only_queues=() if settings.BROKER_URL else worker.queues(), steps=steps).run


@contextmanager
def running(*parts: Part) -> Iterator[threading.Event]:
    """Run each part in a thread until the block ends. Ctrl-C, SIGTERM or the end of any part sets the event."""
    stop, crashed = threading.Event(), []

    def guarded(part: Part) -> None:
        try:
            part(stop)
        except Exception as error:
            logger.exception("spotweb cannot go on")
            crashed.append(error)
        finally:
            stop.set()

    release_connection()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: stop.set())
    threads = [threading.Thread(target=guarded, args=[part], daemon=True) for part in parts]
    for thread in threads:
        thread.start()
    try:
        yield stop
    finally:
        stop.set()
        for thread in threads:
            thread.join(worker.FINISH_SECONDS + 1)
    if crashed:
        leave(1)


def run_apart(load: Callable[[], Part], greeting: str) -> NoReturn:
    """Run the clock or a worker as a process of its own."""
    preflight.require_shared_broker()
    preflight.require_database()
    preflight.require_fitting_process()
    preflight.require_willing_broker()
    part = load()
    logger.info(greeting)
    gc.freeze()  # or each full collection walks all of Django
    with running(part) as stop:
        stop.wait()
    leave()


def command_line() -> str:
    """How to run another command on the same data, from a new shell."""
    folder = f"SPOTWEB_DATA_DIR={shlex.quote(str(settings.DATA_DIR))} " if "SPOTWEB_DATA_DIR" in os.environ else ""
    return f"{folder}{shlex.quote(sys.executable)} -m spotweb"


def leave(status: int = 0) -> NoReturn:
    """Exit without waiting for threads: one may hang on a dead host, and its job will be sent again."""
    sys.stdout.flush()
    os._exit(status)
