"""Members, invitations, tokens, and the viewer's own account."""

import re

import pytest
from django.contrib.sessions.models import Session
from django.db import OperationalError
from django.test import Client

from spotweb.accounts.models import Invitation, Membership, Token, User
from spotweb.people import invitations
from spotweb.web import census
from tests.harness.site import PASSWORD
from tests.harness.world import Api


@pytest.fixture
def invite(world, owner, mailoutbox):
    def send(email):
        assert owner.post("members/invite", {"email": email, "role": "viewer"}).status_code == 302
        world.settle()
        return re.search(r"/invitations/\S+", mailoutbox[-1].body)[0]

    return send


def test_an_invitation_makes_an_account_once(invite, owner):
    link, newcomer = invite("New@example.com"), Client()
    assert "new@example.com Viewer" in owner.text("members") and "spi_" not in owner.text("members")
    assert b"too common" in newcomer.post(link, {"password": "password"}).content
    arrival = newcomer.post(link, {"password": PASSWORD}, follow=True)
    assert arrival.redirect_chain == [("/p/acme/", 302)] and b"You have joined acme" in arrival.content
    assert Client().get(link).status_code == 404


def test_an_invitation_is_no_way_into_an_existing_account(world, invite, owner, reader):
    invited = reader("owner", "other")
    link, stranger = invite("owner@other.example.com"), Client()
    assert stranger.post(link, {"password": "a new password"}).status_code == owner.post(link).status_code == 403
    assert stranger.get("/").url.startswith("/accounts/login/")
    assert invited.post(link).url == "/p/acme/"
    assert world.user("owner", "other").check_password(PASSWORD)


def test_a_withdrawn_or_old_invitation_stops_working(world, invite, owner):
    withdrawn = invite("a@example.com")
    owner.post(f"members/invitations/{Invitation.objects.get().pk}/withdraw")
    assert Client().get(withdrawn).status_code == 404
    old = invite("b@example.com")
    world.wait(8 * 86400)
    assert b"has expired" in Client().get(old).content


def test_roles_change_but_a_project_keeps_an_owner(world, owner, reader):
    member = reader("member")
    mine, theirs = (Membership.objects.get(role=role).pk for role in ("owner", "member"))
    assert "A project needs an owner" in owner.words(owner.post(f"members/{mine}/role", {"role": "viewer"}))
    assert owner.post(f"members/{mine}/remove").status_code == 409
    assert owner.post(f"members/{theirs}/role", {"role": "operator"}).status_code == 400
    owner.post(f"members/{theirs}/role", {"role": "owner"})
    assert owner.post(f"members/{mine}/remove").url == "/"
    assert "You are not in a project yet" in owner.text("/")
    assert member.get("tokens").status_code == 200


def test_a_token_is_shown_once_and_works_until_it_is_revoked(world, owner):
    reply = owner.post("tokens/new", {"name": "nightly", "days": 30, "read_only": "on"})
    assert "no-store" in reply.headers["Cache-Control"]
    api, token = Api(world, reply.context["secret"]), Token.objects.get(name="nightly")
    assert (token.expires_at - world.now).days == 30
    assert f"nightly spw_…{api.token[-4:]} read-only owner@acme.example.com Not yet" in owner.text("tokens")
    assert (api.get("servers").status_code, api.post("servers", {}).status_code) == (200, 403)
    assert "read-only owner@acme.example.com 20" in owner.text("tokens") and api.token not in owner.text("tokens")
    owner.post(f"tokens/{token.pk}/revoke")
    assert api.get("servers").status_code == 401


def test_issuing_and_revoking_a_token_show_in_the_log_without_its_secret(world, owner):
    secret = owner.post("tokens/new", {"name": "<b>nightly", "days": 30}).context["secret"]
    owner.post(f"tokens/{Token.objects.get(name='<b>nightly').pk}/revoke")
    log = world.owner.get("events")
    assert [(event["actor"], event["message"]) for event in log.json()["results"][-2:]] == [
        ("owner@acme.example.com", "The token “<b>nightly” was issued to owner@acme.example.com."),
        ("owner@acme.example.com", "The token “<b>nightly” of owner@acme.example.com was revoked."),
    ]
    assert secret not in log.text and "<b>nightly" not in owner.get("activity").text


def test_a_guests_token_cannot_be_revoked_by_its_number(world, owner):
    world.create()
    for number in Token.objects.get(kind="guest").pk, 10**30:
        assert owner.post(f"tokens/{number}/revoke").status_code == 404


def test_home_leads_to_the_project_last_chosen(world, owner):
    world.user("viewer", "other", email="owner@acme.example.com")
    owner.get("/p/other/")
    assert owner.get("/").url == "/p/other/"


def test_staff_without_a_project_are_shown_the_console(reader):
    assert "Open the support console" in reader("support").text("/")
    assert "spotweb adduser operator@example.com --project" in reader("operator").text("/")


def test_the_language_is_kept_on_the_user(world, owner):
    assert owner.post("/language", {"language": "it", "next": "https://elsewhere.example/"}).url == "/"
    owner.post("/language", {"language": "xx"})
    assert User.objects.get(email="owner@acme.example.com").language == "it"
    assert b'<html lang="it">' in world.browser().get("/p/acme/servers").content
    assert b'<html lang="en">' in Client().get("/accounts/login/").content


def test_a_password_is_reset_by_email(world, mailoutbox):
    client, email = Client(), world.user().email
    client.post("/accounts/password/reset/", {"email": email})
    world.settle()
    form = client.get(re.search(r"/accounts/password/reset/key/\S+", mailoutbox[-1].body)[0]).url
    client.post(form, {"password1": "another long one", "password2": "another long one"})
    assert client.post("/accounts/login/", {"login": email, "password": "another long one"}).url == "/"


@pytest.mark.parametrize(
    ("error", "status", "words"), [(OperationalError, 503, "does not answer"), (KeyError, 500, "went wrong")]
)
def test_a_failure_gets_a_page_that_gives_nothing_away(world, monkeypatch, error, status, words):
    def fail(*arguments):
        raise error("inner detail")

    monkeypatch.setattr(census, "under_notice", fail)
    reply = world.browser(raise_request_exception=False).get("/p/acme/")
    assert reply.status_code == status and words in reply.text and "inner detail" not in reply.text


def test_a_wrong_address_or_host_gets_a_styled_page(world):
    for reply, status in (
        (Client().get("/nowhere"), 404),
        (Client().get("/", headers={"Host": "elsewhere.example"}), 400),
    ):
        assert reply.status_code == status and "Back to the dashboard" in reply.text


def test_an_owner_who_leaves_cannot_come_back_by_their_own_invitation(world, invite, owner):
    link = invite("second-address@example.com")
    world.user("owner", email="heir@example.com")

    owner.post(f"members/{Membership.objects.get(user__email='owner@acme.example.com').pk}/remove")

    assert Client().get(link).status_code == 404


def test_a_deactivated_owner_does_not_count_as_the_one_who_remains(world, owner):
    User.objects.filter(id=world.user("owner", email="gone@example.com").pk).update(is_active=False)
    mine = Membership.objects.get(user__email="owner@acme.example.com")

    assert owner.post(f"members/{mine.pk}/remove").status_code == 409


def test_invitations_are_limited_by_the_hour(world, owner, monkeypatch):
    monkeypatch.setattr(invitations, "MOST_PER_HOUR", 2)
    replies = [owner.post("members/invite", {"email": "a@example.com", "role": "viewer"}) for _ in range(3)]

    assert "2 invitations an hour" in owner.words(replies[2]) and replies[1].status_code == 302


def test_a_reset_link_points_at_the_base_url_whatever_host_was_asked(world, mailoutbox, settings):
    Client().post("/accounts/password/reset/", {"email": world.user().email}, headers={"Host": "localhost:9999"})
    world.settle()

    assert f"{settings.BASE_URL}/accounts/password/reset/key/" in mailoutbox[0].body


def test_a_session_copied_from_the_database_signs_nobody_in(world):
    browser, thief = world.browser(), Client()
    thief.cookies["sessionid"] = Session.objects.get().session_key

    assert (browser.get("/p/acme/").status_code, thief.get("/p/acme/").status_code) == (200, 302)
    browser.post("/accounts/logout/")
    assert not Session.objects.exists()


def test_text_that_only_looks_like_a_time_stays_text(owner):
    assert "2027-13-01T00:00:00.000Z" in owner.words(owner.get("servers?state=2027-13-01T00:00:00.000Z"))
