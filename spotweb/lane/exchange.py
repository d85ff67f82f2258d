"""One request and its reply, over ASGI."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping, MutableMapping
from typing import Any

import orjson
from django.conf import settings

from spotweb.accounts import tokens
from spotweb.core import refusals
from spotweb.core.refusals import Refusal

Message = MutableMapping[str, Any]
Receive = Callable[[], Awaitable[Message]]
Send = Callable[[Message], Awaitable[None]]
Headers = list[tuple[bytes, bytes]]
#: Status, headers and body.
Reply = tuple[int, Headers, bytes]

BODY_SECONDS = 30
WRITE_SECONDS = 30
ALWAYS = [(b"cache-control", b"no-store"), (b"x-content-type-options", b"nosniff")]
JSON = [(b"content-type", b"application/json"), *ALWAYS]


class Gone(Exception):
    """The client has left, or is too slow to wait for."""


class Exchange:
    __slots__ = ("_body", "_receive", "_send", "headers", "scope")

    def __init__(self, scope: Message, receive: Receive, send: Send) -> None:
        self.scope, self._receive, self._send = scope, receive, send
        self._body: bytes | None = None
        self.headers: dict[bytes, bytes] = dict(scope["headers"])
        if len(self.headers) < len(scope["headers"]):
            self.headers = _joined(scope["headers"])

    def token_digest(self) -> str | None:
        header = self.headers.get
        secret = tokens.presented(
            header(b"authorization", b"").decode("latin-1"), header(b"x-apitoken", b"").decode("latin-1")
        )
        return None if secret is None else tokens.digest(secret)

    async def body(self) -> bytes:
        if self._body is None:
            sent = b"content-length" in self.headers or b"transfer-encoding" in self.headers
            self._body = await self._read() if sent else b""
        return self._body

    async def until_gone(self) -> None:
        while (await self._receive())["type"] != "http.disconnect":
            pass

    async def reply(self, status: int, headers: Headers, body: bytes) -> None:
        """The server takes a whole reply at once, however slowly the client reads."""
        await self._send({"type": "http.response.start", "status": status, "headers": headers})
        await self._send({"type": "http.response.body", "body": body})

    async def begin(self, status: int, headers: Headers) -> None:
        await self._send({"type": "http.response.start", "status": status, "headers": headers})

    async def write(self, part: bytes, *, last: bool = False) -> None:
        try:
            async with asyncio.timeout(WRITE_SECONDS):
                await self._send({"type": "http.response.body", "body": part, "more_body": not last})
        except OSError as error:
            raise Gone from error

    async def _read(self) -> bytes:
        body = bytearray()
        try:
            async with asyncio.timeout(BODY_SECONDS):
                while (message := await self._receive())["type"] != "http.disconnect":
                    body += message.get("body", b"")
                    if len(body) > settings.DATA_UPLOAD_MAX_MEMORY_SIZE:
                        raise refusals.too_large()
                    if not message.get("more_body"):
                        return bytes(body)
        except TimeoutError:
            raise TooSlow("too_slow", f"The body did not arrive within {BODY_SECONDS} seconds.") from None
        raise Gone


class TooSlow(Refusal):
    status = 408
    headers = {"Connection": "close"}


def refused(refusal: Refusal) -> Reply:
    return refusal.status, JSON + encoded(refusal.headers), orjson.dumps(refusal.body())


def encoded(headers: Mapping[str, str]) -> Headers:
    return [(name.lower().encode(), value.encode("latin-1")) for name, value in headers.items()]


def _joined(headers: Headers) -> dict[bytes, bytes]:
    values: dict[bytes, list[bytes]] = {}
    for name, value in headers:
        values.setdefault(name, []).append(value)
    return {name: (b"; " if name == b"cookie" else b",").join(parts) for name, parts in values.items()}
