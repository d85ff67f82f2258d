import time
from datetime import timedelta
from itertools import product
from urllib.parse import quote

import orjson
import pytest
from django.test import Client
from django.utils import timezone
from hypothesis import given, settings
from hypothesis import strategies as st

from spotweb.accounts import tokens
from spotweb.accounts.access import PLATFORM
from spotweb.accounts.models import Project, Token, User
from spotweb.core import timebase
from spotweb.lane import gate, holds
from spotweb.people import members
from spotweb.servers import status
from spotweb.wire import polls
from tests.harness.services import until
from tests.harness.world import Api
from tests.lane.conftest import sign


def cast(world):
    """Servers in every status, and every kind of caller."""
    ids = {name: world.create(name) for name in ("ok", "noticed", "promoted", "gone")}
    ids["standard"] = world.create("standard", spot=False)
    ids["theirs"] = world.create("theirs", api=world.api("owner", "other"))
    world.owner.post("servers/promoted/promote")
    world.owner.delete("servers/gone")
    world.settle()
    world.power_off(ids["gone"])
    world.reclaim(ids["noticed"])
    callers = [
        world.api("viewer", read_only=True),
        world.api("support"),
        world.guest_api(ids["noticed"]),
        Api(world, tokens.guest_secret(Token.Kind.METADATA, ids["ok"])),
        world.api("member", expires_at=timezone.now() - timedelta(seconds=1)),
        world.api("owner", "other"),
        Api(world, "spw_unknown"),
        None,
    ]
    return ids, callers


def essence(reply):
    headers = ("Content-Type", "Cache-Control", "WWW-Authenticate", "X-Content-Type-Options")
    return reply.status_code, reply.content, [reply.headers.get(name) for name in headers]


def test_the_lane_and_the_api_view_give_the_same_replies(world, lane, monkeypatch):
    ids, callers = cast(world)
    references = [*ids, *ids.values(), "NOTICED", ids["ok"].upper(), "unknown", "srv_0", "a%00b", "%C3%A8", "x" * 64]
    pairs = [(reference, world.owner) for reference in references]
    pairs += product(["ok", "noticed", ids["ok"], ids["noticed"], ids["theirs"], "a%00b"], callers)
    requests = [(f"servers/{reference}/spot-status", sign(caller)) for reference, caller in pairs]
    secret = world.owner.token
    for headers in ({"X-APITOKEN": secret}, {"Authorization": f"token {secret}"}, {"Authorization": "Basic e30="}):
        requests.append(("servers/ok/spot-status/?wait=0&while=promoted&other=1", headers))
    monkeypatch.delattr(gate.Gate, "ask")  # so these are the lane's own replies
    view, statuses = Client(), set()
    for path, headers in requests:
        expected = view.get(f"/api/v2/{path}", headers=headers)
        assert essence(lane.get(path, **headers)) == essence(expected), (path, headers)
        statuses.add(expected.json().get("status") or expected.json()["code"])
    refusals = {"not_found", "not_spot", "invalid_token", "not_authenticated"}
    assert statuses == {"ok", "terminating", "terminated", "promoted"} | refusals


def test_any_name_and_query_gets_the_same_reply_from_both(world, lane):
    world.create("web")
    view = Client(headers=sign(world.owner))
    text = st.text(st.characters(codec="utf-8", exclude_characters="/."), min_size=1, max_size=6)
    values = st.sampled_from(["0", "-1", "301", "nan", "1e9", "", "ok", "terminated", "acme", "other"]) | text

    @settings(max_examples=40)
    @given(st.just("web") | text, st.dictionaries(st.sampled_from(["wait", "while", "project"]), values))
    def check(name, query):
        query.setdefault("while", "promoted")
        path = f"/api/v2/servers/{quote(name)}/spot-status?" + "&".join(f"{k}={quote(v)}" for k, v in query.items())
        reply = lane.get(path, world.owner)
        assert essence(reply) == essence(view.get(path))
        assert reply.status_code in (200, 400, 404)

    check()


def test_a_poll_shows_what_the_server_itself_shows(world):
    ids, _ = cast(world)
    world.wait(120)
    for name in ("ok", "noticed", "promoted", "gone"):
        assert world.status(ids[name]) == world.server(ids[name])["spot"]


def test_a_batch_takes_the_same_queries_whatever_its_size(world, django_assert_max_num_queries):
    ids = [world.create(f"web-{number}", pool="sim", settle=False) for number in range(10)]
    access = tokens.authenticate(world.owner.token)
    with django_assert_max_num_queries(2):
        answers = polls.answer([(access, reference) for reference in (*ids, "web-3", "nobody", "a\0b")])
    assert [answer.server_id for answer in answers[:11]] == [*ids, ids[3]]
    assert [answer.code for answer in answers[11:]] == ["not_found", "not_found"]


def test_a_foreign_host_is_refused_as_django_refuses_it(world, lane):
    metadata = tokens.guest_secret(Token.Kind.METADATA, world.create("web"))
    for path in ("servers/web/spot-status", "events/stream", f"/meta/{metadata}/latest/meta-data/instance-id"):
        assert lane.get(path, world.owner, Host="rebound.example.com").status_code == 400
    assert lane.get("servers/web/spot-status", world.owner, Host="LOCALHOST:1").status_code == 200


def test_a_poll_does_not_share_a_query_that_began_before_it(world, lane, monkeypatch):
    server, read, late = world.create("web"), status.read, []

    def read_then_stall(keys):
        readings = read(keys)
        if not late:
            late.append(None)
            until(lambda: len(late) > 1)
        return readings

    monkeypatch.setattr(status, "read", read_then_stall)
    early = lane.background.submit(lane.get, "servers/web/spot-status", world.owner)
    until(lambda: late)
    world.reclaim(server)
    second = lane.background.submit(lane.get, "servers/web/spot-status", world.owner)
    until(lambda: lane.app._polls._new._waiting)
    late.append(None)
    assert (early.result().json()["status"], second.result().json()["status"]) == ("ok", "terminating")


def test_long_polls_end_with_their_own_servers_notice(world, lane):
    server, other = world.create("web"), world.create("db")
    replies = [
        lane.hold("servers/web/spot-status?wait=300", world.guest_api(server)),
        lane.hold("servers/web/spot-status?wait=300&project=acme", world.operator),
        lane.hold(f"servers/{server}/spot-status?wait=300", world.browser()),
    ]
    bystander = lane.hold("servers/db/spot-status?wait=300", world.owner)
    world.owner.patch("servers/web", {"notes": "an event that changes no status"})
    world.reclaim(server)
    assert [reply.result(2).json() for reply in replies] == [world.status(server)] * 3
    assert not bystander.done()
    world.owner.post(f"servers/{other}/promote")
    assert bystander.result(2).json()["status"] == "promoted"


def test_a_long_poll_waits_only_while_the_status_is_the_one_named(world, lane):
    server = world.create("web")
    world.reclaim(server)
    assert lane.get("servers/web/spot-status?wait=300", world.owner).json()["status"] == "terminating"
    began = time.monotonic()
    assert lane.get("servers/web/spot-status?wait=0.2&while=terminating", world.owner).status_code == 200
    assert time.monotonic() - began >= 0.2
    reply = lane.hold("servers/web/spot-status?wait=300&while=terminating", world.owner)
    world.power_off(server)
    assert reply.result().json()["status"] == "terminated"


def test_a_change_between_the_first_reading_and_the_wait_is_not_missed(world, lane, monkeypatch):
    server, enter = world.create("web"), holds.Holds.enter

    def enter_late(self, *arguments):
        lane.background.submit(world.owner.post, f"servers/{server}/promote").result()
        return enter(self, *arguments)

    monkeypatch.setattr(holds.Holds, "enter", enter_late)
    monkeypatch.setattr(holds.Holds, "wake", lambda *_: None)
    assert lane.get("servers/web/spot-status?wait=300", world.owner).json()["status"] == "promoted"


@pytest.mark.parametrize("query", ["wait=301", "wait=-1", "wait=nan", "wait=", "wait=%00", "while=off"])
def test_a_bad_wait_is_named(world, query):
    reply = world.owner.get(f"servers/web/spot-status?{query}")
    assert (reply.status_code, list(reply.json()["fields"])) == (400, [query.partition("=")[0]])


def test_losing_access_ends_long_polls_and_streams(world, lane):
    world.create("web")
    acme = Project.objects.get(name="acme").pk

    def change_password(user):
        user.set_password("something else entirely")
        user.save()

    def user(role):
        return User.objects.filter(id=world.user(role).pk)

    cases = [
        (world.api, "owner", lambda api: Token.objects.filter(digest=tokens.digest(api.token)).delete(), 401),
        (
            world.api,
            "viewer",
            lambda _: Token.objects.filter(user__in=user("viewer")).update(expires_at=world.now),
            401,
        ),
        (world.api, "member", lambda _: members.remove(world.user("member"), acme, PLATFORM), 401),
        (world.api, "support", lambda _: user("support").update(staff_role=""), 401),
        (world.browser, "owner", lambda browser: browser.logout(), 401),
        (world.browser, "member", lambda _: members.remove(world.user("member"), acme, PLATFORM), 404),
        (world.browser, "operator", lambda _: user("operator").update(staff_role=""), 404),
        (world.browser, "member", lambda _: change_password(world.user("member")), 401),
        (world.browser, "viewer", lambda _: user("viewer").update(is_active=False), 401),
    ]
    bystander = lane.hold("servers/web/spot-status?wait=300", world.owner)
    for kind, role, revoke, expected in cases:
        caller = kind(role)
        named = "" if kind == world.api and role != "support" else "project=acme"
        stream = lane.listen(caller, named)
        reply = lane.hold(f"servers/web/spot-status?wait=300&{named}", caller)
        revoke(caller)
        assert reply.result(5).status_code == expected, role
        assert (stream.status, stream.event()) == (200, None), role
    assert not bystander.done()
    world.owner.post("servers/web/promote")
    assert bystander.result().status_code == 200


def test_only_the_guests_first_reading_of_a_notice_is_its_proof(world, lane):
    polled, held, by_view, unread = ids = [world.create() for _ in range(4)]
    lane.get(f"servers/{unread}/spot-status", world.guest_api(unread))
    waiting = lane.hold(f"servers/{held}/spot-status?wait=300", world.guest_api(held))
    world.reclaim(*ids)
    waiting.result()
    noticed_at = world.now
    world.wait(5)
    lane.get(f"servers/{unread}/spot-status", world.owner)
    lane.get(f"servers/{unread}/spot-status", world.guest_api(polled))
    for _ in range(2):
        lane.get(f"servers/{polled}/spot-status", world.guest_api(polled))
        world.guest_api(by_view).get(f"servers/{by_view}/spot-status")
        world.wait(1)
    until(lambda: world.row(polled).run.seen_at and world.row(held).run.seen_at)
    later = noticed_at + timedelta(seconds=5)
    assert [world.row(server).run.seen_at for server in ids] == [later, noticed_at, later, None]


def test_polling_counts_as_use_of_a_token(world, lane):
    api = world.api("viewer")
    lane.get("servers/web/spot-status", api)
    assert until(lambda: Token.objects.get(digest=tokens.digest(api.token)).last_used_at)


def test_metadata_urls_wait_and_give_proof(world, lane):
    server, standard = world.create("web"), world.create("db", spot=False)
    url, quiet_url = (f"/meta/{tokens.guest_secret(Token.Kind.METADATA, each)}" for each in (server, standard))
    google, preempted = {"Metadata-Flavor": "Google"}, "computeMetadata/v1/instance/preempted"
    assert lane.get(f"{quiet_url}/{preempted}", **google).text == "FALSE"
    for secret in ("spm_unknown", "a%00b", world.owner.token, world.guest_api(server).token):
        assert lane.get(f"/meta/{secret}/{preempted}", **google).status_code == 401

    reply = lane.hold(f"{url}/{preempted}?wait_for_change=true", **google)
    world.reclaim(server)
    assert reply.result(2).text == "TRUE"
    assert until(lambda: world.row(server).run.seen_at) == timebase.now()

    azure, headers = f"{url}/metadata/scheduledevents?api-version=2020-07-01", {"Metadata": "true"}
    [event] = lane.get(azure, **headers).json()["Events"]
    body = orjson.dumps({"StartRequests": [{"EventId": event["EventId"]}]})
    assert lane.client.post(azure, headers=headers, content=body).status_code == 200
    assert "spot.released" in world.history(server)
