"""The ASGI application: sends each request its way, and runs what the ways share."""

import asyncio
import logging
import re
import resource
import threading
from contextlib import suppress
from functools import lru_cache, partial

from django.conf import settings
from django.http.request import split_domain_port, validate_host

from spotweb.core import refusals
from spotweb.core.refusals import Refusal
from spotweb.lane import changes, metadata, polls
from spotweb.lane.exchange import Exchange, Gone, Message, Receive, Send, refused
from spotweb.lane.gate import WSGI, Gate
from spotweb.lane.holds import Holds
from spotweb.lane.notes import Notes
from spotweb.lane.reader import Reader
from spotweb.lane.streams import Streams
from spotweb.lane.waiting import Look, outwait
from spotweb.wire.metadata import Answerer
from spotweb.wire.sequels import Pause, Stream

logger = logging.getLogger(__name__)

STATUS_PATH = re.compile(r"/api/v2/servers/([^/]+)/spot-status/?")
#: The part of the process's open files that held requests may take. The rest is for those that do not wait.
HELD_PART = 0.8


class Lane:
    def __init__(self, django: WSGI, answer_metadata: Answerer) -> None:
        self._django, self._answer_metadata = django, answer_metadata

    async def __call__(self, scope: Message, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            return await self._live(receive, send)
        exchange = Exchange(scope, receive, send)
        try:
            if _is_our_host(exchange.headers.get(b"host", b"")[:300]):
                if scope["method"] == "GET" and (polled := STATUS_PATH.fullmatch(scope["path"])):
                    digest, wait = exchange.token_digest(), polls.plain_wait(scope["query_string"])
                    if digest and wait:
                        return await self._polls.serve(exchange, (digest, polled[1]), wait)
                    if not digest and b"cookie" not in exchange.headers:
                        raise refusals.no_credentials()
                elif scope["path"].startswith(metadata.PREFIX) and await self._metadata.serve(exchange):
                    return None
            await self._through_django(exchange)
        except Refusal as refusal:
            await exchange.reply(*refused(refusal))
        except Gone:
            pass
        except Exception:
            logger.exception("%s %r failed", scope["method"], scope["path"])
            raise
        return None

    async def _through_django(self, exchange: Exchange) -> None:
        answer = await self._gate.ask(exchange)
        if answer is None:
            return None
        reply, sequel = answer
        if isinstance(sequel, Stream) and exchange.scope["method"] == "GET":
            return await self._streams.serve(exchange, reply, sequel)
        if isinstance(sequel, Pause):
            reply = (await outwait(self._holds, exchange, sequel, partial(self._ask_again, exchange))).reply
        return await exchange.reply(*reply)

    async def _ask_again(self, exchange: Exchange) -> Look:
        answer = await self._gate.ask(exchange)
        assert answer, "a view that pauses gives short replies"
        reply, sequel = answer
        return Look(reply, sequel if isinstance(sequel, Pause) else None)

    async def _live(self, receive: Receive, send: Send) -> None:
        await receive()
        # Pages of events are slow to render, and must not stand in the way of polls.
        quick, slow, notes = Reader("polls", prepare=True), Reader("streams"), Notes()
        holds = self._holds = Holds(quick, int(resource.getrlimit(resource.RLIMIT_NOFILE)[0] * HELD_PART))
        self._polls = polls.Polls(quick, holds, notes)
        self._metadata = metadata.Metadata(self._answer_metadata, quick, holds, notes)
        self._streams, self._gate = Streams(slow, holds), Gate(self._django, quick)

        stop, soon = threading.Event(), asyncio.get_running_loop().call_soon_threadsafe
        callbacks = (lambda subjects: soon(holds.wake, subjects)), (lambda: soon(holds.wake_all))
        threading.Thread(target=changes.follow, args=[stop, *callbacks], name="changes", daemon=True).start()
        chores = asyncio.gather(holds.check_grants(), notes.keep_writing())
        try:
            await send({"type": "lifespan.startup.complete"})
            await receive()
            await notes.write()
        finally:
            stop.set()
            chores.cancel()
            with suppress(asyncio.CancelledError):
                await chores
            for part in (quick, slow, self._gate):
                part.close()
        await send({"type": "lifespan.shutdown.complete"})


@lru_cache(maxsize=64)
def _is_our_host(host: bytes) -> bool:
    """Django refuses any other."""
    domain, _ = split_domain_port(host.decode("latin-1"))
    return bool(domain) and validate_host(domain, settings.ALLOWED_HOSTS)
