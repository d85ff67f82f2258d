"""Every URL, with every kind of credential."""

from datetime import timedelta

import pytest
from django.db import transaction
from django.test import Client
from django.utils import timezone

from spotweb.accounts.models import Membership, Token, User
from spotweb.events.models import Event
from tests.harness.world import Api

MEMBERS = {"owner", "member"}
STAFF = {"support", "operator"}
READERS = MEMBERS | STAFF | {"viewer", "read-only", "read-only staff"}
AUDITORS = STAFF | {"read-only staff"}
#: These have no business with the server in the URL, and must not learn that it exists.
OUTSIDERS = {"other project", "other guest"}
REASON = {"reason": "test"}

#: (method, path, body, who may)
CALLS = [
    ("GET", "servers", None, READERS | {"other project"}),
    ("POST", "servers", {"plan": "small", "image": "debian"}, MEMBERS | {"other project"}),
    ("GET", "servers/{name}", None, READERS),
    ("PATCH", "servers/{name}", {"notes": "x"}, MEMBERS),
    ("DELETE", "servers/{name}", None, MEMBERS),
    ("GET", "servers/{name}/spot-status", None, READERS | {"guest", "metadata"}),
    ("GET", "servers/{name}/runs", None, READERS),
    ("POST", "servers/{name}/promote", REASON, MEMBERS | STAFF),
    ("POST", "servers/{name}/drill", None, MEMBERS),
    ("POST", "servers/{name}/release", None, MEMBERS | {"guest", "metadata"}),
    ("POST", "servers/{name}/checkpoint", None, MEMBERS | {"guest"}),
    ("POST", "servers/{name}/start", None, MEMBERS),
    ("POST", "servers/{name}/stop", None, MEMBERS),
    ("POST", "servers/{name}/resend-notice", REASON, STAFF),
    *(("GET", path, None, READERS | {"other project"}) for path in ("events", "plans", "pools", "images")),
    *(("GET", path, None, AUDITORS) for path in ("hosts", "hosts/{name}", "reclaims", "reclaims/{name}")),
    *(("POST", f"hosts/{{name}}/{verb}", REASON, {"operator"}) for verb in ("cordon", "uncordon", "lost")),
    ("POST", "reclaims", {"host": "node-1"} | REASON, {"operator"}),
    ("POST", "reclaims/{name}/release", REASON, {"operator"}),
]
#: The same checks of these paths stand beside their features' tests.
ELSEWHERE = ("groups", "usage", "webhooks", "events/stream")


def test_the_table_lists_every_operation_in_the_schema(world):
    paths = world.owner.get("schema").json()["paths"]
    offered = {(method.upper(), path.removeprefix("/api/v2/")) for path in paths for method in paths[path]}

    assert {call for call in offered if not call[1].startswith(ELSEWHERE)} == {call[:2] for call in CALLS}


def test_each_caller_can_do_exactly_what_its_role_allows(world):
    server, neighbour = world.create("web"), world.create()
    names = {"servers": server, "hosts": "node-1", "reclaims": world.reclaim(server)["id"]}
    metadata_url = world.guest(server).boot.environment["SPOTWEB_METADATA_URL"]
    callers = {role: world.api(role) for role in ("owner", "member", "viewer", "support", "operator")} | {
        "read-only": world.api(read_only=True),
        "read-only staff": world.api("operator", read_only=True),
        "other project": world.api(project="other"),
        "guest": world.guest_api(server),
        "other guest": world.guest_api(neighbour),
        "metadata": Api(world, metadata_url.rpartition("/")[2]),
        "nobody": Api(world, None),
        "forged": Api(world, "spw_" + "0" * 48),
    }

    wrong = []
    for method, path, body, allowed in CALLS:
        for who, api in callers.items():
            with transaction.atomic():
                events = Event.objects.count()
                status = api.request(method, path.format(name=names.get(path.split("/")[0])), body).status_code
                if who in allowed:
                    right = status in (200, 201, 202, 409)
                else:
                    refusals = {401} if who in ("nobody", "forged") else {403, 404} if who in OUTSIDERS else {403}
                    right = status in refusals and Event.objects.count() == events
                wrong += [] if right else [(who, method, path, status)]
                transaction.set_rollback(True)

    assert wrong == []


def test_another_projects_server_looks_like_one_that_does_not_exist(world):
    server, other = world.create("web"), world.api(project="other")

    for method, path, body, _ in CALLS:
        if path.startswith("servers/"):
            replies = [other.request(method, path.format(name=name), body) for name in (server, "web", "srv_none")]
            assert len({(reply.status_code, reply.content) for reply in replies}) == 1, path
    assert other.get("servers").json()["results"] == []
    assert other.get("servers?project=acme").status_code == other.get(f"events?server={server}").status_code == 404
    assert server not in other.get("events").content.decode()


@pytest.mark.parametrize(("header", "prefix"), [("Authorization", "token "), ("X-APITOKEN", "")])
def test_a_token_may_come_in_other_headers(world, header, prefix):
    assert Client().get("/api/v2/servers", headers={header: prefix + world.owner.token}).status_code == 200


def test_a_token_ends_with_its_expiry_its_membership_its_user_or_the_staff_role(world):
    expired = world.api(expires_at=timezone.now() - timedelta(seconds=1))
    removed, deactivated, demoted = world.api("member"), world.api("viewer"), world.api("support")
    assert {api.get("servers").status_code for api in (removed, deactivated, demoted)} == {200}

    Membership.objects.filter(role="member").delete()
    User.objects.filter(memberships__role="viewer").update(is_active=False)
    User.objects.filter(staff_role="support").update(staff_role="")

    assert {api.get("servers").status_code for api in (expired, removed, deactivated, demoted)} == {401}


def test_a_token_follows_its_users_present_role(world):
    member = world.api("member")

    Membership.objects.filter(role="member").update(role="viewer")

    assert member.post("servers", {"plan": "small", "image": "debian"}).status_code == 403


def test_tokens_and_user_data_are_not_stored_or_shown_in_the_clear(world):
    server = world.create(user_data="password: hunter2")
    guest = world.guest(server).boot

    stored = f"{list(Token.objects.values())}{vars(world.row(server))}{list(Event.objects.values())}"
    shown = str(world.server(server))

    assert guest.user_data == "password: hunter2"
    for secret in (world.owner.token, guest.environment["SPOTWEB_TOKEN"], "hunter2"):
        assert secret not in stored + shown


def test_a_browser_session_needs_a_csrf_token_and_a_project_for_names(world):
    server = world.create("web")
    browser = world.browser(enforce_csrf_checks=True)
    Membership.objects.create(user=world.user(), project=world.user(project="other").memberships.get().project)

    assert browser.get(f"/api/v2/servers/{server}").status_code == 200
    assert list(browser.get("/api/v2/servers/web").json()["fields"]) == ["project"]
    assert browser.get("/api/v2/servers/web?project=acme").json()["id"] == server
    assert browser.post(f"/api/v2/servers/{server}/promote").status_code == 403
    assert world.browser(project="other").get(f"/api/v2/servers/{server}").status_code == 404


def test_a_suspended_project_can_wind_down_but_not_grow(world):
    running, stopped = world.create(), world.create()
    world.preempt(stopped)

    world.apply('projects = [{ name = "acme", suspended = true }]')

    grown = [
        world.owner.post("servers", {"plan": "small", "image": "debian"}),
        world.owner.post(f"servers/{stopped}/start"),
        world.owner.post(f"servers/{running}/promote"),
    ]
    assert {reply.json()["code"] for reply in grown} == {"project_suspended"}
    assert world.owner.delete(f"servers/{running}").status_code == 202
