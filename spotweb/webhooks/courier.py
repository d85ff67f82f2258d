"""Carries one round of messages to one receiver, and touches no database.

- It connects only to addresses that were checked, through no proxy, and follows no redirect.
- A round is over within `START_SECONDS` plus `ANSWER_SECONDS` of finding the host, whatever the receiver does.
- Another connection is opened only after `PACE_SECONDS` with no answer. So a quick receiver gets its
  messages one by one, a distant one gets several at once, and neither gets a burst of connections.
"""

import asyncio
import ssl
import time
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from typing import Any, NamedTuple

import h11

from spotweb.webhooks import addresses
from spotweb.webhooks.models import Answered

Problem = Answered.Problem

DNS_SECONDS, CONNECT_SECONDS, ANSWER_SECONDS = 5, 4, 10
START_SECONDS, PACE_SECONDS = 2, 0.005
IN_FLIGHT = 16
#: How much of an answer is read at all, and how much of its body is kept.
WIRE_BYTES, REPLY_BYTES = 32 * 1024, 1024
OVERLOADED = (429, 502, 504)
GONE = 410
HEADERS = {"User-Agent": "spotweb", "Content-Type": "application/json"}
PROBLEMS = [
    (TimeoutError, Problem.TIMEOUT),
    (ssl.SSLError, Problem.TLS),
    (h11.RemoteProtocolError, Problem.NOT_HTTP),
    (OSError, Problem.CONNECTION),
]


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


class _Link(NamedTuple):
    reader: asyncio.StreamReader
    writer: asyncio.StreamWriter
    http: h11.Connection


def carry(url: str, messages: Iterable[Message]) -> list[Answer]:
    """The answers to the first few messages, in order. The others were not sent."""
    began, target = time.monotonic(), addresses.parse(url)
    try:
        allowed = addresses.resolve(target.host, DNS_SECONDS)
    except OSError:
        return [Answer(0, time.monotonic() - began, problem=Problem.DNS)]
    if not allowed:
        return [Answer(0, time.monotonic() - began, problem=Problem.NOT_PUBLIC)]
    return asyncio.run(_Round(target, allowed, began).run(messages))


class _Round:
    def __init__(self, target: addresses.Target, allowed: list[str], began: float) -> None:
        self.target, self.allowed, self.began, self.stopped = target, allowed, began, False
        self.tls: dict[str, Any] = (
            {"ssl": _trusted_authorities(), "server_hostname": target.host.rstrip(".")} if target.tls else {}
        )
        self.idle: list[_Link] = []

    async def run(self, messages: Iterable[Message]) -> list[Answer]:
        room, last_start = asyncio.Semaphore(IN_FLIGHT), time.monotonic() + START_SECONDS
        requests: list[asyncio.Task[Answer]] = []
        async with asyncio.TaskGroup() as group:
            for message in messages:
                await room.acquire()
                if requests and (self.stopped or time.monotonic() > last_start):
                    break
                requests.append(group.create_task(self._ask(message)))
                requests[-1].add_done_callback(lambda _: room.release())
                await asyncio.sleep(0)  # lets it take an idle connection
                if not self.idle:
                    under_way = [request for request in requests if not request.done()] or requests
                    await asyncio.wait(under_way, timeout=PACE_SECONDS, return_when=asyncio.FIRST_COMPLETED)
        for link in self.idle:
            link.writer.transport.abort()
        return [request.result() for request in requests]

    async def _ask(self, message: Message) -> Answer:
        answer = Answer(time.monotonic() - self.began)
        try:
            async with asyncio.timeout(ANSWER_SECONDS):
                if self.idle:
                    with suppress(ConnectionError, h11.RemoteProtocolError):  # the receiver may have just closed it
                        await self._exchange(self.idle.pop(), message, answer)
                if not answer.status:
                    await self._exchange(await self._connect(), message, answer)
        except (OSError, h11.RemoteProtocolError) as error:
            if not answer.status:  # once that is in, a body that breaks off changes nothing
                answer.problem = next(problem for kind, problem in PROBLEMS if isinstance(error, kind))
        answer.answered = time.monotonic() - self.began
        self.stopped |= answer.stops_round
        return answer

    async def _connect(self) -> _Link:
        *first, last = self.allowed
        for address in first:
            try:
                return await asyncio.wait_for(self._connect_to(address), CONNECT_SECONDS)
            except OSError:
                self.allowed.sort(key=address.__eq__)  # the next request tries it last
        return await self._connect_to(last)

    async def _connect_to(self, address: str) -> _Link:
        reader, writer = await asyncio.open_connection(address, self.target.port, **self.tls)
        return _Link(reader, writer, h11.Connection(h11.CLIENT))

    async def _exchange(self, link: _Link, message: Message, answer: Answer) -> None:
        headers = self.target.headers | HEADERS | {"Content-Length": str(len(message.body))} | message.headers
        request = h11.Request(method="POST", target=self.target.path, headers=list(headers.items()))
        try:
            link.writer.write(link.http.send(request) + link.http.send(h11.Data(message.body)))
            link.http.send(h11.EndOfMessage())
            await _read(link, answer)
        finally:
            if link.http.our_state is link.http.their_state is h11.DONE:
                link.http.start_next_cycle()
                self.idle.append(link)
            else:
                link.writer.transport.abort()


async def _read(link: _Link, answer: Answer) -> None:
    room = WIRE_BYTES
    while len(answer.reply) < REPLY_BYTES:
        match link.http.next_event():
            case h11.NEED_DATA:
                if room <= 0:
                    raise h11.RemoteProtocolError("the answer is too long")
                received = await link.reader.read(room)
                room -= len(received)
                link.http.receive_data(received)
            case h11.Response(status_code=status, headers=headers):
                wait = dict(headers).get(b"retry-after", b"")
                answer.status, answer.retry_after = status, int(wait[:9]) if wait.isdigit() and status >= 400 else 0
            case h11.Data(data=chunk):
                answer.reply = (answer.reply + chunk)[:REPLY_BYTES]
            case h11.InformationalResponse():
                continue
            case _:
                return


@cache
def _trusted_authorities() -> ssl.SSLContext:
    """The system's, or those in SSL_CERT_FILE. Loading them takes longer than a request."""
    return ssl.create_default_context()
