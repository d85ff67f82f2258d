"""Each mistake gets a 4xx that names it."""

from django.core.management import call_command

from spotweb.servers.models import Server

GOOD = {"plan": "small", "image": "debian"}
SPOT = GOOD | {"availability": {"class": "spot"}}
BODIES = [
    ({}, "plan"),
    (GOOD | {"plan": "huge"}, "plan"),
    (GOOD | {"plan": 1}, "plan"),
    (GOOD | {"plan": "sm\0all"}, "plan"),
    (GOOD | {"pool": ["main"]}, "pool"),
    (GOOD | {"nmae": "web"}, "nmae"),
    *((GOOD | {"name": name}, "name") for name in ("", "-web", "web\n", "a" * 64, "wéb", "srv_1", 5, None, "a\0")),
    (GOOD | {"availability": "spot"}, "availability"),
    (GOOD | {"availability": {"class": "cheap"}}, "availability.class"),
    (GOOD | {"availability": {"class": {}}}, "availability.class"),
    (GOOD | {"availability": {"kind": "spot"}}, "availability.kind"),
    (SPOT | {"availability_policy": {"preemption": "hibernate"}}, "availability_policy.preemption"),
    (SPOT | {"availability_policy": {"fallback_seconds": 10**18}}, "availability_policy.fallback_seconds"),
    (GOOD | {"notes": "x" * 2001}, "notes"),
    (GOOD | {"ssh_keys": ["not a key"]}, "ssh_keys.0"),
    (GOOD | {"user_data": "x" * 70_000}, "user_data"),
    *((raw, "body") for raw in (b"{", b"[]", b"null", b"\xff", b'{"notes": "\\ud800"}', b"[" * 100_000)),
    (b'{"notes":' + b"[" * 20 + b"]" * 20 + b"}", "body"),
]
QUERIES = [
    *((f"servers?limit={value}", "limit") for value in ("0", "1001", "ten", "1e3", "%00", "9" * 5000)),
    *((f"events?cursor={value}", "cursor") for value in ("x", "-1", "9" * 30, "%00", "%C2%B2")),
    ("servers?cursor=%00", "cursor"),
    ("servers?state=asleep", "state"),
    ("servers?class=cheap", "class"),
    ("servers?pool=%00", "pool"),
    ("events?type=spot", "type"),
    ("events?after=x", "after"),
    ("events?after=" + "9" * 30, "after"),
]


def test_a_bad_body_is_a_400_that_names_the_field(world):
    for body, field in BODIES:
        reply = world.owner.post("servers", body)
        assert reply.status_code == 400, str(body)[:80]
        assert field in reply.json()["fields"]
        assert field in reply.json()["message"]
    assert not Server.objects.exists()


def test_a_bad_query_is_a_400_that_names_the_parameter(world):
    for query, field in QUERIES:
        reply = world.owner.get(query)
        assert (reply.status_code, list(reply.json().get("fields", []))) == (400, [field]), query[:80]


def test_what_cannot_be_a_name_is_a_404(world):
    for name in ("%00", "a%2Fb", "%FF", "x" * 5000, "srv_%00", "..", "%F0%9F%98%80"):
        for path in (f"servers/{name}", f"servers/{name}/spot-status", f"hosts/{name}", f"reclaims/{name}", name):
            reply = world.operator.get(path + "?project=acme")
            assert (reply.status_code, reply.json()["code"]) == (404, "not_found"), path[:80]


def test_a_bad_reclaim_is_a_400_that_names_the_field(world):
    room = {"pool": "main", "plan": "small"}
    for body, field in [
        ({}, "body"),
        (room, "body"),
        ({"host": "node-1", "servers": ["srv_1"]}, "body"),
        ({"servers": []}, "servers"),
        ({"servers": "srv_1"}, "servers"),
        ({"servers": ["web", None]}, "servers"),
        ({"host": "node-9"}, "host"),
        (room | {"count": 0}, "count"),
        (room | {"count": 10**9}, "count"),
        ({"host": "node-1", "dry_run": "maybe"}, "dry_run"),
    ]:
        reply = world.operator.post("reclaims", body | {"reason": "x"})
        assert (reply.status_code, list(reply.json()["fields"])) == (400, [field]), body


def test_an_action_refuses_fields_that_it_does_not_know(world):
    server = world.create()

    assert list(world.owner.post(f"servers/{server}/stop", {"force": True}).json()["fields"]) == ["force"]
    assert world.server(server)["state"] == "running"


def test_a_wrong_method_is_a_405_in_the_usual_shape(world):
    server = world.create()

    for method in ("GET", "OPTIONS", "PUT", "TRACE"):
        reply = world.owner.request(method, f"servers/{server}/promote")
        assert (reply.status_code, set(reply.json())) == (405, {"code", "message"})


def test_the_schema_is_valid_and_complete(tmp_path):
    call_command("spectacular", "--validate", "--fail-on-warn", "--file", tmp_path / "schema.yaml")

    assert "/api/v2/servers/{name}/spot-status" in (tmp_path / "schema.yaml").read_text()
