"""Who may call what, bad input, and the cost of a request."""

from datetime import timedelta

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from spotweb.groups import scaling, verbs
from spotweb.groups.models import Group
from tests.fleets.fleet import SPOT
from tests.harness.world import Api

NEW = {"name": "new", "size": 0, "template": SPOT}
READS = ["groups", "groups/web", "usage", "usage/servers", "usage/spans", "usage/csv"]
WRITES = [
    ("POST", "groups", NEW),
    ("PATCH", "groups/web", {"size": 2}),
    ("POST", "groups/web/drill", {"delete": True}),
    ("DELETE", "groups/web", None),
]


def statuses(api, query=""):
    reads = {api.get(path + query).status_code for path in READS}
    return reads, {api.request(method, path + query, body).status_code for method, path, body in WRITES}


def test_each_kind_of_token_gets_only_what_is_its_due(world, fleet):
    [member] = fleet.create(1, user_data="secret")
    for reader in (world.api("viewer"), world.api(read_only=True), world.api("support"), world.operator):
        assert statuses(reader, "?project=acme") == ({200}, {403})
        assert b"secret" not in reader.get("groups").content + reader.get("events").content
    assert statuses(world.guest_api(member)) == ({403}, {403})
    assert statuses(Api(world, "")) == statuses(Api(world, "spw_unknown")) == ({401}, {401})
    assert world.operator.get("groups/web").json()["fields"].keys() == {"project"}

    stranger = world.api(project="other")
    assert statuses(stranger, "?project=acme") == ({404}, {404})
    assert {stranger.request(*call).status_code for call in [("GET", "groups/web"), *WRITES[1:]]} == {404}
    assert stranger.get("groups").json()["results"] == []

    assert (fleet.members(), Group.objects.get().size) == ([member], 1)
    assert statuses(world.api("member")) == ({200}, {200, 201, 202})


def test_bad_groups_are_refused_by_field(world):
    def template(**fields):
        return {"template": SPOT | fields}

    def policy(**fields):
        return template(availability_policy=fields)

    standard = {"availability": {"class": "standard"}}
    cases = [
        *(({"name": name}, "name") for name in ("", "a b", "a\0", "-a", "a" * 64, "<b>", 7, None)),
        *(({"size": size}, "size") for size in (-1, 10_001, 1e300, 1.5, "many", True, None, [])),
        *(({"template": value}, "template") for value in (None, "small", [])),
        ({"template": {"image": "debian"}}, "template.plan"),
        ({"members": []}, "members"),
        (template(name="web"), "template.name"),
        (template(plan="huge"), "template.plan"),
        (template(pool="a\0"), "template.pool"),
        (template(pool="main", pools=["sim"]), "template.pool"),
        *((template(pools=pools), "template.pools") for pools in ([], "main", None, ["main"] * 50_000)),
        (template(pools=["main", "nowhere"]), "template.pools.1"),
        (template(user_data="x" * 70_000), "template.user_data"),
        (policy(preemption="keep"), "template.availability_policy.preemption"),
        (policy(auto_restart=True), "template.availability_policy.auto_restart"),
        (policy(fallback_seconds=-1), "template.availability_policy.fallback_seconds"),
        (template(**standard, availability_policy={"preemption": "stop"}), "template.availability_policy.preemption"),
    ]
    for change, field in cases:
        reply = world.owner.post("groups", NEW | change)
        assert (reply.status_code, list(reply.json()["fields"])) == (400, [field]), str(change)[:200]
    assert not Group.objects.exists()


def test_bad_edits_drills_and_questions_are_refused_by_field(world, fleet):
    fleet.create(1)
    for body, field in [({"name": "x"}, "name"), ({"size": -1}, "size"), ({"template": {"plan": 1}}, "template.plan")]:
        assert list(world.owner.patch("groups/web", body).json()["fields"]) == [field]
    for share in (0, 1.01, -1, "NaN", "Infinity", "1e-999999999", "half", None, [], True):
        assert list(world.owner.post("groups/web/drill", {"share": share, "delete": True}).json()["fields"]) == [
            "share"
        ]
    for query in ("month=2031-13", "month=0000-01", "month=2031-1", "month=%00", "as_of=soon", "server=%00", "limit=0"):
        assert list(world.owner.get(f"usage?{query}").json()["fields"]) == [query.split("=")[0]]
    assert world.owner.get("usage?as_of=0001-01-01T00:00:00Z").json()["seconds"] == 0
    assert world.owner.get("groups/a%00b").status_code == 404


def test_names_are_unique_in_any_case_and_a_project_has_only_so_many_groups(world, fleet, monkeypatch):
    monkeypatch.setattr(verbs, "MAX_PER_PROJECT", 1)
    fleet.create(0, "Web")
    assert world.owner.post("groups", NEW | {"name": "WEB"}).json()["code"] == "name_taken"
    assert world.owner.post("groups", NEW).json()["code"] == "quota_exceeded"
    assert fleet.get("wEb")["name"] == "web"


@pytest.mark.parametrize("kind", ["spot", "standard"])
def test_a_template_can_be_sent_back_as_it_was_shown(world, fleet, kind):
    fleet.create(0, pools=["sim", "main"], availability={"class": kind}, user_data="secret")
    shown = fleet.get()
    fleet.edit(template=shown["template"] | {"user_data": "secret"})
    assert (fleet.get(), fleet.events("group.updated")) == (shown, [])


def test_queries_do_not_grow_with_rows(world, fleet):
    def cost(size, name):
        world.owner.post("groups", NEW | {"name": name, "size": size, "template": SPOT | {"pool": "sim"}})
        with CaptureQueriesContext(connection) as filling:
            scaling.reconcile()
        count = len(filling)
        world.settle()
        world.now += timedelta(seconds=30)
        with CaptureQueriesContext(connection) as asking:
            assert {world.owner.get(path).status_code for path in READS} == {200}
            assert world.owner.post(f"groups/{name}/drill", {"share": 0.5, "delete": True}).status_code == 202
            assert world.owner.delete(f"groups/{name}").status_code == 202
        counts = count, len(asking)
        world.settle()
        return counts

    fleet.create(1, pool="sim")
    assert cost(2, "few") == cost(20, "many")


def test_the_schema_describes_every_path(world):
    schema = world.owner.get("schema").json()
    paths = {path.removeprefix("/api/v2/").rstrip("/") for path in schema["paths"]}
    assert {path.replace("web", "{name}") for path in [*READS, "groups/web/drill"]} <= paths
    world.owner.post("groups", NEW)
    for path, shape in (("groups/new", "GroupReply"), ("usage", "StatementReply")):
        assert world.owner.get(path).json().keys() == schema["components"]["schemas"][shape]["properties"].keys()
