from spotweb.accounts.models import Project
from spotweb.notify.models import Letter
from tests.support.console import words


def test_support_promotes_and_the_owner_sees_who_but_not_why(world, support):
    server = world.create("web", settle=False)
    assert "from 0.012 to 0.040 EUR" in support.read(f"servers/{server}/promote/")
    page = support.do(f"servers/{server}/promote/", reason="asked by phone")
    assert "web is now a standard server." in page and "support@example.com asked by phone" in page
    assert world.status(server)["status"] == "promoted"
    [event] = world.events(server, "spot.promoted")
    assert event["actor"] == "support (support@example.com)" and "phone" not in str(event)


def test_a_promotion_that_lost_the_race_says_since_when(world, support):
    server = world.create(settle=False)
    world.reclaim(server)
    reply = support.post(f"servers/{server}/promote/", reason="asked by phone")
    assert reply.status_code == 409
    assert f"under notice since {world.now:%Y-%m-%d %H:%M:%S} UTC" in words(reply)


def test_staff_cannot_promote_past_a_quota(world, support):
    server = world.create(settle=False)
    Project.objects.update(standard_quota=0)
    reply = support.post(f"servers/{server}/promote/", reason="asked by phone")
    assert reply.status_code == 409 and "quota for standard servers is 0" in words(reply)


def test_a_notice_is_resent_and_no_deadline_moves(world, support, mailoutbox):
    server = world.create("web", settle=False)
    assert support.post(f"servers/{server}/resend/", reason="lost").status_code == 409
    world.reclaim(server)
    world.wait(5)
    deadline = world.status(server)["terminate_at"]
    support.do(f"servers/{server}/resend/")
    assert [mail.to for mail in mailoutbox] == [["owner@acme.example.com"]] * 2
    assert world.status(server)["terminate_at"] == deadline
    assert world.events(server, "spot.notice_resent")[0]["actor"] == "support (support@example.com)"


def test_mail_with_no_mail_server_shows_as_kept_not_sent(world, support, settings, tmp_path):
    settings.KEPT_MAIL_DIR = tmp_path
    world.reclaim(world.create("web", settle=False))
    world.wait(5)
    assert "Mail is kept, not sent." in support.read("")
    assert "owner@acme.example.com Notice for 1 server Kept, not sent" in support.read("letters/")
    letter = support.read(f"letters/{Letter.objects.get().pk}/")
    assert "kept, not sent, because no mail server was set" in letter and "web acme" in letter
