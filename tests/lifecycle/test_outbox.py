from contextlib import closing, suppress
from datetime import timedelta

import pytest
from django.db import transaction

from spotweb.core import bell
from spotweb.events import outbox
from spotweb.events.models import Job
from spotweb.runtime import jobs, schedule


@pytest.fixture
def queue(world):
    Job.objects.all().delete()

    def add(subject, channel):
        outbox.enqueue([outbox.Order("test", subject, channel, "q")])
        return Job.objects.latest("id").pk

    return add


def dispatched():
    sent = []
    outbox.dispatch(["q"], lambda job_id, queue: sent.append(job_id))
    return sorted(sent)


def test_a_channel_runs_one_job_at_a_time_and_holds_up_no_other(queue):
    first, second, other = queue("1", "slow"), queue("2", "slow"), queue("3", "quick")
    assert dispatched() == [first, other]
    job = outbox.claim(first)
    assert (outbox.claim(first), outbox.claim(second), dispatched()) == (None, None, [])
    outbox.finish(job, again_in=None)
    assert dispatched() == [second]


def test_a_lost_message_is_sent_again_when_its_lease_runs_out(world, queue):
    job_id = queue("1", "a")
    assert (dispatched(), dispatched()) == ([job_id], [])
    world.now += outbox.LEASE
    assert dispatched() == [job_id]


def test_a_worker_that_lost_its_lease_cannot_settle_the_next_attempt(world, queue):
    job_id = queue("1", "a")
    first = outbox.claim(job_id)
    world.now += outbox.LEASE - timedelta(seconds=1)
    outbox.renew([first])
    world.now += outbox.LEASE - timedelta(seconds=1)
    assert dispatched() == []
    world.now += timedelta(seconds=1)
    assert dispatched() == [job_id]
    second = outbox.claim(job_id)
    outbox.finish(first, again_in=None)
    assert Job.objects.get().claim == second.claim


def test_a_job_that_raises_is_kept_and_retried(world, queue, monkeypatch):
    outcomes = [OSError("not yet"), None]

    def handler(subject):
        if error := outcomes.pop(0):
            raise error

    monkeypatch.setitem(schedule.HANDLERS, "test", handler)
    job_id = queue("1", "a")
    jobs.run_job(job_id)
    assert "not yet" in Job.objects.get().error
    assert outbox.dispatch(["q"], None) == world.now + timedelta(seconds=1)
    world.wait(1)
    assert (outcomes, Job.objects.count()) == ([], 0)


def test_twins_collapse_but_one_that_arrives_during_the_attempt_survives(queue):
    job_id, _twin = queue("1", "a"), queue("1", "a")
    job = outbox.claim(job_id)
    later = queue("1", "a")
    outbox.finish(job, again_in=None)
    assert dispatched() == [later]


@pytest.mark.django_db(transaction=True)
def test_the_bell_rings_on_commit_and_not_on_rollback():
    with closing(bell.listen()) as listener:
        with suppress(KeyError), transaction.atomic():
            bell.ring(bell.Topic.CHANGES)
            raise KeyError
        with transaction.atomic():
            bell.ring(bell.Topic.JOBS)
            assert listener.wait(0.05) == set()
        assert listener.wait(5) == {bell.Topic.JOBS}
