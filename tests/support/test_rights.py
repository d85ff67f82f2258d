import re

from django.contrib.auth import get_user
from django.test import Client

from spotweb.accounts.access import Right
from spotweb.accounts.models import Invitation, Token, User
from spotweb.events.models import Event
from spotweb.fleet.models import Host
from spotweb.notify.models import Letter
from spotweb.servers.models import Server
from spotweb.support.site import site
from tests.harness.site import PASSWORD
from tests.support.console import TOTP_SECRET, every_path, words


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
        assert operator.client.post(path, {"reason": "  "}).status_code == (400 if verb else 405), path
    assert Event.objects.count() == events


def test_a_verb_needs_the_csrf_token(world):
    server = world.create()
    reply = world.browser("support", enforce_csrf_checks=True).post(
        f"/admin/servers/{server}/promote/", {"reason": "x"}
    )
    assert reply.status_code == 403 and world.status(server)["status"] == "ok"


def test_the_stock_pages_that_would_bypass_the_rules_do_not_exist(world, operator):
    server = world.create()
    for path in [
        "login/",
        "password_change/",
        "autocomplete/",
        *(f"servers/{server}/{x}/" for x in ("change", "delete")),
    ]:
        assert operator.post(path, post="yes", state="deleted").status_code == 404, path
    assert operator.post("servers/", action="delete_selected", _selected_action=server, post="yes").status_code == 405
    assert world.server(server)["state"] == "running"


def test_a_second_factor_is_asked_for_on_the_way_to_the_console(world, made):
    User.objects.filter(email="owner@acme.example.com").update(staff_role="support")
    client = Client()
    reply = client.post(client.get("/admin/").url, {"login": "owner@acme.example.com", "password": PASSWORD})
    assert "/2fa/authenticate/" in reply.url
    assert not get_user(client).is_authenticated and client.get("/admin/").status_code == 302


def test_losing_the_staff_role_takes_effect_on_the_next_request(support):
    User.objects.filter(email="support@example.com").update(staff_role="")
    assert support.get("").status_code == 403


def test_no_page_shows_a_secret(world, operator, made, mailoutbox):
    Client().post("/accounts/password/reset/", {"email": "owner@acme.example.com"})
    world.settle()
    links = re.findall(r"/(?:invitations|reset/key)/([\w-]+)", " ".join(mail.body for mail in mailoutbox))
    assert len(links) == 2
    Letter.objects.update(result="failed", error=f"550 refused: /invitations/{links[0]} /reset/key/{links[1]}/")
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


def test_a_list_cannot_be_filtered_by_a_hidden_column(support):
    for path in ("users/?password__startswith=md5", "servers/?sealed_user_data__gt=", "hosts/?options__uri=x"):
        reply = support.get(path)
        assert reply.status_code == 400 and "This list has no such filter." in words(reply)


def test_what_people_typed_stays_text(world, operator):
    markup = "<img src=x onerror=alert(1)>"
    server = world.create(notes=markup)
    reclaim = world.reclaim(server, reason=markup)["id"]
    Server.objects.update(group=markup)
    for path in (
        "servers/",
        f"servers/{server}/",
        "reclaims/",
        f"reclaims/{reclaim}/",
        "events/",
        f"users/?q={markup}",
    ):
        page = operator.get(path).text
        assert markup not in page and "&lt;img src=x" in page, path
