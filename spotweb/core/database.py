"""How spotweb shares its database between threads and processes.

Changes to servers, capacity and the event log take turns under one lock, on PostgreSQL as on SQLite.
So a check and the write that follows it cannot be separated, there is no lock order to get wrong, and
event ids commit in order. The price is that such changes must be short, with no network call inside.
"""

import threading
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext

from django.db import InterfaceError, OperationalError, connection, transaction

WRITER_LOCK = 0x73706F74
#: The database is away, busy or full. No row is at fault.
DATABASE_ERRORS = (OperationalError, InterfaceError)

# Threads queue here, where waiting costs neither a pooled connection nor SQLite's sleep-and-retry.
_turn = threading.Lock()
# Long changes first queue here, so that a `brief` write has at most one of them ahead of it.
_long_queue = threading.Lock()


@contextmanager
def exclusive() -> Iterator[None]:
    """A transaction that no other exclusive one overlaps. It nests, and works as a decorator."""
    release_connection()
    with _outermost(_long_queue), _outermost(_turn), transaction.atomic():
        if connection.vendor == "postgresql":
            with connection.cursor() as cursor:
                cursor.execute("SELECT pg_advisory_xact_lock(%s)", [WRITER_LOCK])
        yield


def brief() -> AbstractContextManager[object]:
    """For a small write that must not wait out a wave. On SQLite it would, asleep each time the lock came free."""
    return _outermost(_turn) if connection.vendor == "sqlite" else nullcontext()


def release_connection() -> None:
    """Call before anything that may wait, so that a hanging peer cannot use up the connection pool."""
    if connection.vendor == "postgresql" and not connection.in_atomic_block:
        connection.close()


def _outermost(lock: AbstractContextManager[object]) -> AbstractContextManager[object]:
    return nullcontext() if connection.in_atomic_block else lock
