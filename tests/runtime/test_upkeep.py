"""Health, pruning, and how the clock and the workers meet a broker or a database that fails."""

import os
import ssl
import threading
from datetime import timedelta

from django.core.mail import send_mail
from django.db import OperationalError
from django.test import Client

from spotweb.events import heartbeats, outbox
from spotweb.events.models import Job
from spotweb.notify.models import Letter
from spotweb.runtime import broker, jobs, schedule

EVERYONE = [heartbeats.CLOCK, outbox.DRIVERS, outbox.NOTIFICATIONS]


def health():
    reply = Client().get("/healthz")
    return reply.status_code, reply.json().get("message")


def full_disk(*args):
    raise OperationalError("database or disk is full")


def owe(*channels):
    Job.objects.all().delete()
    outbox.enqueue(outbox.Order("test", "", channel, "q") for channel in channels)
    return list(Job.objects.order_by("id").values_list("id", flat=True))


def test_healthz_names_what_has_stalled(world, monkeypatch):
    heartbeats.beat(EVERYONE)
    assert health() == (200, None)
    world.now += timedelta(seconds=20)
    heartbeats.beat(EVERYONE[1:])
    assert health() == (503, "The clock is not running.")
    heartbeats.beat(EVERYONE)
    assert health() == (503, "A job has waited 20 s for a worker. Check the broker.")
    monkeypatch.setattr(heartbeats, "beat", full_disk)
    assert health() == (503, "The database takes no writes. Its disk may be full.")
    assert Client().get("/livez").status_code == 200


def test_old_mail_is_pruned_but_the_proof_of_a_notice_stays(world, settings, tmp_path):
    world.preempt(world.create())
    send_mail("Reset", "link", None, ["old@example.com"])
    world.wait(29 * 86_400)
    send_mail("Reset", "link", None, ["new@example.com"])
    world.settle()
    settings.KEPT_MAIL_DIR = tmp_path
    for name, days in (("old.log", 29), ("new.log", 0)):
        (tmp_path / name).touch()
        os.utime(tmp_path / name, (0, (world.now - timedelta(days)).timestamp()))
    world.wait(2 * 86_400)
    assert {letter.recipient for letter in Letter.objects.all()} == {"owner@acme.example.com", "new@example.com"}
    assert [path.name for path in tmp_path.iterdir()] == ["new.log"]


def test_a_broker_that_is_down_costs_one_try_and_holds_no_job_back(world):
    ids, tries, sent = owe("a", "b", "c"), [], []

    def down(job_id, queue):
        tries.append(job_id)
        raise outbox.Unsent

    assert outbox.dispatch(["q"], down) == world.now + outbox.RESEND
    outbox.dispatch(["q"], lambda job_id, queue: sent.append(job_id))
    assert (len(tries), sorted(sent)) == (1, ids)


def test_a_worker_that_is_ending_hands_its_messages_back(world, monkeypatch):
    ids, sent = owe("a"), []
    monkeypatch.setattr(jobs, "closing", threading.Event())
    jobs.closing.set()
    outbox.dispatch(["q"], lambda job_id, queue: jobs.run_job(job_id))
    outbox.dispatch(["q"], lambda job_id, queue: sent.append(job_id))
    assert sent == ids


def test_a_job_does_not_back_off_for_its_database(world, monkeypatch):
    monkeypatch.setitem(schedule.HANDLERS, "test", full_disk)
    owe("a")
    for _ in range(5):
        world.wait(1)
    assert Job.objects.get().run_at - world.now < timedelta(seconds=1)


def test_a_tls_broker_must_show_a_good_certificate(settings):
    settings.BROKER_URL = "rediss://127.0.0.1:6380/0"
    assert broker.new_app().connection_for_write().ssl["ssl_cert_reqs"] == ssl.CERT_REQUIRED
