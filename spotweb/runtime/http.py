"""Serves the ASGI application in this process."""

import asyncio
import gc
import os
import resource
import socket
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from importlib import import_module
from typing import Any

import uvloop
from django.conf import settings
from django.core.management import CommandError
from django.utils.module_loading import import_string
from granian.constants import HTTPModes, Interfaces
from granian.http import HTTP1Settings
from granian.net import SocketSpec
from granian.server.embed.asyncio import Server

MAX_CONNECTIONS = 50_000
FINISH_SECONDS = 1
HEADER_BYTES = 64 * 1024
#: For a request's headers to arrive, counted from when the connection opens or its last reply ends.
HEADER_SECONDS = 30
#: For a peer that has vanished, or reads nothing more.
SILENCE_SECONDS = 60


def claim_address(host: str, port: int) -> str:
    """Check that the address is free, and make it the base URL unless one is set. Returns the IP address."""
    try:
        family, _, _, _, address = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM)[0]
        # Granian shares a port with any other Granian, so it would not notice a second spotweb.
        socket.create_server((str(address[0]), port), family=family).close()
    except (OSError, OverflowError) as error:
        raise CommandError(f"Cannot listen on {host}:{port}: {error}. Choose another --host or --port.") from error
    if not settings.CONFIGURED_BASE_URL:
        name = "127.0.0.1" if host in ("0.0.0.0", "::") else f"[{host}]" if ":" in host else host
        settings.BASE_URL = f"http://{name}:{port}"
        settings.ALLOWED_HOSTS = [*settings.ALLOWED_HOSTS, name]
    return str(address[0])


def load(address: str, port: int) -> Callable[[threading.Event], None]:
    application = import_string("spotweb.asgi.application")
    import_module(settings.ROOT_URLCONF)
    return partial(_serve, application, address, port)


def _serve(application: Callable[..., object], address: str, port: int, stop: threading.Event) -> None:
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    with suppress(ValueError):  # each held long-poll is a socket
        resource.setrlimit(resource.RLIMIT_NOFILE, (min(most, MAX_CONNECTIONS + 1024), most))
    gc.freeze()  # otherwise each full collection walks all of Django, and stalls every request
    gc.set_threshold(10_000)  # by default, the requests in flight are enough to set off a collection
    sys.setswitchinterval(0.001)  # a poll needs the interpreter several times, and would wait 5 ms for each
    uvloop.run(listen(application, address, port, stop))


class _Server(Server):
    _shd: Any

    def _init_shared_socket(self) -> None:
        """Granian has no options for these. Connections inherit them from the listening socket."""
        self._shd = SocketSpec(self.bind_addr, self.bind_port, self.backlog).build()
        with socket.socket(fileno=os.dup(self._shd.get_fd())) as listener:
            listener.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
            if sys.platform == "linux":
                listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_KEEPIDLE, SILENCE_SECONDS // 2)
                listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_KEEPINTVL, SILENCE_SECONDS // 2)
                listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_USER_TIMEOUT, SILENCE_SECONDS * 1000)


async def listen(application: Callable[..., object], address: str, port: int, stop: threading.Event) -> None:
    server = _Server(
        application,
        address=address,
        port=port,
        interface=Interfaces.ASGI,
        http=HTTPModes.http1,  # while it waits to see which version a client speaks, no time limit applies
        http1_settings=HTTP1Settings(header_read_timeout=HEADER_SECONDS * 1000, max_buffer_size=HEADER_BYTES),
        websockets=False,
        backlog=4096,
        backpressure=MAX_CONNECTIONS,
        log_enabled=False,
    )
    serving = asyncio.create_task(server.serve())
    serving.add_done_callback(lambda _: stop.set())
    await asyncio.to_thread(stop.wait)
    server.stop()
    # Held requests would keep it open for minutes. Their clients reconnect.
    done, _ = await asyncio.wait([serving], timeout=FINISH_SECONDS)
    for task in done:
        task.result()
