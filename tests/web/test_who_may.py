"""Every URL of the dashboard, as everyone who should not get in."""

import pytest
from django.test import Client

from spotweb.accounts.access import PLATFORM
from spotweb.accounts.models import Invitation, Membership, Project, Token
from spotweb.events.models import Event
from spotweb.people import invitations
from spotweb.servers.provisioner import metadata_url
from spotweb.web import urls

#: Only looked at. A POST to them is a mistake that changes nothing.
PAGES = {"overview", "activity", "servers", "server", "run", "preemptions", "preemptions-csv", "members", "create"}
MANAGING = {"invite", "change-role", "remove-member", "withdraw", "tokens", "new-token", "revoke-token"}


@pytest.fixture
def paths(world):
    """Each URL name under a project, with a path to something real in `acme`."""
    server = world.create("web", settle=False)
    invitations.invite(Project.objects.get(name="acme"), "new@example.com", "member", PLATFORM)
    member = Membership.objects.get(user=world.user("member")).pk
    numbers = {"run": 1, "withdraw": Invitation.objects.get().pk, "revoke-token": Token.objects.get(kind="project").pk}
    routes = {entry.name: str(entry.pattern) for entry in urls.project if hasattr(entry, "name")}
    routes |= {entry.name: f"servers/<slug:server_id>/{entry.pattern}" for entry in urls.server}
    return {
        name: route.replace("<slug:server_id>", server).replace("<int:number>", str(numbers.get(name, member)))
        + f"?server={server}"
        for name, route in routes.items()
    }


def everything():
    return [list(model.objects.order_by("pk").values()) for model in (Event, Membership, Invitation, Token)]


def test_signed_out_every_page_leads_to_the_sign_in(paths):
    client, before = Client(), everything()
    for path in paths.values():
        for reply in client.get(f"/p/acme/{path}"), client.post(f"/p/acme/{path}"):
            assert reply.status_code == 302 and reply.url.startswith("/accounts/login/?next=/p/acme/"), path
    assert everything() == before


def test_another_projects_owner_finds_nothing(paths, reader):
    stranger = reader("owner", "other")
    before = everything()
    for path in paths.values():
        assert stranger.get(path).status_code == stranger.post(path).status_code == 404, path
    assert stranger.get("", X_Live="next-deadline").status_code == 404
    assert stranger.words(stranger.get("")) == stranger.words(stranger.get("/p/nowhere/"))
    assert everything() == before


def test_ids_of_another_project_are_not_found_under_ones_own(paths, reader, world):
    stranger = reader("owner", "other")
    before, data = everything(), {"confirm": "web", "role": "viewer", "notes": "mine"}
    for name, path in paths.items():
        if name.startswith("ticked") or any(character.isdigit() for character in path.partition("?")[0]):
            assert stranger.get(f"/p/other/{path}").status_code == 404, path
            assert stranger.post(f"/p/other/{path}", data).status_code == 404, path
    assert not stranger.get("/p/other/servers", X_Ticked=world.owner.get("servers/web").json()["id"]).context["rows"]
    assert everything()[:3] == before[:3]


def test_a_viewer_reads_and_changes_nothing(paths, reader):
    viewer = reader("viewer")
    before = everything()
    for name, path in paths.items():
        if name != "create-preview":
            assert viewer.get(path).status_code == (200 if name in PAGES else 403), path
            assert viewer.post(path, {"confirm": "web"}).status_code == 403, path
    assert everything() == before


@pytest.mark.parametrize("role", ["member", "operator"])
def test_only_owners_manage_members_and_tokens(paths, reader, role):
    someone = reader(role)
    for name in MANAGING:
        assert someone.get(paths[name]).status_code == someone.post(paths[name]).status_code == 403, name


def test_looking_changes_nothing_and_a_post_needs_the_csrf_token(paths, owner, world):
    forger, before = world.browser(enforce_csrf_checks=True), everything()
    for path in paths.values():
        assert owner.get(path).status_code in (200, 204, 409), path
        assert b"The form has expired" in forger.post(f"/p/acme/{path}").content, path
    assert everything() == before


def test_viewers_and_staff_see_no_secret_of_the_guest(world, reader, owner):
    server = world.create("web")
    assert metadata_url(server) in owner.text(f"servers/{server}")
    for role in ("viewer", "support", "operator"):
        page = reader(role).get(f"servers/{server}")
        assert b"spm_" not in page.content and b"spg_" not in page.content
        assert "console" not in page.context


def test_owners_never_learn_who_reclaimed_or_why(world, owner):
    server = world.create("web")
    world.reclaim(server, reason="for bigcorp")
    world.wait(120)
    world.wait(30)
    shown = [owner.get(path).content for path in ("", "activity", "preemptions", f"servers/{server}")]
    shown.append(owner.get("preemptions.csv").getvalue())
    for content in shown:
        assert b"web" in content and not any(word in content for word in (b"bigcorp", b"operator@", b"node-1"))


def test_staff_promote_with_a_reason_and_the_owner_sees_that_they_did(world, reader, owner):
    server, support = world.create("web"), reader("support")
    assert support.post(f"servers/{server}/promote").status_code == 400
    assert support.post(f"servers/{server}/promote", {"reason": "ticket 7"}).status_code == 302
    assert support.post(f"servers/{server}/stop", {"reason": "ticket 7"}).status_code == 403
    log = owner.text("activity")
    assert "support (support@example.com)" in log and "ticket 7" not in log


def test_an_expired_session_reloads_the_page_instead_of_filling_the_dialog(paths):
    reply = Client().get(f"/p/acme/{paths['server-promote']}", headers={"HX-Request": "true"})
    assert (reply.headers["HX-Refresh"], reply.content) == ("true", b"")
