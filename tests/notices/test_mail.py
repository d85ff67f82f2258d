"""Mail by waves, through a real SMTP server."""

import re
import ssl
from unittest.mock import Mock

import pytest
from django.core.mail.backends import locmem

from spotweb.accounts.access import PLATFORM
from spotweb.accounts.models import Membership, User
from spotweb.fleet.models import Image, Plan, Pool
from spotweb.notify import proof, wording
from spotweb.notify.models import Letter
from spotweb.reclaim import admission
from spotweb.servers import lifecycle, reasons
from tests.harness.services import Smtp

OWNER = "owner@acme.example.com"


class PickySmtp(Smtp):
    def __init__(self):
        super().__init__()
        self.refusals, self.lost = {}, 0

    async def handle_RCPT(self, server, session, envelope, address, options):
        envelope.rcpt_tos.append(address)
        return self.refusals.get(address, "250 OK")

    async def handle_DATA(self, server, session, envelope):
        accepted = await super().handle_DATA(server, session, envelope)
        return "451 try again" if len(self.messages) <= self.lost else accepted


@pytest.fixture
def smtp(settings):
    with PickySmtp() as smtp:
        options = {"host": "127.0.0.1", "port": smtp.port, "timeout": 15}
        settings.MAILERS = settings.MAILERS | {"transport": {"OPTIONS": options}}
        yield smtp


def part(message, kind="plain"):
    return message.get_body([kind]).get_content()


def many(world, count):
    world.apply('projects = [{ name = "acme", spot_quota = 1000 }]')
    plan, image, pool = Plan.objects.get(name="small"), Image.objects.get(name="debian"), Pool.objects.get(name="sim")
    project = Membership.objects.get(user__email=OWNER).project_id
    ids = admission.create(project, admission.Wish(plan=plan, image=image, pool=pool, spot=True), PLATFORM, count=count)
    world.settle()
    return ids


def test_two_hundred_servers_reclaimed_in_several_requests_are_one_message(world, smtp):
    ids = many(world, 200)
    for first in range(0, 200, 50):
        world.reclaim(*ids[first : first + 50], reason="room for globex")
        world.wait(0.3)
    world.wait(0.3)

    [message] = smtp.messages
    assert message["Subject"].startswith("[spotweb] 200 servers are being reclaimed from ")
    for text in (part(message), part(message, "html")):
        assert sorted(re.findall(r"/servers/(srv_\w+)", text)) == sorted(ids)
        assert world.status(ids[0])["terminate_at"][11:19] in text and "Save your work now" in text
        assert "globex" not in text and "operator" not in text
    assert len(part(message, "html")) < 50_000


def test_a_steady_trickle_of_notices_is_not_held_back(world, smtp):
    for server in many(world, 7):
        lifecycle.reclaim([server], PLATFORM, why=reasons.NAMED)
        world.wait(0.49)
    assert len(smtp.messages) == 1


def test_a_wave_too_long_to_list_says_how_many_are_left_out(world, smtp, monkeypatch):
    monkeypatch.setattr(wording, "MOST_LISTED", 2)
    world.reclaim(*many(world, 5))
    world.wait(1)
    assert "5 servers are" in smtp.messages[0]["Subject"] and "did not fit in this mail: 3." in part(smtp.messages[0])


def test_owners_hear_of_all_their_servers_and_members_of_those_they_created(world, smtp):
    world.user("viewer")
    world.user("member", email="idle@example.com")
    User.objects.filter(id=world.user("owner", email="locked@example.com").pk).update(is_active=False)
    servers = {
        "by-owner": world.owner,
        "by-member": world.api("member"),
        "elsewhere": world.api("owner", "other"),
        "by-leaver": world.api("member", "other"),
    }
    ids = [world.create(name, api=api) for name, api in servers.items()]
    Membership.objects.filter(user__email="member@other.example.com").delete()
    world.reclaim(*ids)
    world.wait(1)

    assert len(smtp.messages) == 3
    assert {message["To"]: {name for name in servers if name in part(message)} for message in smtp.messages} == {
        OWNER: {"by-owner", "by-member"},
        "member@acme.example.com": {"by-member"},
        "owner@other.example.com": {"elsewhere", "by-leaver"},
    }


@pytest.mark.parametrize(
    ("options", "subject", "said"),
    [
        ({}, "web is being reclaimed at", "The OS shutdown is sent at"),
        ({"preemption": "delete"}, "web is being reclaimed at", "deleted, with its disk"),
        ({"pool": "strict"}, "web is being reclaimed at", "with no shutdown signal"),
        ({"pool": "rapid"}, "web was reclaimed and is shutting down", "the shutdown is under way"),
    ],
)
def test_a_drill_is_marked_and_the_mail_says_what_will_happen(world, smtp, options, subject, said):
    world.create("web", **options)
    world.owner.post("servers/web/drill", {"delete": True})
    world.wait(1)
    [message] = smtp.messages
    assert message["Subject"].startswith(f"[spotweb] Drill: {subject}")
    assert said in part(message) and said in part(message, "html")


@pytest.mark.parametrize(("waits", "subject"), [([120], "is shutting down"), ([120, 30], "is already gone")])
def test_a_message_that_goes_out_late_says_so(world, smtp, waits, subject):
    server = world.create("web")
    smtp.stop()
    world.reclaim(server)
    for seconds in waits:
        world.wait(seconds)
    assert [letter.result for letter in proof.failing_letters()] == ["retrying"]
    smtp.start()
    world.wait(2)

    [message] = smtp.messages
    assert message["Subject"] == f"[spotweb] web was reclaimed and {subject}"
    assert "Save your work" not in part(message) and not proof.failing_letters()


def test_a_retry_keeps_its_message_id(world, smtp):
    smtp.lost = 1
    world.reclaim(world.create())
    for _ in range(3):
        world.wait(2)
    first, second = smtp.messages
    assert first["Message-ID"] == second["Message-ID"]


def test_a_refused_address_fails_at_once_and_a_deferred_one_after_a_day(world, smtp):
    for name in ("gone", "full"):
        world.user("owner", email=f"{name}@example.com")
    smtp.refusals = {"gone@example.com": "550 no such user", "full@example.com": "452 mailbox full"}
    world.reclaim(world.create())

    def results():
        return list(Letter.objects.order_by("recipient").values_list("result", flat=True))

    world.wait(1)
    assert results() == ["retrying", "failed", "sent"]
    world.wait(24 * 3600)
    assert results() == ["failed", "failed", "sent"]


def test_a_certificate_that_fails_is_tried_again(world, mailoutbox, monkeypatch):
    with monkeypatch.context() as expired:
        expired.setattr(locmem.EmailBackend, "send_messages", Mock(side_effect=ssl.SSLCertVerificationError))
        world.reclaim(world.create())
        world.wait(1)
    assert Letter.objects.get().result == "retrying"

    world.wait(2)

    assert len(mailoutbox) == 1
