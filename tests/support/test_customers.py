import re

from allauth.mfa.models import Authenticator
from allauth.mfa.totp.internal.auth import TOTP

from spotweb.accounts.models import Invitation, Membership, Project, User
from spotweb.people import invitations
from tests.support.console import TOTP_SECRET, pk, words

STAFF = "support (operator@example.com)"


def last_event(api):
    event = api.get("events?limit=1000").json()["results"][-1]
    assert "4711" not in str(event)
    return event["type"], event["actor"]


def test_a_new_project_gets_its_first_owner_by_invitation(operator, mailoutbox):
    assert "no active owner" in operator.do("projects/add/", name="Lab", spot_quota=5, standard_quota=1)
    invite = f"projects/{pk(Project, 'lab')}/invite/"
    operator.do(invite, email="mistyped@example.com")
    assert "head@lab.example.com Invited" in operator.do(invite, email="Head@lab.example.com")
    assert Invitation.objects.get().email == "head@lab.example.com"

    invitations.accept(re.search(r"spi_\w+", mailoutbox[-1].body)[0], "a long enough password")
    assert Membership.objects.get(project__name="lab").role == "owner"


def test_staff_cannot_invite_themselves_into_a_project_that_has_an_owner(operator):
    reply = operator.post(f"projects/{pk(Project, 'acme')}/invite/", email="operator@example.com", reason="curious")
    assert reply.status_code == 409 and not Invitation.objects.exists()


def test_a_suspension_stops_nothing_but_lets_nothing_start(world, operator):
    server, project = world.create(), f"projects/{pk(Project, 'acme')}/"
    operator.do(f"{project}suspend/")
    assert last_event(world.owner) == ("project.updated", STAFF)
    assert "1 of 7" in operator.do(f"{project}edit/", spot_quota=7, standard_quota=1)
    assert world.server(server)["state"] == "running"
    assert world.owner.post("servers", {"plan": "small", "image": "debian"}).json()["code"] == "project_suspended"
    operator.do(f"{project}resume/")
    assert world.server(world.create())["state"] == "running"


def test_a_reset_of_mfa_is_told_to_the_user_and_to_each_of_their_projects(world, operator, mailoutbox):
    user, other = world.user(), world.api("owner", "other")
    world.user("viewer", "other", email=user.email)
    path = f"users/{user.pk}/reset-mfa/"
    assert operator.post(path, reason="lost phone").status_code == 409

    TOTP.activate(user, TOTP_SECRET)
    operator.do(path)
    assert not Authenticator.objects.exists()
    assert last_event(world.owner) == last_event(other) == ("member.mfa_reset", STAFF)
    assert mailoutbox[-1].to == [user.email] and "two-factor" in mailoutbox[-1].subject


def test_a_deactivated_user_loses_sessions_and_tokens_until_reactivated(world, operator):
    user, session, viewer = f"users/{world.user().pk}/", world.browser(), world.api("viewer")
    assert "No active owner would be left to get the notices of: acme." in operator.read(f"{user}deactivate/")
    operator.do(f"{user}deactivate/")
    assert world.owner.get("servers").status_code == session.get("/api/v2/servers?project=acme").status_code == 401
    assert last_event(viewer) == ("user.updated", STAFF)
    operator.do(f"{user}reactivate/")
    assert world.owner.get("servers").status_code == 200


def test_the_staff_role_is_given_and_taken(world, operator, support):
    path = f"users/{world.user('support').pk}/staff-role/"
    operator.do(path, role="operator")
    assert support.get("plans/add/").status_code == 200
    operator.do(path, role="none")
    assert support.get("").status_code == 403


def test_operators_cannot_lock_themselves_out_or_shed_their_own_second_factor(world, operator):
    me = world.user("operator")
    TOTP.activate(me, TOTP_SECRET)
    for verb in ("deactivate", "staff-role", "reset-mfa"):
        reply = operator.post(f"users/{me.pk}/{verb}/", role="none", reason="oops")
        assert reply.status_code == 409 and "your own account" in words(reply)
    assert User.objects.filter(pk=me.pk, is_active=True, staff_role="operator", authenticator__isnull=False).exists()
