"""The in-guest protocols."""

import math
import time
from datetime import timedelta
from email.utils import parsedate_to_datetime

import orjson
import pytest
from django.template.loader import render_to_string
from hypothesis import given
from hypothesis import strategies as st

from spotweb.compat.metadata import answer, aws, gcp
from spotweb.wire.metadata import Guest, Hold, Request
from tests.compat.callers import CLIENT, Inside
from tests.harness.world import parse

ACTION, TIME = "latest/meta-data/spot/instance-action", "latest/meta-data/spot/termination-time"
REBALANCE, LIFE_CYCLE = "latest/meta-data/events/recommendations/rebalance", "latest/meta-data/instance-life-cycle"
PREEMPTED, GOOGLE = "computeMetadata/v1/instance/preempted", {"metadata-flavor": "Google"}
EVENTS, AZURE = "metadata/scheduledevents?api-version=2020-07-01", {"metadata": "true"}
GUEST = Guest("srv_1", "web", "small", "main", "10.0.0.7", True, None)


@pytest.fixture
def inside(world):
    return Inside(world, world.create("web"))


def ask(path, headers=None, method="GET", secret="spm_1", **query):
    return answer(Request(method, secret, path, query, headers or {}), GUEST)


def events(inside):
    return orjson.loads(inside(EVENTS, AZURE).body)


def told(inside):
    """Whether each protocol reports a notice."""
    found = [inside(path).status == 200 for path in (ACTION, TIME, REBALANCE)]
    return {*found, inside(PREEMPTED, GOOGLE).body == b"TRUE", bool(events(inside)["Events"])}


def approve(inside, body, secret=None):
    assert inside(EVENTS, AZURE, "POST") is None
    url, form = f"/meta/{secret or inside.secret}/{EVENTS}", "application/x-www-form-urlencoded"
    return CLIENT.post(url, orjson.dumps(body), form)


def start_requests(event):
    return {"StartRequests": [{"EventId": event["EventId"]}]}


def test_every_protocol_tells_of_a_notice_and_the_next_run_starts_quiet(world, inside):
    assert told(inside) == {False}
    world.reclaim(inside.id)
    assert told(inside) == {True}
    assert all(inside(target, GOOGLE | AZURE).shows_notice for target in (ACTION, TIME, REBALANCE, PREEMPTED, EVENTS))
    assert not inside(LIFE_CYCLE).shows_notice
    world.power_off(inside.id)
    world.owner.post("servers/web/start")
    assert told(inside) == {False}


def test_an_owner_s_stop_is_no_notice(world, inside):
    world.owner.post("servers/web/stop")
    world.settle()
    assert told(inside) == {False}


def test_standard_and_promoted_servers_are_quiet_and_on_demand(world, inside):
    assert inside(LIFE_CYCLE).body == b"spot"
    world.owner.post("servers/web/promote")
    for each in inside, Inside(world, world.create(spot=False)):
        assert (told(each), each(LIFE_CYCLE).body) == ({False}, b"on-demand")


@pytest.mark.parametrize("policy, other, action", [("stop", "delete", "stop"), ("delete", "stop", "terminate")])
def test_the_aws_action_and_time_never_change_and_the_time_is_never_late(world, policy, other, action):
    inside = Inside(world, world.create("web", preemption=policy))
    world.wait(0.9)
    world.reclaim(inside.id)
    first = orjson.loads(inside(ACTION).body)
    assert first == {"action": action, "time": inside(TIME).body.decode()}
    assert timedelta(0) <= parse(world.status(inside.id)["terminate_at"]) - parse(first["time"]) < timedelta(seconds=1)
    world.owner.patch("servers/web", {"availability_policy": {"preemption": other}})
    world.owner.post("servers/web/release")
    world.wait(5)
    assert orjson.loads(inside(ACTION).body) == first


def test_an_aws_token_holds_for_its_time_and_its_server(monkeypatch):
    issued = ask("latest/api/token", {aws.TTL_HEADER: "60"}, "PUT")
    token, start = issued.body.decode(), time.time()
    assert issued.headers[aws.TTL_HEADER] == "60"

    def status(token, **more):
        return ask(LIFE_CYCLE, {aws.TOKEN_HEADER: token}, **more).status

    assert [status(token), status(token, secret="spm_2"), status(f"9{token}"), status("é")] == [200, 401, 401, 401]
    monkeypatch.setattr(time, "time", lambda: start + 62)
    assert status(token) == 401


@pytest.mark.parametrize("ttl", ["", "0", "21601", "-1", "1.5", "²", "9" * 5000])
def test_a_bad_aws_ttl_is_refused(ttl):
    assert ask("latest/api/token", {aws.TTL_HEADER: ttl}, "PUT").status == 400


def test_what_the_termination_handler_reads_at_its_start():
    names = ["events/maintenance/scheduled", "local-hostname", "public-hostname", "public-ipv4"]
    assert [ask(f"latest/meta-data/{name}").body for name in names] == [b"[]", b"web", b"web", b"10.0.0.7"]
    assert orjson.loads(ask("latest/dynamic/instance-identity/document").body) == {
        "accountId": "000000000000", "instanceId": "srv_1", "instanceType": "small",
        "privateIp": "10.0.0.7", "availabilityZone": "maina", "region": "main",
    }  # fmt: skip


def test_a_gcp_wait_ends_with_the_notice_and_with_nothing_else(world, inside):
    hold = inside(f"{PREEMPTED}?wait_for_change=True", GOOGLE)
    assert hold.seconds == math.inf
    world.owner.patch("servers/web", {"availability_policy": {"preemption": "delete"}})
    assert not hold.until(inside.guest())
    world.reclaim(inside.id)
    assert hold.until(inside.guest()) and hold.then(inside.guest()).body == b"TRUE"


def test_a_gcp_wait_that_begins_after_the_notice_does_not_miss_it(world, inside):
    wait, quiet = f"{PREEMPTED}?wait_for_change=true", inside(PREEMPTED, GOOGLE).headers["ETag"]
    assert inside(f"{wait}&last_etag=0", GOOGLE).body == b"FALSE"
    assert inside(f"{wait}&last_etag={quiet}&timeout_sec=7", GOOGLE).seconds == 7
    world.reclaim(inside.id)
    assert inside(wait, GOOGLE).body == inside(f"{wait}&last_etag={quiet}", GOOGLE).body == b"TRUE"
    assert isinstance(inside(f"{wait}&last_etag={inside(PREEMPTED, GOOGLE).headers['ETag']}", GOOGLE), Hold)


def test_an_azure_event_is_scheduled_then_started_then_gone(world, inside):
    seen = [events(inside)]
    world.reclaim(inside.id)
    for seconds in 0, 120, 30:
        world.wait(seconds)
        seen.append(events(inside))
    assert [each["DocumentIncarnation"] for each in seen] == [1, 2, 3, 4]
    [], [scheduled], [started], [] = (each["Events"] for each in seen)
    assert (scheduled["EventType"], scheduled["EventStatus"], scheduled["Resources"]) == (
        "Preempt",
        "Scheduled",
        ["web"],
    )
    terminate_at = parse(world.status(inside.id)["terminate_at"])
    assert parsedate_to_datetime(scheduled["NotBefore"]) == terminate_at.replace(microsecond=0)
    assert started == scheduled | {"EventStatus": "Started", "NotBefore": ""}


def test_approving_an_azure_event_releases_the_server_once(world, inside):
    world.reclaim(inside.id)
    [event] = events(inside)["Events"]
    for _ in range(2):
        assert approve(inside, start_requests(event)).status_code == 200
        world.settle()
    assert world.guest(inside.id).signalled_at == world.now
    assert events(inside)["Events"][0]["EventStatus"] == "Started"
    assert [each["actor"] for each in world.events(inside.id, "spot.released")] == ["guest"]
    world.power_off(inside.id)
    assert approve(inside, start_requests(event)).status_code == 200


def test_only_this_run_s_event_and_this_server_s_url_release_it(world, inside):
    neighbour = Inside(world, world.create())
    world.reclaim(inside.id, neighbour.id)
    [earlier], [foreign] = events(inside)["Events"], events(neighbour)["Events"]
    world.power_off(inside.id)
    world.owner.post("servers/web/start")
    world.settle()
    assert approve(inside, start_requests(earlier)).status_code == 400
    world.reclaim(inside.id)
    [current] = events(inside)["Events"]

    malformed = [{}, [], {"StartRequests": "x"}, {"StartRequests": [{}]}, {"StartRequests": [{"EventId": "\0"}]}]
    for body in start_requests(earlier), start_requests(foreign), *malformed:
        reply = approve(inside, body)
        assert reply.status_code == 400 and reply.json()["error"]
    assert approve(inside, {"StartRequests": []}).status_code == 200
    for secret in world.owner.token, world.guest_api(inside.id).token, "spm_unknown":
        assert approve(inside, start_requests(current), secret).status_code in (401, 403)
    assert not world.events(inside.id, "spot.released") and not world.events(neighbour.id, "spot.released")


@pytest.mark.parametrize(
    "reply, status, words",
    [
        (ask(PREEMPTED), 403, b"Metadata-Flavor"),
        (ask(PREEMPTED, GOOGLE, timeout_sec="-1"), 400, b"timeout_sec"),
        (ask(PREEMPTED, GOOGLE, wait_for_change="yes"), 400, b"wait_for_change"),
        (ask(PREEMPTED, GOOGLE, recursive="true"), 400, b"not supported"),
        (ask(PREEMPTED, GOOGLE, "PUT"), 405, b"not supported"),
        (ask("computeMetadata/v1/instance/service-accounts/default/token", GOOGLE), 404, b"not supported"),
        (ask("latest/user-data"), 404, b"not supported"),
        (ask("latest/api/token"), 405, b"not supported"),
        (ask("metadata/scheduledevents"), 400, b'{"error":"Send the header'),
        (ask("metadata/scheduledevents", AZURE), 400, b"api-version"),
        (ask("metadata/identity/oauth2/token", AZURE, **{"api-version": "1"}), 404, b"not supported"),
        (ask("openstack"), 404, b"not supported"),
    ],
    ids=lambda value: "reply" if isinstance(value, tuple) else None,
)
def test_refusals_name_their_cause(reply, status, words):
    assert reply.status == status and words in reply.body


@given(
    st.sampled_from([PREEMPTED, ACTION, "latest/api/token", "metadata/scheduledevents", ""]) | st.text(),
    st.dictionaries(st.sampled_from([aws.TOKEN_HEADER, aws.TTL_HEADER]), st.text()),
    st.sampled_from(["GET", "PUT", "DELETE"]),
    st.dictionaries(st.sampled_from([*gcp.PARAMETERS, "api-version", "\ud800"]), st.just("true") | st.text()),
)
def test_any_request_gets_an_answer(path, headers, method, query):
    reply = answer(Request(method, "spm_1", path, query, headers | GOOGLE | AZURE), GUEST)
    assert isinstance(reply, Hold) or reply.status < 500


def test_the_server_page_s_panel_spells_the_secret_once():
    assert render_to_string("compat/metadata.html", {"metadata_url": "http://x/meta/spm_1"}).count("spm_1") == 1
