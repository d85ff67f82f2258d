"""How long groups and returning servers wait before they try again.

A try that finds no room harms nobody, so those stay frequent. A server that boots only to be lost again
costs its owner money and a notice, so those are spaced much further apart.
"""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import datetime, timedelta

from spotweb.core import timebase
from spotweb.core.database import DATABASE_ERRORS

logger = logging.getLogger(__name__)

#: A server lost sooner than this after its start was lost young.
YOUNG = timedelta(minutes=10)
FREE_STRIKES = 2
FIRST_PAUSE, LONGEST_PAUSE = timedelta(seconds=10), timedelta(minutes=10)
FIRST_RETRY, LONGEST_RETRY = timedelta(seconds=1), timedelta(seconds=30)


def next_try(waiting_since: datetime, now: datetime) -> datetime:
    """After a refusal. Each wait is as long as all those before it: 1, 1, 2, 4, 8, 16, then 30 s."""
    return now + min(max(now - waiting_since, FIRST_RETRY), LONGEST_RETRY)


def pause(strikes: int) -> timedelta:
    """After this many young losses in a row."""
    if strikes <= FREE_STRIKES:
        return timedelta()
    return min(FIRST_PAUSE * (1 << min(strikes - FREE_STRIKES - 1, 16)), LONGEST_PAUSE)


@contextmanager
def on_error(subject: str, postpone: Callable[[datetime], object]) -> Iterator[None]:
    """Work that raises is logged and put off, so that it cannot hold up the rest."""
    try:
        yield
    except DATABASE_ERRORS:
        raise  # the database is at fault, not the subject
    except Exception:
        logger.exception("cannot look after %s", subject)
        postpone(timebase.now() + LONGEST_RETRY)
