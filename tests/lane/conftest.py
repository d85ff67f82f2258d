import asyncio
import threading
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest
import uvloop

from spotweb import asgi
from spotweb.lane import changes, holds, notes
from spotweb.lane.app import Lane
from spotweb.runtime import http
from tests.harness.services import free_port, is_listening, until
from tests.harness.streams import Listener


class Served:
    """The real HTTP server and lane, on a thread of this process, over the `world`'s database."""

    def __init__(self, django=asgi.django):
        self.app, self.port, self.stopping = Lane(django, asgi.metadata.answer), free_port(), threading.Event()
        self.thread = threading.Thread(target=uvloop.run, args=[self._serve()])
        self.client = httpx.Client(base_url=f"http://127.0.0.1:{self.port}", verify=False, trust_env=False, timeout=20)
        self.background, self.listeners = ThreadPoolExecutor(20), []

    async def _serve(self):
        self.loop = asyncio.get_running_loop()
        await http.listen(self.app, "127.0.0.1", self.port, self.stopping)

    def start(self):
        self.thread.start()
        until(lambda: is_listening(self.port))
        return self

    def get(self, path, caller=None, **headers):
        return self.client.get(path if path.startswith("/") else f"/api/v2/{path}", headers=sign(caller) | headers)

    def hold(self, path, caller=None, **headers):
        """The future reply to a request that the lane is now holding."""
        before, reply = self.held(), self.background.submit(self.get, path, caller, **headers)
        until(lambda: self.held() > before or reply.done())
        assert not reply.done(), reply.result().text
        return reply

    def held(self):
        return sum(map(len, list(self.app._holds._by_subject.values()))) if hasattr(self.app, "_holds") else 0

    def listen(self, caller, query="", **headers):
        self.listeners.append(Listener(self.port, sign(caller) | headers, query))
        return self.listeners[-1]

    def close(self):
        for listener in self.listeners:
            listener.close()
        self.stopping.set()
        self.thread.join()
        self.client.close()
        self.background.shutdown(wait=False)


def sign(caller):
    """The headers of a `world.api()`, a `world.browser()`, or nobody."""
    if caller is None:
        return {}
    if hasattr(caller, "token"):
        return {"Authorization": f"Bearer {caller.token}"}
    return {"Cookie": f"sessionid={caller.cookies['sessionid'].value}"}


@pytest.fixture
def serve(transactional_db, monkeypatch):
    """Starts a lane, after the test has changed what it wants to."""
    monkeypatch.setattr(holds, "CHECK_SECONDS", 0.02)
    monkeypatch.setattr(notes, "WRITE_SECONDS", 0.02)
    monkeypatch.setattr(changes, "LOOK_SECONDS", 3)  # so that waiting for the timer, and not the bell, shows
    started = []

    def serve(*arguments):
        started.append(Served(*arguments).start())
        return started[-1]

    yield serve
    for served in started:
        served.close()


@pytest.fixture
def lane(serve, world):
    return serve()
