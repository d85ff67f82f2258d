"""Calls to libvirt that cannot hang a job.

Keepalive ends every call to a host that has gone silent. It does not cover opening the connection, nor a healthy
daemon that is waiting on one stuck QEMU, so those calls run on threads that a job can walk away from.
"""

import threading
import time
from collections.abc import Callable, Hashable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from functools import cache
from typing import Any

import libvirt

from spotweb.drivers.base import Unreachable

KEEPALIVE_PROBES = 2
GIVE_UP_SECONDS = 60

_lock = threading.Lock()
_in_flight: dict[Hashable, tuple[Future[Any], float]] = {}


def connect(uri: str, timeout: int) -> libvirt.virConnect:
    """A connection that closes with its last reference."""

    def open_with_keepalive() -> libvirt.virConnect:
        connection = libvirt.open(uri)
        connection.setKeepAlive(timeout // (KEEPALIVE_PROBES + 1), KEEPALIVE_PROBES)
        return connection

    with _lock:
        _start_event_loop()
    try:
        return in_background(uri, open_with_keepalive).result(timeout)
    except TimeoutError:
        raise Unreachable(f"libvirt did not answer within {timeout} s") from None
    except libvirt.libvirtError as error:
        raise Unreachable(str(error)) from error


def in_background(key: Hashable, call: Callable[[], Any]) -> Future[Any]:
    """Start `call`, or join the one still in flight under `key`, so that retries do not pile up threads."""
    future: Future[Any] = Future()

    def run() -> None:
        try:
            try:
                result = call()
            finally:
                with _lock:
                    _in_flight.pop(key, None)
        except Exception as error:
            future.set_exception(error)
        else:
            future.set_result(result)

    with _lock:
        if is_in_flight(key):
            return _in_flight[key][0]
        _in_flight[key] = future, time.monotonic()
    # Not an executor: its threads are joined at exit, which a hung call would block.
    threading.Thread(target=run, name="libvirt-call", daemon=True).start()
    return future


def is_in_flight(key: Hashable) -> bool:
    call = _in_flight.get(key)
    return call is not None and time.monotonic() - call[1] < GIVE_UP_SECONDS


@contextmanager
def ignoring(*codes: int) -> Iterator[None]:
    """Leave the block quietly on one of these libvirt errors."""
    try:
        yield
    except libvirt.libvirtError as error:
        if error.get_error_code() not in codes:
            raise


@cache
def _start_event_loop() -> None:
    def run() -> None:
        while True:
            libvirt.virEventRunDefaultImpl()

    # libvirt would also print each error that it raises, the expected ones included.
    libvirt.registerErrorHandler(lambda context, error: None, None)
    libvirt.virEventRegisterDefaultImpl()
    threading.Thread(target=run, name="libvirt-events", daemon=True).start()
