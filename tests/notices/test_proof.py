import smtplib

from django.core.mail.backends.locmem import EmailBackend
from django.template.loader import render_to_string

from spotweb.notify import proof
from spotweb.servers.models import Run
from tests.harness.world import parse


def shown(api, server):
    return api.get(f"servers/{server}/runs").json()["results"][-1]["proof"]


def test_the_proof_says_when_the_mail_was_accepted_the_webhook_answered_and_the_guest_saw_it(world, receiver, hook):
    receiver.script = [500]
    server = world.create()
    assert shown(world.owner, server) is None
    world.reclaim(server)
    noticed = world.now
    assert [(row["result"], row["answer"]) for row in shown(world.owner, server)["webhooks"]] == [
        ("retrying", "HTTP 500")
    ]
    world.wait(0.5)
    world.wait(0.5)
    world.owner.get(f"servers/{server}/spot-status")
    world.wait(2)
    world.guest_api(server).get(f"servers/{server}/spot-status")
    world.owner.delete(hook["path"])
    world.owner.delete(f"servers/{server}")
    world.wait(200)

    told = shown(world.api("viewer"), server)
    moments = told["emails"][0]["accepted_at"], told["webhooks"][0]["delivered_at"], told["guest_saw_at"]
    mail, webhook, guest = ((parse(moment) - noticed).total_seconds() for moment in moments)
    assert mail == 0.5 and 1 <= webhook < 3 and guest == 3
    assert (told["webhooks"][0]["webhook"], told["webhooks"][0]["host"]) == (hook["id"], "127.0.0.1")
    assert world.api("owner", "other").get(f"servers/{server}/runs").status_code == 404


def test_each_run_has_its_own_proof(world, hook, django_assert_num_queries):
    server = world.create()
    for _ in range(2):
        world.preempt(server)
        world.owner.post(f"servers/{server}/start")
        world.settle()
    with django_assert_num_queries(3):
        proofs = proof.of(Run.objects.all())
    assert [(len(each.emails), len(each.webhooks)) for each in proofs.values()] == [(1, 1)] * 2


def test_only_staff_learn_what_the_mail_server_said(world, monkeypatch):
    def refuse(*arguments):
        raise smtplib.SMTPException("<relay.internal> is down")

    monkeypatch.setattr(EmailBackend, "send_messages", refuse)
    server = world.create()
    world.reclaim(server)
    world.wait(1)

    def panel(**options):
        [told] = proof.of(Run.objects.all(), **options).values()
        return render_to_string("webhooks/proof.html", {"proof": told})

    assert "relay.internal" in shown(world.api("support"), server)["emails"][0]["error"]
    assert shown(world.owner, server)["emails"][0]["error"] is None
    assert "&lt;relay.internal&gt;" in panel(for_staff=True)
    assert "relay.internal" not in panel() and "Failed, retrying" in panel()


def test_a_resent_notice_is_a_second_receipt(world, mailoutbox):
    server = world.create()
    world.reclaim(server)
    world.wait(1)
    assert world.api("support").post(f"servers/{server}/resend-notice", {"reason": "lost"}).status_code == 202
    world.settle()
    assert len(mailoutbox) == len(shown(world.owner, server)["emails"]) == 2
