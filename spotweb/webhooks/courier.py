"""Carries one round of messages to one receiver, and touches no database.

- It connects only to addresses that were checked, through no proxy, and follows no redirect.
- A round is over within `START_SECONDS` plus `ANSWER_SECONDS` of finding the host, whatever the receiver does.
- The next request starts when the last is answered, or after `PACE_SECONDS`. So a quick receiver gets
  them one by one, and a distant one gets several at once.
"""

import asyncio
import ssl
import time
from base64 import b64encode
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import httpx

from spotweb.webhooks import addresses
from spotweb.webhooks.models import Answered

Problem = Answered.Problem

DNS_SECONDS, CONNECT_SECONDS, ANSWER_SECONDS = 5, 4, 10
START_SECONDS, PACE_SECONDS = 1, 0.01
IN_FLIGHT = 16
REPLY_BYTES = 1024
OVERLOADED = (429, 502, 504)
GONE = 410


class Message(NamedTuple):
    headers: dict[str, str]
    body: bytes


@dataclass
class Answer:
    #: In seconds from the start of the round.
    asked: float
    answered: float = 0
    status: int | None = None
    problem: str = ""
    reply: bytes = b""
    retry_after: int = 0

    @property
    def stops_round(self) -> bool:
        """The trouble is with the receiver and not with this message, so there is no use in sending more."""
        return self.status in (None, GONE, *OVERLOADED) or bool(self.retry_after)


def carry(url: str, messages: Iterable[Message]) -> list[Answer]:
    """The answers to the first few messages, in order. The others were not sent."""
    began, target = time.monotonic(), httpx.URL(url)
    try:
        allowed = addresses.resolve(target.raw_host.decode(), DNS_SECONDS)
    except OSError:
        return [Answer(0, time.monotonic() - began, problem=Problem.DNS)]
    if not allowed:
        return [Answer(0, time.monotonic() - began, problem=Problem.NOT_PUBLIC)]
    return asyncio.run(_Round(target, allowed, began).run(messages))


class _Round:
    def __init__(self, url: httpx.URL, allowed: list[str], began: float) -> None:
        self.url, self.allowed, self.began, self.stopped = url, allowed, began, False
        # A bare transport, since a client would add redirects, cookies and the environment's proxies.
        self.transport = httpx.AsyncHTTPTransport(verify=_trusted_authorities())
        self.headers = {"Host": url.netloc.decode(), "User-Agent": "spotweb", "Content-Type": "application/json"}
        if url.userinfo:
            self.headers["Authorization"] = f"Basic {b64encode(f'{url.username}:{url.password}'.encode()).decode()}"

    async def run(self, messages: Iterable[Message]) -> list[Answer]:
        room = asyncio.Semaphore(IN_FLIGHT)
        requests: list[asyncio.Task[Answer]] = []
        async with self.transport, asyncio.TaskGroup() as group:
            last_start = time.monotonic() + START_SECONDS
            for message in messages:
                await room.acquire()
                if requests and (self.stopped or time.monotonic() > last_start):
                    break
                requests.append(group.create_task(self._ask(message)))
                requests[-1].add_done_callback(lambda _: room.release())
                await asyncio.wait(requests[-1:], timeout=PACE_SECONDS)
        return [request.result() for request in requests]

    async def _ask(self, message: Message) -> Answer:
        answer = Answer(time.monotonic() - self.began)
        try:
            async with asyncio.timeout(ANSWER_SECONDS):
                await _read(await self._post(message), answer)
        except (httpx.TransportError, OSError) as error:
            # Once the status is in, a body that breaks off changes nothing.
            answer.problem = "" if answer.status else _problem(error)
        answer.answered = time.monotonic() - self.began
        self.stopped |= answer.stops_round
        return answer

    async def _post(self, message: Message) -> httpx.Response:
        *first, last = self.allowed
        for address in first:
            try:
                return await self._post_to(address, message)
            except (httpx.ConnectError, httpx.ConnectTimeout):
                self.allowed.sort(key=address.__eq__)  # the next request tries it last
        return await self._post_to(last, message)

    async def _post_to(self, address: str, message: Message) -> httpx.Response:
        request = httpx.Request(
            "POST",
            self.url.copy_with(host=address),
            headers=self.headers | message.headers,
            content=message.body,
            extensions={"sni_hostname": self.url.raw_host.decode(), "timeout": {"connect": CONNECT_SECONDS}},
        )
        return await self.transport.handle_async_request(request)


async def _read(response: httpx.Response, answer: Answer) -> None:
    answer.status = response.status_code
    wait = response.headers.get("Retry-After", "")
    answer.retry_after = int(wait[:9]) if wait.isdecimal() and not response.is_success else 0
    try:
        async for chunk in response.aiter_raw():  # raw, so nothing is ever decompressed
            answer.reply = (answer.reply + chunk)[:REPLY_BYTES]
            if len(answer.reply) == REPLY_BYTES:
                break
    finally:
        await response.aclose()


def _problem(error: BaseException) -> str:
    if isinstance(error, TimeoutError | httpx.TimeoutException):
        return Problem.TIMEOUT
    if isinstance(error, httpx.ProtocolError):
        return Problem.NOT_HTTP
    if isinstance(error, ssl.SSLError):
        return Problem.TLS
    return _problem(error.__context__) if error.__context__ else Problem.CONNECTION


@cache
def _trusted_authorities() -> ssl.SSLContext:
    """The system's, or those in SSL_CERT_FILE. Loading them takes longer than a request."""
    return ssl.create_default_context()
