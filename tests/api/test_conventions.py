"""What holds across the API: shapes, paging, repeats and query counts."""

import re

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from spotweb.servers.models import Server

GOOD = {"plan": "small", "image": "debian"}


def names(reply):
    return [server["name"] for server in reply.json()["results"]]


def test_a_server_is_standard_and_named_unless_told_otherwise(world):
    server = world.owner.post("servers", GOOD).json()

    assert (server["availability"], server["spot"], server["pool"]) == ({"class": "standard"}, None, "main")
    assert world.owner.get(f"servers/{server['name']}/spot-status").json()["code"] == "not_spot"


def test_the_status_always_has_every_key_and_utc_times(world):
    server = world.create("web")
    before = world.status(server)
    world.preempt(server)
    after = world.status(server)

    times = ["notified_at", "terminate_at", "force_at", "shutdown_sent_at", "off_by", "terminated_at", "now"]
    assert set(before) == set(after) == {"id", "name", "run", "status", "promoted_at", "cause", "preemption", *times}
    assert all(re.fullmatch(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{3}Z", after[key]) for key in times)


def test_a_trailing_slash_is_never_a_redirect(world):
    world.create("web")

    for path in ("servers", "servers/web", "servers/web/spot-status", "events", "plans", "schema"):
        assert world.owner.get(path).status_code == world.owner.get(f"{path}/").status_code == 200
    assert world.owner.post("servers/web/promote/").status_code == 200


def test_a_body_is_json_whatever_its_content_type_or_byte_order_mark(world):
    body = b'\xef\xbb\xbf{"plan": "SMALL",\r\n "image": "debian"}'

    reply = world.owner.client.post("/api/v2/servers", body, "application/x-www-form-urlencoded")

    assert (reply.status_code, reply.json()["plan"]) == (201, "small")


def test_a_taken_name_and_a_full_quota_are_409s(world):
    world.apply('projects = [{ name = "acme", standard_quota = 1 }]')
    world.create("web", spot=False)

    assert world.owner.post("servers", GOOD | {"name": "WEB"}).json()["code"] == "name_taken"
    assert world.owner.post("servers", GOOD).json()["code"] == "quota_exceeded"
    assert world.api(project="other").post("servers", GOOD | {"name": "web"}).status_code == 201


def test_filters(world):
    noticed, deleted = world.create("noticed"), world.create("deleted", pool="sim")
    world.create("standard", spot=False, pool="sim")
    world.owner.delete(f"servers/{deleted}")
    world.reclaim(noticed)

    for query, expected in {
        "": ["noticed", "standard"],
        "state=deleted": ["deleted"],
        "status=terminating": ["noticed"],
        "class=standard": ["standard"],
        "pool=SIM": ["standard"],
        "q=tand": ["standard"],
        "group=none": [],
    }.items():
        assert names(world.owner.get(f"servers?{query}")) == expected


def test_paging_skips_and_repeats_nothing_while_servers_come_and_go(world):
    servers = [world.create(f"s{n}", pool="sim", settle=False) for n in range(5)]
    page = world.owner.get("servers?limit=2")
    seen = names(page)

    world.owner.delete(f"servers/{servers[0]}")
    world.create("late", pool="sim")
    while following := page.json()["next"]:
        page = world.owner.get(following.partition("/api/v2/")[2])
        seen += names(page)

    assert seen == ["s0", "s1", "s2", "s3", "s4", "late"]


def test_events_can_be_followed_with_after(world):
    server = world.create()
    last = world.owner.get("events").json()["results"][-1]["id"]
    world.reclaim(server)

    [notice] = world.owner.get(f"events?after={last}").json()["results"]

    assert (notice["type"], notice["code"], notice["actor"]) == ("spot.notice", "instance.00002", "platform")


def test_a_post_with_a_key_happens_once(world):
    key = {"Idempotency-Key": "launch-1"}

    first, again = world.owner.post("servers", GOOD, **key), world.owner.post("servers/", GOOD, **key)

    assert (again.status_code, again.json(), Server.objects.count()) == (201, first.json(), 1)
    assert world.owner.post("servers", GOOD | {"name": "b"}, **key).json()["code"] == "idempotency_key_reused"
    assert world.api(project="other").post("servers", GOOD, **key).json()["project"] == "other"


def test_a_key_whose_request_was_refused_can_be_used_again(world):
    key, body = {"Idempotency-Key": "k"}, GOOD | {"plan": "gpu"}
    assert world.owner.post("servers", body, **key).status_code == 409

    world.apply('hosts = [{ name = "node-1", gpus = 1 }]')

    assert world.owner.post("servers", body, **key).status_code == 201


@pytest.mark.parametrize("path", ["servers", "events", "reclaims", "hosts", "pools"])
def test_a_list_costs_no_more_queries_for_more_rows(world, path):
    def queries(batch):
        for number in batch:
            host = f'name = "h{number}", pool = "p{number}", driver = "simulated", vcpus = 1, memory_mib = 1024'
            world.apply(f'pools = [{{ name = "p{number}" }}]\nhosts = [{{ {host} }}]')
            world.reclaim(world.create(pool=f"p{number}", settle=False))
        world.operator.get(path)
        with CaptureQueriesContext(connection) as captured:
            assert world.operator.get(path).status_code == 200
        return len(captured)

    assert queries([0]) == queries([1, 2])
