"""Requests that collide, through two separate processes, on each database."""

import random
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from types import SimpleNamespace

import pytest

from tests.harness.services import Postgres, free_port, until
from tests.harness.site import Site

INVENTORY = """
pools = [{ name = "main", notice_seconds = 600 }, { name = "tight", notice_seconds = 1, grace_seconds = 1 }]
hosts = [
  { name = "roomy", pool = "main", driver = "simulated", vcpus = 100, memory_mib = 102400 },
  { name = "tight-1", pool = "tight", driver = "simulated", vcpus = 8, memory_mib = 8192 },
  { name = "tight-2", pool = "tight", driver = "simulated", vcpus = 8, memory_mib = 8192 },
]
plans = [
  { name = "small", vcpus = 1, memory_mib = 1024, hourly_price = 1, spot_hourly_price = 0.3 },
  { name = "large", vcpus = 2, memory_mib = 2048, hourly_price = 2, spot_hourly_price = 0.6 },
]
images = [{ name = "debian" }]
projects = [{ name = "acme", standard_quota = 100 }, { name = "launch" }]
"""
SPOT = {"plan": "small", "image": "debian", "availability": {"class": "spot"}}


@pytest.fixture(scope="module", params=["sqlite", "postgres"])
def pair(request, tmp_path_factory):
    """`owner` and `operator` each hold a client for each of the two processes."""
    with ExitStack() as stack:
        settings = {"DATABASE_URL": stack.enter_context(Postgres()).new_database()} if request.param != "sqlite" else {}
        site = stack.enter_context(Site(tmp_path_factory.mktemp("races"), **settings))
        site.run("migrate")
        site.apply(INVENTORY)
        ports = [site.port, free_port()]
        tokens = {"owner": site.token(), "operator": site.token("operator@example.com", staff="operator")}
        for port in ports:
            site.serve("up", port=port)
        yield SimpleNamespace(**{who: [site.api(token, port) for port in ports] for who, token in tokens.items()})
        assert "Traceback" not in site.log()


def together(*calls):
    gate = threading.Barrier(len(calls))

    def run(call):
        api, path, body, *headers = call
        gate.wait()
        return api.post(path, json=body, headers=dict(headers))

    with ThreadPoolExecutor(len(calls)) as pool:
        return list(pool.map(run, calls))


def test_promote_against_reclaim_has_exactly_one_winner(pair):
    for round_number in range(40):
        server = pair.owner[0].post("/servers", json=SPOT).json()["id"]
        calls = [
            (pair.owner[round_number % 2], f"/servers/{server}/promote", None),
            (pair.operator[1 - round_number % 2], "/reclaims", {"servers": [server], "reason": "race"}),
        ]

        promotion, reclaim = together(*calls)

        status = pair.owner[0].get(f"/servers/{server}/spot-status").json()["status"]
        outcome = (status, promotion.status_code, reclaim.status_code, len(reclaim.json()["victims"]))
        assert outcome in (("promoted", 200, 201, 0), ("terminating", 409, 201, 1))


def test_one_name_and_one_idempotency_key_make_one_server(pair):
    by_name = together(*((api, "/servers", SPOT | {"name": "only"}) for api in pair.owner * 3))
    by_key = together(*((api, "/servers", SPOT, ("Idempotency-Key", "once")) for api in pair.owner * 3))

    assert Counter(reply.status_code for reply in by_name) == {201: 1, 409: 5}
    assert len({reply.json()["id"] for reply in by_key}) == 1


def test_colliding_requests_overcommit_nothing_evict_no_spare_and_leave_held_room_alone(pair):
    rng, spot = random.Random(4), SPOT | {"pool": "tight"}
    hold = {"pool": "tight", "plan": "large", "count": 2, "project": "launch", "reason": "held"}
    assert pair.operator[0].post("/reclaims", json=hold).status_code == 201

    def hosts():
        rows = [host for host in pair.operator[0].get("/hosts").json()["results"] if host["pool"] == "tight"]
        assert all(host["used"]["vcpus"] <= 8 for host in rows)
        return [sum(host[key]["vcpus"] for host in rows) for key in ("used", "spot", "promised")]

    filled = together(*((api, "/servers", spot) for api in pair.owner * 9))
    assert Counter(reply.status_code for reply in filled) == {201: 12, 409: 6}
    calls = [(api, "/servers", {"plan": "large", "image": "debian", "pool": "tight"}) for api in pair.owner * 2]
    calls += [(api, "/servers", spot) for api in pair.owner * 2]
    calls += [(api, "/servers", {"plan": "small", "image": "debian", "pool": "tight"}) for api in pair.owner]
    rng.shuffle(calls)

    replies = together(*calls)

    assert Counter(reply.status_code for reply in replies) == {201: 6, 409: 4}
    until(lambda: hosts() == [12, 2, 4], what="every pending server to start, beside the held room")
    decisions = pair.operator[0].get("/reclaims", params={"limit": 1000}).json()["results"]
    assert sum(len(each["victims"]) for each in decisions if each["trigger"] == "demand") == 10
