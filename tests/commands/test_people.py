"""`adduser` and `token`."""

import re
from io import StringIO

import pytest
from django.contrib.auth import authenticate
from django.contrib.auth.hashers import MD5PasswordHasher
from django.core.management import CommandError, call_command
from django.db import connection

from spotweb.accounts.access import PLATFORM
from spotweb.accounts.models import Membership, Project, User
from spotweb.events.models import Event
from spotweb.people import invitations
from tests.harness.world import Api


@pytest.fixture
def run(world, monkeypatch):
    def run(line, stdin=""):
        monkeypatch.setattr("sys.stdin", StringIO(stdin))
        call_command(*line.split(), stdout=(printed := StringIO()))
        return printed.getvalue()

    return run


def test_a_new_user_owns_a_new_project_and_gets_a_working_token(world, run, rf):
    run("adduser Ada@Example.com --project Lab --password-stdin", "a long password\r\n")

    printed = run("token ada@example.com --project lab")

    assert authenticate(rf.get("/"), email="ada@example.com", password="a long password")
    assert Membership.objects.get(project__name="lab").role == "owner"
    assert printed.count("\n") == 1
    assert Api(world, printed.strip()).post("servers", {"plan": "small", "image": "debian"}).json()["project"] == "lab"


def test_no_password_is_hashed_under_the_write_lock(world, run, monkeypatch, mailoutbox):
    invitations.invite(Project.objects.get(name="acme"), "invited@example.com", "viewer", PLATFORM)
    world.settle()
    depths, encode = [], MD5PasswordHasher.encode
    monkeypatch.setattr(
        MD5PasswordHasher, "encode", lambda *given: depths.append(len(connection.atomic_blocks)) or encode(*given)
    )

    run("adduser new@example.com --password-stdin", "a long password")
    run("adduser new@example.com --password-stdin", "another long password")
    invitations.accept(re.search(r"spi_\w+", mailoutbox[-1].body)[0], "a long password")

    assert depths == [len(connection.atomic_blocks)] * 3
    assert User.objects.get(email="new@example.com").check_password("another long password")


def test_a_user_made_with_no_password_cannot_sign_in_with_an_empty_one(run):
    run("adduser new@example.com")

    assert not User.objects.get(email="new@example.com").has_usable_password()


def test_repeating_adduser_does_not_raise_a_role(run):
    run("adduser new@example.com --project acme --role viewer")
    run("adduser new@example.com --project acme")

    assert Membership.objects.get(user__email="new@example.com").role == "viewer"


def test_staff_and_read_only_tokens(world, run):
    run("adduser new@example.com --staff operator")

    api = Api(world, run("token new@example.com --read-only").strip())

    assert api.get("hosts").status_code == 200
    assert api.post("reclaims", {"host": "node-1", "reason": "x"}).status_code == 403


@pytest.mark.parametrize(
    ("line", "complaint"),
    [
        ("adduser nobody", "email: Enter a valid email address"),
        ("adduser new@example.com --project a_b", "--project:"),
        ("adduser new@example.com --role viewer", "--role needs --project"),
        ("adduser new@example.com --password-stdin", "password: This password is too short"),
        ("adduser owner@acme.example.com --project acme --role viewer", "needs an owner"),
        ("token new@example.com", "no active user"),
        ("token owner@acme.example.com", "is not staff"),
        ("token owner@acme.example.com --project other", "is not a member"),
        ("token owner@acme.example.com --project none", "no project none"),
    ],
)
def test_a_mistake_is_named(run, line, complaint):
    with pytest.raises(CommandError, match=complaint):
        run(line)

    assert not User.objects.filter(email="new@example.com").exists()


def test_staff_tokens_can_be_revoked(world, run):
    assert run("token operator@example.com --revoke-all") == "Tokens revoked: 1.\n"

    assert (world.operator.get("servers").status_code, world.owner.get("servers").status_code) == (401, 200)
    assert list(Event.objects.filter(type="token.revoked").values_list("project", "staff")) == [(None, "command line")]
