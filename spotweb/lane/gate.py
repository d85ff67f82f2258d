"""The way from the event loop to Django's few threads.

A request takes a thread only once its whole body is here, so slow or oversized uploads hold none.
"""

import asyncio
from collections.abc import Awaitable, Callable, MutableMapping
from typing import Any

import orjson
from django.conf import settings

from spotweb.core import refusals
from spotweb.core.refusals import Refusal

Message = MutableMapping[str, Any]
Receive = Callable[[], Awaitable[Message]]
Send = Callable[[Message], Awaitable[None]]
Application = Callable[[Message, Receive, Send], Awaitable[None]]

BODY_SECONDS = 30


class Gate:
    def __init__(self, inner: Application) -> None:
        self.inner = inner

    async def __call__(self, scope: Message, receive: Receive, send: Send) -> None:
        try:
            async with asyncio.timeout(BODY_SECONDS):
                body = await _whole_body(receive)
        except Refusal as refusal:
            return await refuse(refusal, send)
        except (TimeoutError, ConnectionError):
            return None

        async def replay() -> Message:
            return {"type": "http.request", "body": body}

        headers = [header for header in scope["headers"] if header[0] not in (b"content-length", b"transfer-encoding")]
        scope["headers"] = [*headers, (b"content-length", b"%d" % len(body))]
        # Taken from the settings, not from a header that a client could forge.
        scope["scheme"] = "https" if settings.HTTPS else "http"
        return await self.inner(scope, replay, send)


async def refuse(refusal: Refusal, send: Send) -> None:
    headers = [(name.lower().encode(), value.encode()) for name, value in refusal.headers.items()]
    headers.append((b"content-type", b"application/json"))
    await send({"type": "http.response.start", "status": refusal.status, "headers": headers})
    await send({"type": "http.response.body", "body": orjson.dumps(refusal.body())})


async def _whole_body(receive: Receive) -> bytes:
    body = bytearray()
    while True:
        message = await receive()
        if message["type"] == "http.disconnect":
            raise ConnectionError
        body += message.get("body", b"")
        if len(body) > settings.DATA_UPLOAD_MAX_MEMORY_SIZE:
            raise refusals.too_large()
        if not message.get("more_body"):
            return bytes(body)
