from datetime import timedelta
from itertools import pairwise

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext
from hypothesis import given
from hypothesis import strategies as st
from standardwebhooks import Webhook as Verifier
from standardwebhooks import WebhookVerificationError

from spotweb.accounts.access import PLATFORM
from spotweb.accounts.models import Project
from spotweb.events import log
from spotweb.events.models import Job
from spotweb.events.types import Type
from spotweb.notify import proof
from spotweb.runtime import jobs
from spotweb.webhooks import courier, deliveries, retries, verbs
from spotweb.webhooks.models import Attempt, Delivery, Webhook
from tests.harness.receiver import Receiver, hang_up, reply
from tests.harness.world import parse


def listed(world, hook):
    return world.owner.get(f"{hook['path']}/deliveries?limit=1000").json()["results"]


def retry_until(world, moment):
    """Run the webhook's job at each moment that it asks for, and nothing else."""
    while (job := Job.objects.filter(kind=deliveries.SEND).order_by("run_at").first()) and job.run_at <= moment:
        world.now = max(world.now, job.run_at)
        jobs.run_job(job.pk)


def note(count, project="acme"):
    for _ in range(count):
        log.record(Type.PROJECT_UPDATED, Project.objects.get(name=project).pk, PLATFORM)


def test_a_notice_arrives_signed_and_is_the_event_that_the_api_shows(world, receiver, hook):
    server = world.create("web")
    world.reclaim(server, reason="room for globex")

    [call], [event] = receiver.calls, world.events(server, "spot.notice")
    assert Verifier(hook["secret"]).verify(call.body, call.headers) == {
        "type": "spot.notice",
        "timestamp": event["at"],
        "data": event | {"server_name": "web", "project": "acme"},
    }
    assert call.json["data"]["data"]["terminate_at"] == world.status(server)["terminate_at"]
    assert b"globex" not in call.body and b"operator@" not in call.body
    with pytest.raises(WebhookVerificationError):
        Verifier(hook["secret"]).verify(call.body.replace(b"web", b"wab"), call.headers)


@pytest.mark.parametrize(
    ("events", "expected"),
    [
        (["spot.*"], {"spot.notice", "spot.shutdown_sent", "spot.forced", "spot.terminated"}),
        (["server.stopped", "spot.forced"], {"server.stopped", "spot.forced"}),
    ],
)
def test_a_filter_picks_types_and_families(world, receiver, events, expected):
    world.owner.post("webhooks", {"url": receiver.url, "events": events})
    world.preempt(world.create())
    assert sorted(receiver.types()) == sorted(expected)


def test_each_webhook_gets_its_own_projects_events_once_from_when_it_was_made(world, receiver, monkeypatch):
    monkeypatch.setattr(deliveries, "EVENTS_PER_TURN", 4)
    monkeypatch.setattr(deliveries, "SLACK", 3)
    other, expected = world.api("owner", "other"), {}
    for name, api, project in [("a", world.owner, "acme"), ("b", other, "other"), ("c", world.owner, "acme")]:
        note(3, project)
        api.post("webhooks", {"url": f"{receiver.url}/{name}"})
        expected[f"/hook/{name}"] = api, api.get("events?limit=1000").json()["results"][-1]["id"]
    note(9, "other")
    note(2)
    while deliveries.fan_out():
        pass
    world.settle()

    for path, (api, after) in expected.items():
        got = sorted(call.json["data"]["id"] for call in receiver.calls if call.path == path)
        assert got == [event["id"] for event in api.get(f"events?after={after}").json()["results"]] != []


def test_a_repeated_reclaim_is_told_once_and_its_retry_keeps_its_id(world, receiver, hook, mailoutbox):
    receiver.script = [500]
    server = world.create()
    world.reclaim(server)
    deadline = world.status(server)["terminate_at"]
    world.reclaim(server)
    world.wait(1)
    world.wait(60)

    first, second = receiver.calls
    assert (first.id, first.body) == (second.id, second.body)
    assert int(second.headers["webhook-timestamp"]) == int(first.headers["webhook-timestamp"]) + 1
    assert Verifier(hook["secret"]).verify(second.body, second.headers)
    assert len(world.events(server, "spot.notice")) == len(mailoutbox) == 1
    assert world.status(server)["terminate_at"] == deadline
    detail = world.owner.get(f"{hook['path']}/deliveries/{first.id}").json()
    assert [attempt["status"] for attempt in detail["attempts"]] == [500, 204]
    assert (detail["result"], detail["payload"]) == ("delivered", first.json)


def test_retries_are_fast_inside_the_notice_then_back_off_for_a_day(world, receiver, hook):
    receiver.usual, receiver.script = hang_up, [500] * 8
    world.reclaim(world.create())
    start = world.now
    retry_until(world, start + timedelta(days=3))

    times = [(at - start).total_seconds() for at in Attempt.objects.values_list("at", flat=True)]
    assert len([at for at in times if at < 120]) >= 12
    assert max(later - at for at, later in pairwise(times) if at < 150) < 11
    assert 24 * 3600 <= times[-1] < 25.1 * 3600 and len(times) < 70
    assert [(row["result"], row["next_attempt_at"]) for row in listed(world, hook)] == [("failed", None)]


def test_a_long_notice_is_retried_fast_to_its_end(world, receiver, hook):
    world.apply('pools = [{ name = "main", notice_seconds = 600 }]')
    receiver.usual = 500
    world.reclaim(world.create())
    world.wait(400)
    world.wait(10)
    assert parse(listed(world, hook)[0]["next_attempt_at"]) == world.now + timedelta(seconds=10)


@given(st.timedeltas(timedelta(0), timedelta(days=2)), st.booleans())
def test_a_retry_is_never_at_once_and_never_over_an_hour_away(age, urgent):
    start = parse("2027-01-04T10:00:00Z")
    due = retries.next_attempt(Delivery(event_id=1, queued_at=start, urgent=urgent), start + age)
    assert (due is None) == (age >= timedelta(days=1))
    assert due is None or 1 <= (due - start - age).total_seconds() <= (10 if urgent else 3600)


def test_a_message_that_is_always_refused_holds_up_no_other(world, receiver, hook):
    receiver.usual = lambda handler: handler.reply(400 if b'"bad"' in receiver.calls[-1].body else 204)
    world.reclaim(world.create("bad"))
    world.reclaim(world.create("good"))
    assert [row["result"] for row in listed(world, hook)] == ["retrying", "delivered"]


def test_a_receiver_that_is_down_is_left_alone_until_a_notice_which_goes_first(world, receiver, monkeypatch):
    monkeypatch.setattr(courier, "IN_FLIGHT", 1)
    server = world.create()
    hook = {"path": "webhooks/" + world.owner.post("webhooks", {"url": receiver.url}).json()["id"]}
    receiver.usual = hang_up
    note(20)
    world.settle()
    world.wait(3600)
    assert len(receiver.calls) == 2
    assert {row["result"] for row in listed(world, hook)} == {"retrying", "held"}
    assert [row["count"] for row in proof.failing_webhooks()] == [20]
    assert world.owner.get(hook["path"]).json()["failing_since"]

    receiver.usual = 204
    world.reclaim(server)
    assert receiver.types()[2] == "spot.notice"
    world.wait(3600)
    assert {row["result"] for row in listed(world, hook)} == {"delivered"}
    assert world.owner.get(hook["path"]).json()["failing_since"] is None


@pytest.mark.parametrize(("asked", "heeded"), [("40", 40), ("9" * 30, 300), ("soon", 1)])
def test_retry_after_is_heeded_up_to_five_minutes(world, receiver, hook, asked, heeded):
    receiver.script = [reply(429, Retry_After=asked)]
    world.reclaim(world.create())
    world.wait(heeded - 0.5)
    assert len(receiver.calls) == 1
    world.wait(0.5)
    assert len(receiver.calls) == 2


def test_410_disables_the_webhook_until_its_owner_enables_it_and_redelivers(world, receiver, hook):
    receiver.script = [410]
    world.reclaim(world.create("first"))
    world.reclaim(world.create("while-disabled"))
    world.wait(60)
    assert len(receiver.calls) == 1
    assert world.owner.get(hook["path"]).json()["state"] == "gone"
    assert len(world.owner.get("events?type=webhook.disabled").json()["results"]) == 1
    assert world.owner.post(f"{hook['path']}/redeliver-failed").json()["code"] == "invalid_state"

    world.owner.patch(hook["path"], {"enabled": True})
    assert world.owner.post(f"{hook['path']}/redeliver-failed").json() == {"count": 1}
    world.settle()
    assert [call.json["data"]["server_name"] for call in receiver.calls] == ["first", "first"]


def test_a_redelivery_keeps_its_id_and_the_time_of_the_first_success(world, receiver, hook):
    world.reclaim(world.create())
    [before] = listed(world, hook)
    world.wait(30)
    assert world.owner.post(f"{hook['path']}/deliveries/{before['id']}/redeliver").status_code == 202
    world.settle()
    assert [call.id for call in receiver.calls] == [before["id"]] * 2
    assert listed(world, hook) == [before]


def test_a_test_is_sent_once_whatever_the_filter(world, receiver, hook):
    receiver.usual = reply(500, b"no \0 such \xff route")
    first, again = (world.owner.post(f"{hook['path']}/test").json()["id"] for _ in range(2))
    world.wait(0)
    world.wait(60)
    detail = world.owner.get(f"{hook['path']}/deliveries/{first}").json()
    assert first == again and receiver.types() == ["webhook.test"]
    assert (detail["result"], detail["attempts"][0]["reply"]) == ("failed", "no \ufffd such \ufffd route")
    assert not proof.failing_deliveries()


def test_a_replaced_secret_still_verifies_for_a_day(world, receiver, hook):
    new = world.owner.post(f"{hook['path']}/rotate-secret").json()["secret"]
    for _ in range(2):
        world.owner.post(f"{hook['path']}/test")
        world.settle()
        world.wait(24 * 3600)

    during, after = receiver.calls
    assert Verifier(new).verify(during.body, during.headers) == Verifier(hook["secret"]).verify(
        during.body, during.headers
    )
    sent_at = parse(after.json["timestamp"])
    assert after.headers["webhook-signature"] == Verifier(new).sign(after.id, sent_at, after.body.decode())


def test_a_corrected_url_gets_what_is_owed_at_once(world, receiver, hook):
    receiver.usual = hang_up
    world.reclaim(world.create())
    world.wait(3600)
    with Receiver() as corrected:
        world.owner.patch(hook["path"], {"url": corrected.url})
        world.settle()
    assert corrected.types() == ["spot.notice"]


def test_a_webhook_deleted_in_mid_request_is_not_retried(world, receiver, hook, monkeypatch):
    def carry(url, messages):
        verbs.delete(hook["id"], PLATFORM)
        return [courier.Answer(0, status=500)]

    monkeypatch.setattr(courier, "carry", carry)
    world.reclaim(world.create())
    assert list(Delivery.objects.values_list("result", "next_at")) == [("failed", None)]
    assert list(Webhook.objects.values_list("state", "sealed_url", "sealed_secret")) == [("deleted", "", "")]


def test_after_thirty_days_only_the_proof_of_notices_is_left(world, receiver, monkeypatch):
    world.owner.post("webhooks", {"url": receiver.url})
    world.preempt(world.create("web"))
    world.wait(29 * 24 * 3600)
    assert Attempt.objects.count() == Delivery.objects.count() > 4

    monkeypatch.setattr(deliveries, "PRUNED_PER_TURN", 3)
    world.now += timedelta(days=2)
    while deliveries.prune():
        pass
    assert [delivery.type for delivery in Delivery.objects.all()] == ["spot.notice"] and not Attempt.objects.exists()
    assert world.owner.get("servers/web/runs").json()["results"][0]["proof"]["webhooks"][0]["delivered_at"]


def test_queries_do_not_grow_with_the_events_of_a_round(world, receiver, monkeypatch):
    monkeypatch.setattr(courier, "START_SECONDS", 60)
    webhook, counts = world.owner.post("webhooks", {"url": receiver.url}).json()["id"], []
    for events in (2, 40):
        note(events)
        with CaptureQueriesContext(connection) as queries:
            deliveries.fan_out()
            deliveries.send(webhook)
        counts.append(len(queries))
    assert len(receiver.calls) == 42 and counts[0] == counts[1]
