"""Access, bad input and query counts, which are the same story for ECS and IBM."""

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.compat.callers import Ecs, Ibm, Inside

READS = {Ecs: ["servers/{}", "servers/{}/status", "actions?resource={}"], Ibm: ["instances/{}"]}
LISTS = {
    Ecs: ["servers", "actions", "plans", "plans/availables", "regions", "images/basics", "images/cloud-images"],
    Ibm: ["instances"],
}
WRITES = {
    Ecs: [
        ("PUT", "servers/{}", {"notes": "n"}),
        ("POST", "servers/{}/actions", {"type": "power_off"}),
        ("DELETE", "servers/{}", None),
    ],
    Ibm: [
        ("PATCH", "instances/{}", {"availability_policy": {"preemption": "delete"}}),
        ("POST", "instances/{}/actions", {"type": "stop"}),
        ("DELETE", "instances/{}", None),
    ],
}

pytestmark = [pytest.mark.sweep, pytest.mark.parametrize("Vendor", [Ecs, Ibm])]


def statuses(caller, requests, server_id):
    replies = [caller(method, path.format(server_id), body) for method, path, body in requests]
    return {reply.status_code if reply.status_code < 400 else caller.refusal(reply)[0] for reply in replies}


def gets(paths):
    return [("GET", path, None) for path in paths]


def test_each_kind_of_token_has_the_rights_that_it_has_in_the_api(world, Vendor):
    server_id = world.create()
    history = world.history(server_id)
    for token, reading, writing in [
        (None, 401, 401),
        ("spw_unknown", 401, 401),
        (world.api("viewer").token, 200, 403),
        (world.api("member", read_only=True).token, 200, 403),
        (world.api("support").token, 200, 403),
        (world.operator.token, 200, 403),
        (world.guest_api(server_id).token, 403, 403),
        (Inside(world, server_id).secret, 403, 403),
    ]:
        caller = Vendor(world, token)
        assert statuses(caller, gets(READS[Vendor] + LISTS[Vendor]), server_id) == {reading}
        assert statuses(caller, [*WRITES[Vendor], ("POST", Vendor.collection, Vendor.new)], server_id) == {writing}
    assert world.history(server_id) == history

    assert statuses(Vendor(world, world.api("member").token), WRITES[Vendor], server_id) <= {200, 201, 204}
    assert world.events(server_id, "server.delete_requested")[0]["actor"] == "member@acme.example.com"


def test_a_browser_session_is_no_credential(world, Vendor):
    assert world.browser().get(Vendor(world, None).url(Vendor.collection)).status_code == 401


def test_another_project_finds_nothing(world, ecs, Vendor):
    made = ecs.create()
    name, token = made["server"]["name"], world.api(project="other").token
    stranger = Vendor(world, token)
    for reference in name, world.owner.get(f"servers/{name}").json()["id"]:
        assert statuses(stranger, gets(READS[Vendor]) + WRITES[Vendor], reference) == {404}
    assert not any(name in str(stranger.get(path)) for path in LISTS[Vendor])
    assert Ecs(world, token)("GET", f"actions/{made['action_id']}").status_code == 404
    assert stranger("GET", f"{Vendor.collection}?project=acme").status_code == 404


def test_query_counts_do_not_grow_with_rows(world, ecs, Vendor):
    caller = Vendor(world, world.owner.token)

    def counts():
        found = []
        for path in LISTS[Vendor]:
            caller.get(path)
            with CaptureQueriesContext(connection) as queries:
                caller.get(path)
            found.append(len(queries))
        return found

    ecs.create()
    few = counts()
    world.apply('pools = [{name="more"}]\nimages = [{name="more"}]')
    for plan in "small", "large-spot", "gpu", "gpu-spot":
        ecs.create(plan=plan, location="sim", settle=False)
    world.settle()
    assert counts() == few


def test_malformed_requests_are_refused_in_the_vendor_s_shape(world, Vendor):
    caller = Vendor(world, world.owner.token)
    for body in b"", b"{", b"[]", b'{"name": "\\ud800"}', b"\xff", b'{"a":' * 99 + b"1" + b"}" * 99:
        assert caller.refusal(caller("POST", Vendor.collection, body))[0] == 400
    for name in "%00", "%ff", "x" * 300, "srv_%00":
        assert statuses(caller, gets(READS[Vendor]) + WRITES[Vendor], name) <= {400, 404}
    paths = {
        Ecs: ["actions?start=-1", f"actions?start={10**30}", "actions?length=0", "actions?length=%00"],
        Ibm: ["instances?limit=101", "instances?start=%00", "instances?name=%00", "instances?availability.class=x"],
    }
    assert statuses(caller, gets(paths[Vendor]), "") == {400}
    assert caller.refusal(caller("GET", f"actions/{10**30}"))[0] == 404


NAMES = """plan image location notes note group ssh_key user_customize type force name id class profile zone keys vpc
subnet user_data availability availability_policy preemption primary_network_interface"""
FIELDS = st.sampled_from(NAMES.split())
VALUES = st.recursive(
    st.sampled_from([None, True, 0, 2**63, 1e308, "", "\x00", "²", "spot", "main", "x" * 3000]) | st.text(max_size=5),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(FIELDS, inner, max_size=2),
    max_leaves=3,
)


def test_any_value_in_any_field_is_accepted_or_refused_cleanly(world, Vendor):
    caller, server_id = Vendor(world, world.owner.token), world.create()
    requests = [("POST", Vendor.collection, Vendor.new), *WRITES[Vendor][:2]]

    @settings(max_examples=30)
    @given(FIELDS, VALUES)
    def check(field, value):
        changed = [(method, path, body | {field: value}) for method, path, body in requests]
        assert statuses(caller, changed, server_id) <= {200, 201, 400, 409}

    check()
