"""Every page of the console, on one site where something of every kind has happened."""

import random
import re
from urllib.parse import quote

import pytest
from django.contrib.auth import get_user
from django.db import transaction
from django.test import Client, override_settings

from spotweb.accounts.access import PLATFORM, Right
from spotweb.accounts.models import Invitation, Project, Token, User
from spotweb.core import timebase
from spotweb.events.models import Event
from spotweb.fleet.models import Host
from spotweb.notify.models import Letter
from spotweb.people import invitations
from spotweb.support.site import site
from tests.harness.site import PASSWORD
from tests.harness.world import World
from tests.support.console import SETTINGS, TOTP_SECRET, every_path, fill, pk, words

pytestmark = pytest.mark.sweep

ODD = ["", " ", "\0", "-1", "0", "9" * 30, "1e999", "٣", "%", "💥", "<b>", "a" * 5000, "srv_x", "a@b", "true", "1,2"]


@pytest.fixture(scope="module")
def busy(django_db_setup, django_db_blocker):
    """Made once, in a transaction around those of the tests."""
    world = World()
    with django_db_blocker.unblock(), transaction.atomic():
        with override_settings(**SETTINGS), pytest.MonkeyPatch.context() as patch:
            patch.setattr(timebase, "now", lambda: world.now)
            made = fill(world.set_up())
        yield world, made
        transaction.set_rollback(True)


@pytest.fixture
def world(busy, db, monkeypatch):
    monkeypatch.setattr(timebase, "now", lambda: busy[0].now)
    with override_settings(**SETTINGS):
        yield busy[0]


@pytest.fixture
def made(busy):
    return busy[1]


def test_only_staff_get_in(world, made):
    owner, stranger, events = world.browser("owner"), Client(), Event.objects.count()
    with_token = Client(headers={"Authorization": f"Bearer {world.operator.token}"})
    for path, verb in every_path():
        assert owner.get(path).status_code == 403, path
        assert with_token.get(path).url.startswith("/accounts/login/?next=%2Fadmin%2F"), path
        if verb:
            assert owner.post(path, {"reason": "please"}).status_code == 403, path
            assert stranger.post(path, {"reason": "please"}).url.startswith("/accounts/login/"), path
    assert Event.objects.count() == events


def test_support_reads_everything_but_cannot_operate(support, made):
    events = Event.objects.count()
    for path, verb in every_path():
        if verb and verb.right == Right.OPERATE:
            assert support.client.get(path).status_code == 403, path
            refusal = support.client.post(path, {"reason": "please"})
            assert refusal.status_code == 403 and "The role support may not do this." in words(refusal), path
        else:
            assert support.client.get(path).status_code == 200, path
    assert Event.objects.count() == events
    page = support.get(f"servers/{made.spot[-1]}/").text
    assert re.search(r'aria-disabled="true" data-why="The role support may not do this."[^>]*>Reclaim<', page)


def test_an_operator_opens_everything_and_changes_nothing_without_a_reason(operator, made):
    events = Event.objects.count()
    for path, verb in every_path():
        reply = operator.client.get(path)
        assert reply.status_code == 200, path
        assert not re.search(r"<style|\sstyle=|<script(?![^>]* src=)|\son\w+=", reply.text), path
        assert "no-store" in reply["Cache-Control"]
        if verb:
            assert operator.client.post(path, {"reason": "  "}).status_code == 400, path
    assert Event.objects.count() == events


def test_a_second_factor_is_asked_for_on_the_way_to_the_console(world, made):
    User.objects.filter(email="owner@acme.example.com").update(staff_role="support")
    client = Client()
    reply = client.post(client.get("/admin/").url, {"login": "owner@acme.example.com", "password": PASSWORD})
    assert "/2fa/authenticate/" in reply.url
    assert not get_user(client).is_authenticated and client.get("/admin/").status_code == 302


def test_no_page_shows_a_secret(world, operator, made, mailoutbox):
    invitations.invite(Project.objects.get(name="acme"), "new@acme.example.com", "member", PLATFORM)
    Client().post("/accounts/password/reset/", {"email": "owner@acme.example.com"})
    world.settle()
    links = re.findall(r"/(?:invitations|reset/key)/([\w-]+)", " ".join(mail.body for mail in mailoutbox))
    assert len(links) == 2
    Letter.objects.filter(runs=None).update(
        result="failed", error=f"550 refused: /invitations/{links[0]} /reset/key/{links[1]}/"
    )
    Host.objects.update(unreachable="cannot open qemu+ssh://root:hunter2-in-options@node/system")
    guest = world.guest(made.reclaimed).boot.environment
    secrets = [*links, TOTP_SECRET, "hunter2", guest["SPOTWEB_TOKEN"], guest["SPOTWEB_METADATA_URL"], "gAAAA"]
    secrets += [*Token.objects.values_list("digest", flat=True), Invitation.objects.get().digest]
    secrets += [*User.objects.values_list("password", flat=True)]

    paths = [path for path, verb in every_path() if not verb] + [f"/admin/servers/{made.reclaimed}/"]
    for model in (Letter, Host, User):
        paths += [site.get_model_admin(model).url(row) for row in model.objects.all()]
    for path in paths:
        page = operator.client.get(path)
        assert page.status_code == 200 and not [secret for secret in secrets if secret in page.text], path


def test_odd_filters_and_ids_get_an_answer_and_never_an_error(operator, made):
    chance = random.Random(1)
    for admin in site.admins():
        filters = [getattr(each, "parameter_name", None) or f"{each}__exact" for each in admin.list_filter]
        for name in [*filters, *admin.lookups, "q", chance.choice(["page", "o", "_to_field", "unknown"])]:
            value = "9" * 30 if name in admin.lookups else chance.choice(ODD)
            assert operator.client.get(admin.url(), {name: value}).status_code in (200, 400), (admin, name, value)
        for value in ["\0", "9" * 30, "💥"]:
            assert operator.client.get(f"{admin.url()}{quote(value)}/").status_code in (400, 404), (admin, value)


def test_odd_values_in_a_verbs_form_get_an_answer_and_never_an_error(operator, made):
    chance = random.Random(2)
    for path, verb in every_path():
        form = verb and getattr(verb, "terms", verb.form)
        if form and (names := [name for name in form.base_fields if name != "reason"]):
            for _ in range(2):
                values = {name: chance.choice(ODD) for name in names}
                assert operator.client.get(path, values).status_code in (200, 400), (path, values)
                assert operator.client.post(path, values | {"reason": "x"}).status_code in (302, 400, 409), path


def test_overdue_guests_hosts_in_trouble_and_failing_webhooks_are_named(support, made):
    assert "stubborn acme · strict-1 Overdue" in support.read("", "overdue")
    hosts = support.read("", "hosts")
    assert "node-1 1 unexpected guest" in hosts and "rapid-1 Unreachable: connection refused" in hosts
    assert "127.0.0.1 acme 1 delivery since" in support.read("", "webhooks")
    assert "srv_forgotten" in support.read(f"hosts/{pk(Host, 'node-1')}/")
    assert "strict-1" not in support.read("hosts/", condition="troubled")


def test_the_list_filters_by_state_notice_class_and_project(world, support, made):
    noticed = {server for server in made.spot if world.status(server)["status"] == "terminating"}
    assert support.found(state__exact="deleted") == [made.deleted]
    assert set(support.found(notice="running")) == {*noticed, made.overdue}
    assert support.found(notice="overdue") == [made.overdue]
    assert support.found(notice="preempted")[1:] == [made.drilled, made.reclaimed]
    assert support.found(**{"class": "standard"}) == [made.standard]
    assert support.found(project=world.row(made.standard).project_id) == [made.standard]


def test_events_can_be_narrowed_to_what_staff_did(support, made):
    by_staff = support.read("events/", show="staff")
    assert "operator@example.com replacing a power supply" in by_staff and "is running" not in by_staff
    assert "plan small was changed" in support.read("events/", type="inventory.updated")
    forced = support.read("events/", type="spot.forced")
    assert "trainer was still on" in forced and "is running" not in forced
    of_server = support.read("events/", server_id=made.crashed)
    assert "crashed failed: the guest crashed." in of_server and "trainer" not in of_server
