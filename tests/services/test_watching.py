"""Polls, long-polls and streams against real processes and a real PostgreSQL."""

import http.client
import json
import random
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import datetime, timedelta
from types import SimpleNamespace

import psutil
import psycopg
import pytest

from bench.seed import inside
from tests.harness.services import Postgres, free_port, until
from tests.harness.site import Site
from tests.harness.streams import Listener

NOTICE_SECONDS = 5
GUEST_TOKENS = """
from spotweb.accounts import tokens
from spotweb.servers.models import Server
for server in Server.objects.order_by("id"):
    print(server.id, tokens.guest_secret("guest", server.id))
"""


@pytest.fixture(scope="module")
def cloud(tmp_path_factory):
    """`up` and a second web process, on a PostgreSQL that allows 30 connections. Each test takes its own servers."""
    with (
        Postgres(max_connections=30) as postgres,
        Site(tmp_path_factory.mktemp("watching"), DATABASE_URL=(url := postgres.new_database())) as site,
    ):
        sizes = {"servers": 260, "events": 0, "history": False, "notice_seconds": NOTICE_SECONDS}
        tokens = json.loads(inside(site, "bench.seed_data", json.dumps(sizes)))
        guests = dict(map(str.split, site.run("shell", "--no-imports", "-c", GUEST_TOKENS).stdout.splitlines()))
        ports, unused = [site.port, free_port()], iter(guests)
        up = site.serve("up")
        site.serve("web", port=ports[1])
        yield SimpleNamespace(
            site=site, postgres=postgres, url=url, up=up, ports=ports, guests=guests,
            take=lambda count: [next(unused) for _ in range(count)],
            owner=site.api(tokens["owner"]), operator=site.api(tokens["operator"]),
            signed={"Authorization": f"Bearer {tokens['owner']}"}, token=tokens["owner"],
        )  # fmt: skip


def poll(cloud, server, query="", connection=None):
    """Sends a guest's request. The result reads its reply."""
    connection = connection or http.client.HTTPConnection("127.0.0.1", cloud.site.port, timeout=60)
    headers = {"Authorization": f"Bearer {cloud.guests[server]}"}
    connection.request("GET", f"/api/v2/servers/{server}/spot-status?{query}", headers=headers)

    def read():
        reply = connection.getresponse()
        return reply.status, json.load(reply)

    return read


def reclaim(cloud, ids):
    cloud.operator.post("reclaims", json={"servers": ids, "reason": "a test"}).raise_for_status()


def logged(cloud, after):
    events, url = [], f"events?after={after}&limit=1000"
    while url:
        page = cloud.owner.get(url).json()
        events, url = events + page["results"], page["next"]
    return events


def start_of(stream):
    while stream.last_id is None:
        stream.message()
    return stream.last_id


def moment(status, name):
    return datetime.fromisoformat(status[name])


def test_200_guests_that_poll_each_second_all_get_their_whole_notice(cloud):
    ids, polling, done = cloud.take(200), set(), threading.Event()

    def guest(server):
        seen = []
        with closing(http.client.HTTPConnection("127.0.0.1", cloud.site.port, timeout=30)) as connection:
            while not (done.is_set() or (seen and seen[-1]["status"] == "terminated")):
                code, status = poll(cloud, server, connection=connection)()
                assert code == 200, status
                seen.append(status)
                polling.add(server)
                time.sleep(1)
        return seen

    with ThreadPoolExecutor(len(ids)) as threads:
        try:
            histories = threads.map(guest, ids, timeout=60)
            until(lambda: len(polling) == len(ids))
            reclaim(cloud, ids)
            histories = list(histories)
        finally:
            done.set()

    first_readings = {}
    for seen in histories:
        first, last = next(status for status in seen if status["status"] != "ok"), seen[-1]
        deadline = moment(first, "terminate_at")
        assert deadline - moment(first, "notified_at") == timedelta(seconds=NOTICE_SECONDS)
        assert (first["status"], first["shutdown_sent_at"]) == ("terminating", None)
        assert deadline - moment(first, "now") > timedelta(seconds=NOTICE_SECONDS - 3)  # one poll, and a loaded machine
        assert moment(last, "shutdown_sent_at") >= moment(last, "terminate_at") == deadline
        first_readings[first["id"]] = moment(first, "now")
    with psycopg.connect(cloud.url) as database:
        proof = database.execute("SELECT server_id, seen_at FROM servers_run WHERE server_id = ANY(%s)", [ids])
        assert dict(proof.fetchall()) == first_readings


def test_300_streams_take_no_connections_and_can_be_dropped_abruptly(cloud):
    ids, up = cloud.take(10), psutil.Process(cloud.up.pid)
    threads, files = up.num_threads(), up.num_fds()
    with ThreadPoolExecutor(30) as openers:
        streams = list(openers.map(lambda _: Listener(cloud.site.port, cloud.signed, "type=spot.notice"), range(300)))
    assert Counter(stream.status for stream in streams) == {200: 300}
    assert up.num_threads() < threads + 20
    reclaim(cloud, ids)
    for stream in streams:
        assert [event["server"] for event in stream.events(len(ids))] == ids
        stream.close(abruptly=True)

    for server in ids:
        _, status = poll(cloud, server, "wait=30&while=terminating")()
        assert 0 <= (moment(status, "shutdown_sent_at") - moment(status, "terminate_at")).total_seconds() < 2
    until(lambda: up.num_fds() < files + 30, what="the sockets to close")
    busy = "SELECT 1 FROM pg_stat_activity WHERE state <> 'idle' AND datname <> current_database()"
    with psycopg.connect(cloud.postgres.url(), autocommit=True) as database:
        until(lambda: not database.execute(busy).fetchall(), what="idle connections")
    assert "too many clients" not in (cloud.postgres.folder / "log").read_text()
    assert "Traceback" not in cloud.site.log()


def test_a_stream_loses_and_repeats_nothing_under_concurrent_writers(cloud):
    chance, edits, ids = random.Random(17), 25, cloud.take(6)
    stream = Listener(cloud.ports[0], cloud.signed, "type=server.updated")
    start, read, reconnections = start_of(stream), [], 0

    def write(number, server):
        api = cloud.site.api(cloud.token, cloud.ports[number % 2])
        for edit in range(edits):
            api.patch(f"servers/{server}", json={"notes": f"edit {edit}"}).raise_for_status()

    with ThreadPoolExecutor(len(ids)) as threads:
        writers = threads.map(write, range(len(ids)), ids)
        while missing := edits * len(ids) - len(read):
            read += stream.events(min(missing, chance.randint(1, 8)))
            stream.close(abruptly=chance.random() < 0.5)
            resume = cloud.signed | {"Last-Event-ID": stream.last_id}
            stream, reconnections = (
                Listener(chance.choice(cloud.ports), resume, "type=server.updated"),
                reconnections + 1,
            )
        list(writers)
    stream.close()
    assert reconnections > 15
    assert read == [event for event in logged(cloud, start) if event["type"] == "server.updated"]


def test_held_requests_and_streams_outlive_a_restart_of_the_database(cloud):
    [server] = cloud.take(1)
    stream, held = Listener(cloud.ports[1], cloud.signed, f"server={server}"), poll(cloud, server, "wait=60")
    start = start_of(stream)
    assert poll(cloud, server, "wait=0.2")()[0] == 200  # by now the one before it is held

    cloud.postgres.stop()
    code, refusal = poll(cloud, server)()
    assert (code, refusal["code"]) == (503, "unavailable")
    cloud.postgres.start()
    code, status = poll(cloud, server)()
    assert (code, status["status"]) == (200, "ok")

    until(lambda: cloud.owner.post(f"servers/{server}/drill").status_code == 202)
    code, status = held()
    assert (code, status["status"]) == (200, "terminating")
    with closing(stream):
        assert stream.event() == next(event for event in logged(cloud, start) if event["server"] == server)
