"""Wakes sleepers in any process when a transaction commits.

A ring is only a hint to look at the database sooner: listeners also look on a timer, and after
they connect. PostgreSQL carries rings by NOTIFY. SQLite lives on one machine, so named pipes do.
"""

import errno
import os
import secrets
import select
from abc import ABC, abstractmethod
from contextlib import suppress
from enum import StrEnum
from functools import partial
from pathlib import Path

import psycopg
from django.db import connection, transaction

CHANNEL = "spotweb"


class Topic(StrEnum):
    CHANGES = "c"
    JOBS = "j"


def ring(topic: Topic) -> None:
    if connection.vendor == "postgresql":
        with connection.cursor() as cursor:
            cursor.execute("SELECT pg_notify(%s, %s)", [CHANNEL, topic.value])
    else:
        transaction.on_commit(partial(_ring_pipes, topic), robust=True)


def listen() -> Listener:
    return _NotifyListener() if connection.vendor == "postgresql" else _PipeListener()


class Listener(ABC):
    """After any error, close it and listen again."""

    @abstractmethod
    def fileno(self) -> int: ...

    @abstractmethod
    def heard(self) -> set[Topic]:
        """What has rung since the last call. Does not block."""

    @abstractmethod
    def close(self) -> None: ...

    def wait(self, seconds: float) -> set[Topic]:
        poller = select.poll()
        poller.register(self, select.POLLIN)
        return self.heard() if poller.poll(max(0, seconds) * 1000) else set()


class _NotifyListener(Listener):
    def __init__(self) -> None:
        self._connection = psycopg.connect(**connection.get_connection_params(), autocommit=True)
        self._connection.execute(f"LISTEN {CHANNEL}")

    def fileno(self) -> int:
        return self._connection.fileno()

    def heard(self) -> set[Topic]:
        return {Topic(notice.payload) for notice in self._connection.notifies(timeout=0)}

    def close(self) -> None:
        self._connection.close()


class _PipeListener(Listener):
    def __init__(self) -> None:
        _pipes().mkdir(mode=0o700, exist_ok=True)
        draft = _pipes() / secrets.token_hex(8)
        os.mkfifo(draft)
        self._descriptor = os.open(draft, os.O_RDWR | os.O_NONBLOCK)
        # Only now may ringers see it: they remove any pipe that has no reader.
        self._path = draft.rename(draft.with_suffix(".pipe"))

    def fileno(self) -> int:
        return self._descriptor

    def heard(self) -> set[Topic]:
        with suppress(BlockingIOError):
            return set(map(Topic, set(os.read(self._descriptor, 65536).decode())))
        return set()

    def close(self) -> None:
        self._path.unlink(missing_ok=True)
        os.close(self._descriptor)


def _pipes() -> Path:
    return Path(f"{connection.settings_dict['NAME']}-bell")


def _ring_pipes(topic: Topic) -> None:
    for path in _pipes().glob("*.pipe"):
        try:
            with os.fdopen(os.open(path, os.O_WRONLY | os.O_NONBLOCK), "wb", buffering=0) as pipe:
                pipe.write(topic.encode())
        except OSError as error:
            if error.errno == errno.ENXIO:
                path.unlink(missing_ok=True)
