import socket
import threading
from contextlib import suppress

import httpx
import pytest
from django.db import OperationalError
from django.http import HttpResponse, StreamingHttpResponse

from spotweb import asgi
from spotweb.lane import callers, exchange, gate, holds, reader
from spotweb.runtime import http
from spotweb.servers import status
from spotweb.wire.feeds import Feed, Page
from tests.harness.services import until
from tests.harness.world import Api
from tests.lane.conftest import sign


def with_view(view):
    """Django, with `view` at /extra."""

    def application(environ, start_response):
        if environ["PATH_INFO"] != "/extra":
            return asgi.django(environ, start_response)
        response = view(environ)
        start_response(f"{response.status_code} OK", list(response.items()))
        return response

    return application


def connect(lane, request=b""):
    client = socket.create_connection(("127.0.0.1", lane.port), timeout=10)
    client.sendall(request)
    return client


def rest(client):
    """All that arrives until the server closes the connection."""
    received = b""
    with client, suppress(ConnectionResetError):
        while part := client.recv(1 << 20):
            received += part
    return received


def test_held_requests_are_limited_and_polls_never_are(world, lane, monkeypatch):
    monkeypatch.setattr(holds, "PER_GUEST", 2)
    monkeypatch.setattr(holds, "STREAMS_PER_PROJECT", 2)
    server, other = world.create("web"), world.api("owner", "other")
    guest, waiting = world.guest_api(server), "servers/web/spot-status?wait=300"
    replies = [lane.hold(waiting, guest), lane.hold(waiting, guest), lane.hold(waiting, world.owner)]
    refused = lane.get(waiting, guest)
    assert (refused.status_code, refused.json()["code"], refused.headers["Retry-After"]) == (429, "too_many_held", "1")
    assert lane.get("servers/web/spot-status", guest).status_code == 200
    assert [lane.listen(caller).status for caller in [world.owner] * 3 + [other]] == [200, 200, 429, 200]

    lane.listeners[0].close(abruptly=True)
    until(lambda: lane.held() == 5)
    assert lane.listen(world.owner).status == 200
    world.reclaim(server)
    assert [reply.result().status_code for reply in replies] == [200] * 3


def test_a_project_never_takes_the_last_room_and_abandoned_requests_give_theirs_back(world, lane):
    other = world.api("owner", "other")
    world.create("web"), world.create("web", api=other)
    assert lane.get("/livez").status_code == 200
    lane.app._holds._free = 8
    request = "GET /api/v2/servers/web/spot-status?wait=300 HTTP/1.1\r\nHost: localhost\r\nX-APITOKEN: {}\r\n\r\n"
    flood = [connect(lane, request.format(world.owner.token).encode()) for _ in range(6)]
    until(lambda: lane.held() == 6)
    assert lane.get("servers/web/spot-status?wait=300", world.owner).status_code == 429
    assert lane.get("servers/web/spot-status?wait=0.01", other).status_code == 200
    for client in flood:
        client.close()
    until(lambda: lane.held() == 0)
    assert (lane.app._holds._free, lane.app._holds._counts) == (8, {})


@pytest.mark.parametrize("flooder", ["project", "session", "strangers"])
def test_a_flood_of_writes_waits_in_its_own_queue(world, serve, monkeypatch, flooder):
    monkeypatch.setattr(callers, "WRITES", callers.WRITES._replace(waiting=8))
    over, other = threading.Event(), world.api("owner", "other")
    world.create("web", api=other)
    lane = serve(with_view(lambda environ: HttpResponse(status=200 if over.wait(20) else 504)))
    everyone = {
        "project": [sign(world.owner), sign(world.api("member"))],
        "session": [sign(world.browser()), sign(world.browser())],
        "strangers": [{}, sign(Api(world, "spw_made_up")), {"Cookie": "sessionid=madeup"}],
    }[flooder]
    try:
        flood = [lane.background.submit(lane.client.post, "/extra", headers=each) for each in (everyone * 6)[:12]]
        until(lambda: sum(reply.done() for reply in flood) == 2)
        assert lane.client.post("/api/v2/servers/web/promote", headers=sign(other)).status_code == 200
        assert lane.get("plans", world.owner).status_code == 200
    finally:
        over.set()
    assert sorted(reply.result().status_code for reply in flood) == [200] * 10 + [429] * 2


def test_guests_that_release_together_are_not_refused(world, lane, monkeypatch):
    monkeypatch.setattr(callers, "WRITES", callers.Allowance(threads=1, waiting=0))
    ids = [world.create(settle=False) for _ in range(6)]
    world.settle()
    world.reclaim(*ids)
    requests = [(f"/api/v2/servers/{server}/release", sign(world.guest_api(server))) for server in ids]
    replies = lane.background.map(lambda request: lane.client.post(request[0], headers=request[1]), requests)
    assert [reply.status_code for reply in replies] == [202] * 6


def test_slow_clients_hold_no_thread_and_are_cut_off(world, serve, monkeypatch):
    monkeypatch.setattr(http, "HEADER_SECONDS", 1)
    monkeypatch.setattr(exchange, "BODY_SECONDS", 1)
    lane = serve()
    upload = b"POST /api/v2/servers HTTP/1.1\r\nHost: localhost\r\nContent-Length: 100\r\n\r\n{"
    silent = [connect(lane), connect(lane, b"GET / HTTP/1.1\r\nHost: local")]
    uploads = [connect(lane, upload) for _ in range(gate.THREADS + 1)]
    assert lane.client.post("/api/v2/servers").status_code == 401
    assert [rest(client) for client in silent] == [b"", b""]
    assert {rest(client)[:12] for client in uploads} == {b"HTTP/1.1 408"}


def test_oversized_requests_are_refused(world, lane):
    too_large = lane.client.post("/api/v2/servers", content=iter([b" " * 2**20, b"{}"]))
    assert (too_large.status_code, too_large.headers["Connection"]) == (413, "close")
    assert rest(connect(lane, b"GET / HTTP/1.1\r\nX: " + b"x" * 2 * http.HEADER_BYTES)).startswith(b"HTTP/1.1 431")


def test_django_gets_the_request_as_it_was_sent_but_for_headers_in_disguise(world, serve):
    names = ("QUERY_STRING", "HTTP_X_FORWARDED_FOR", "CONTENT_LENGTH")
    lane = serve(with_view(lambda it: HttpResponse(repr([*map(it.get, names), it["wsgi.input"].read()]))))
    request = (
        b"POST /extra?q=\xc3\xa8 HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\nTransfer-Encoding: chunked\r\n"
        b"X-Forwarded-For: a\r\nX-Forwarded-For: b\r\nX_Forwarded_For: c\r\n\r\n2\r\nhi\r\n0\r\n\r\n"
    )
    assert rest(connect(lane, request)).endswith(repr(["q=\xc3\xa8", "a,b", "2", b"hi"]).encode())


def test_long_replies_arrive_whole_and_unread_ones_hold_no_thread(world, serve, monkeypatch):
    rows, made = [b"%08d\n" % number * 1000 for number in range(1500)], []

    def export():
        try:
            yield from rows
        finally:
            made.append(True)

    lane = serve(with_view(lambda environ: StreamingHttpResponse(export())))
    assert lane.get("/extra").content == b"".join(rows)
    unread = [connect(lane, b"GET /extra HTTP/1.1\r\nHost: localhost\r\n\r\n") for _ in range(gate.THREADS)]
    until(lambda: len(made) == 1 + gate.THREADS)
    for client in unread:
        client.close()


def test_a_long_reply_that_breaks_off_does_not_look_complete(world, serve):
    def export():
        yield b"a row\n" * 20_000
        raise OperationalError

    lane = serve(with_view(lambda environ: StreamingHttpResponse(export())))
    # The connection is cut. If the headers have not left yet, the server sends a 500 instead.
    with pytest.raises(httpx.HTTPError, match=r"without sending complete message body|500 Internal Server Error"):
        lane.get("/extra").raise_for_status()


def test_a_stream_that_is_not_read_is_dropped(world, lane, monkeypatch):
    monkeypatch.setattr(exchange, "WRITE_SECONDS", 0.1)
    monkeypatch.setattr(Feed, "page", lambda feed, after: Page(b":" * 500_000 + b"\n\n", after, True, world.now))
    stream = lane.listen(world.owner)
    assert stream.status == 200
    until(lambda: lane.held() == 0)


def test_a_database_that_hangs_gives_503_and_held_requests_ride_it_out(world, lane, monkeypatch):
    server, back, read = world.create("web"), threading.Event(), status.read
    reply = lane.hold("servers/web/spot-status?wait=300", world.owner)
    with monkeypatch.context() as hanging:
        hanging.setattr(reader, "ANSWER_SECONDS", 0.05)
        hanging.setattr(status, "read", lambda keys: back.wait(20) and read(keys))
        world.reclaim(server)
        refused = lane.get("servers/web/spot-status", world.owner)
        assert lane.get("/livez").status_code == 200
    back.set()
    assert (refused.status_code, refused.json()["code"], refused.headers["Retry-After"]) == (503, "unavailable", "1")
    assert reply.result().json()["status"] == "terminating"


@pytest.mark.parametrize("kind", ["text/plain; a*=bad'x'%41", "text/plain; charset=hex"])
def test_an_odd_content_type_is_no_error(world, lane, kind):
    url = f"http://127.0.0.1:{lane.port}/accounts/login/?next=/"

    assert httpx.get(url, headers={"Content-Type": kind}, trust_env=False).status_code == 200
