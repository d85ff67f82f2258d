"""The way from the event loop to Django's few threads.

A thread never waits for a client: a request takes one only once its whole body is here, and leaves its
reply behind. No caller gets all the threads. Django runs as WSGI, which is faster than its ASGI
handler, and bounds its database connections.
"""

import asyncio
import io
import re
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from typing import Any

from a2wsgi.wsgi import build_environ
from django.conf import settings

from spotweb.lane.callers import Callers
from spotweb.lane.exchange import Exchange, Headers, Reply
from spotweb.lane.reader import Reader
from spotweb.lane.spool import Spool
from spotweb.lane.turns import Turns
from spotweb.wire import sequels
from spotweb.wire.sequels import Pause, Stream

WSGI = Callable[..., Any]

THREADS = 6
MULTIPART = re.compile(rb"multipart/form-data; ?boundary=[\w-]+")
#: A streamed reply that is known to be this small, such as a static file, is sent whole.
WHOLE_BYTES = 1024 * 1024


class Gate:
    def __init__(self, django: WSGI, reader: Reader) -> None:
        self._django, self._callers, self._turns = django, Callers(reader), Turns()
        self._threads = ThreadPoolExecutor(THREADS, "django")

    async def ask(self, exchange: Exchange) -> tuple[Reply, Pause | Stream | None] | None:
        """Django's reply, and what its view wants done next. None for a long one, which has been sent."""
        environ = _environ(exchange, await exchange.body())
        key, allowance = await self._callers.queue(exchange)
        spool = Spool(exchange)
        try:
            async with self._turns.take(key, at_once=allowance.threads, longest=allowance.waiting):
                return await asyncio.get_running_loop().run_in_executor(self._threads, self._run, environ, spool)
        finally:
            await spool.sent()

    def close(self) -> None:
        self._threads.shutdown(wait=False, cancel_futures=True)

    def _run(self, environ: Any, spool: Spool) -> tuple[Reply, Pause | Stream | None] | None:
        started: list[Any] = []
        with closing(self._django(environ, lambda *opening: started.extend(opening))) as response:
            status = int(started[0][:3])
            headers: Headers = [(name.lower().encode(), value.strip().encode("latin-1")) for name, value in started[1]]
            if response.streaming and int(response.get("Content-Length", WHOLE_BYTES + 1)) > WHOLE_BYTES:
                spool.fill(status, headers, response)
                return None
            return (status, headers, b"".join(response)), sequels.of(response)


def _environ(exchange: Exchange, body: bytes) -> Any:
    # In WSGI, a header with an underscore could pass for one that a proxy has set.
    headers = {name: value for name, value in exchange.headers.items() if b"_" not in name}
    headers.pop(b"transfer-encoding", None)
    headers[b"content-length"] = b"%d" % len(body)
    # Django raises on some parameters, such as an odd charset, before it can answer. Every body is read as UTF-8.
    if (kind := headers.get(b"content-type")) and not MULTIPART.fullmatch(kind):
        headers[b"content-type"] = kind.partition(b";")[0]
    # Taken from the settings, not from a header that a client could forge.
    scheme = "https" if settings.HTTPS else "http"
    scope: Any = {**exchange.scope, "headers": headers.items(), "scheme": scheme, "query_string": b""}
    environ = build_environ(scope, io.BytesIO(body))  # type: ignore[arg-type]
    environ["QUERY_STRING"] = exchange.scope["query_string"].decode("latin-1")  # a2wsgi raises unless it is ASCII
    return environ
