from datetime import timedelta

import pytest

from spotweb.drivers.base import Power
from spotweb.events.models import Job
from spotweb.runtime import jobs
from spotweb.servers import deadlines, lifecycle
from spotweb.servers.states import Ending
from tests.harness.world import parse


def test_a_reclaim_gives_notice_then_shuts_down_then_forces(world):
    server = world.create("web")
    world.reclaim(server)
    notice = world.status(server)
    assert (notice["status"], notice["cause"]) == ("terminating", "reclaim")
    assert parse(notice["terminate_at"]) - parse(notice["notified_at"]) == timedelta(seconds=120)
    assert parse(notice["force_at"]) - parse(notice["terminate_at"]) == timedelta(seconds=30)

    world.wait_until(notice["terminate_at"], -0.001)
    assert world.guest(server).signalled_at is None
    world.wait_until(notice["terminate_at"])
    assert world.guest(server).signalled_at == parse(notice["terminate_at"])
    assert world.server(server)["state"] == "stopping"

    world.wait_until(notice["force_at"], -0.001)
    assert world.guest(server).forced_at is None
    world.wait_until(notice["force_at"])
    ended = world.status(server)
    assert (ended["status"], ended["terminated_at"]) == ("terminated", notice["force_at"])
    assert world.history(server)[3:] == [
        "spot.notice", "spot.shutdown_sent", "spot.forced", "spot.terminated", "server.stopped",
    ]  # fmt: skip
    assert world.events(server, "spot.notice")[0]["code"] == "instance.00002"


def test_a_server_stays_running_until_its_shutdown_is_really_sent(world):
    server = world.create()
    world.reclaim(server)
    world.stage.unreachable.add("node-1")
    world.wait(125)
    assert (world.server(server)["state"], world.status(server)["shutdown_sent_at"]) == ("running", None)


def test_a_late_shutdown_still_gets_the_whole_grace(world):
    server = world.create()
    world.reclaim(server)
    promised = world.status(server)
    world.wait(1000)
    late = world.status(server)
    assert parse(late["off_by"]) - world.guest(server).signalled_at == timedelta(seconds=30)
    assert (late["terminate_at"], late["force_at"]) == (promised["terminate_at"], promised["force_at"])
    world.wait_until(late["off_by"], -0.001)
    assert world.guest(server).forced_at is None
    world.wait(0.001)
    assert world.status(server)["status"] == "terminated"


def test_a_pool_with_no_grace_cuts_the_power_at_terminate_at_with_no_signal(world):
    server = world.create(pool="strict")
    world.reclaim(server)
    world.wait_until(world.status(server)["terminate_at"])
    status = world.status(server)
    assert world.guest(server).signalled_at is None
    assert (status["terminated_at"], status["shutdown_sent_at"]) == (status["terminate_at"], None)


def test_a_pool_with_no_notice_signals_at_once(world):
    server = world.create(pool="rapid")
    world.reclaim(server)
    assert world.guest(server).signalled_at == parse(world.status(server)["notified_at"])


def test_a_run_keeps_the_timings_that_its_pool_had_at_boot(world):
    server = world.create()
    world.apply('pools = [{ name = "main", notice_seconds = 1, grace_seconds = 1 }]')
    world.reclaim(server)
    assert world.events(server, "spot.notice")[0]["data"]["notice_seconds"] == 120


def test_shutdowns_are_logged_clean_or_forced_with_the_time_they_got(world):
    slow, endless = world.create(), world.create()
    world.reclaim(slow, endless)
    world.wait(120)
    world.wait(25)
    world.power_off(slow)
    world.wait(2)
    endings = [world.events(server, "spot.terminated")[0]["data"] for server in (slow, endless)]
    assert [(data["ending"], round(data["seconds_used"])) for data in endings] == [("clean", 28), ("forced", 30)]


def test_a_guest_that_powers_off_under_notice_is_terminated_at_once_and_keeps_the_cause(world):
    server = world.create(preemption="delete")
    world.reclaim(server)
    world.guest(server).power = Power.CRASHED
    world.wait(1)
    assert (world.status(server)["status"], world.status(server)["cause"]) == ("terminated", "reclaim")
    assert world.server(server)["state"] == "deleted"


@pytest.mark.parametrize("action", ["release", "stop"])
def test_a_release_sends_the_shutdown_now_and_starts_the_whole_grace(world, action):
    server = world.create()
    world.reclaim(server)
    promised = world.status(server)
    world.wait(10)
    assert world.owner.post(f"servers/{server}/{action}").status_code == 202
    world.settle()
    status = world.status(server)
    assert parse(status["off_by"]) - world.guest(server).signalled_at == timedelta(seconds=30)
    assert status["terminate_at"] == promised["terminate_at"]
    world.wait(30)
    assert (world.status(server)["cause"], world.server(server)["state"]) == ("reclaim", "stopped")


def test_a_guest_that_will_not_die_is_overdue_retried_and_not_resold(world):
    immortal, mortal = world.create(plan="large"), world.create(plan="large")
    world.guest(immortal).immortal = True
    world.preempt(immortal, mortal)
    assert world.status(mortal)["terminated_at"] == world.status(mortal)["off_by"]
    world.wait(5)
    assert (world.status(immortal)["status"], world.server(immortal)["overdue"]) == ("terminating", True)
    assert world.guest(immortal).forces > 1
    assert len(world.events(immortal, "spot.forced")) == 1

    world.create(plan="large")
    refused = world.owner.post("servers", {"plan": "small", "image": "debian", "availability": {"class": "spot"}})
    assert refused.json()["code"] == "no_capacity"
    world.guest(immortal).immortal = False
    world.wait(1)
    assert world.status(immortal)["status"] == "terminated"


def test_the_same_reclaim_twice_gives_one_notice_and_one_email(world, mailoutbox):
    server = world.create()
    world.reclaim(server)
    first = world.status(server)
    world.wait(5)
    again = world.reclaim(server)
    world.wait(5)
    assert (again["victims"], [entry["id"] for entry in again["already_under_notice"]]) == ([], [server])
    assert world.status(server)["terminate_at"] == first["terminate_at"]
    assert (len(world.events(server, "spot.notice")), len(mailoutbox)) == (1, 1)


def test_every_message_delivered_twice_changes_nothing(world, monkeypatch):
    run_once = jobs.run_job
    monkeypatch.setattr(jobs, "run_job", lambda job_id: [run_once(job_id), run_once(job_id)])
    server = world.create(preemption="delete")
    world.preempt(server)
    history = world.history(server)
    assert (len(history), history[-1], world.stage.boots) == (len(set(history)), "server.deleted", 1)


def test_nothing_from_an_old_run_can_hit_the_next(world):
    server = world.create()
    old_run = [world.row(server).run_id]
    world.reclaim(server)
    world.power_off(server)
    world.owner.post(f"servers/{server}/start")
    world.wait(200)
    lifecycle.pass_deadlines(old_run)
    lifecycle.confirm_shutdown(old_run)
    lifecycle.confirm_force(old_run)
    lifecycle.confirm_off(old_run, Ending.CRASHED)
    world.settle()
    status = world.status(server)
    assert (status["run"], status["status"], status["notified_at"]) == (2, "ok", None)
    assert (world.guest(server).run, world.guest(server).signalled_at) == (2, None)


def test_a_server_reclaimed_while_booting_is_signalled_only_once_it_is_up(world):
    world.stage.unreachable.add("rapid-1")
    server = world.create(pool="rapid", settle=False)
    world.reclaim(server)
    world.wait(60)
    assert world.status(server)["shutdown_sent_at"] is None
    world.stage.unreachable.clear()
    world.wait(5)
    assert parse(world.status(server)["off_by"]) - world.guest(server).signalled_at == timedelta(seconds=30)


def test_a_row_that_raises_does_not_jam_the_clock(world, monkeypatch):
    servers = [world.create() for _ in range(5)]
    world.reclaim(*servers)
    poisoned, pass_deadlines = world.row(servers[2]).run_id, lifecycle.pass_deadlines

    def choke(run_ids):
        if poisoned in run_ids:
            raise ValueError("this row is bad")
        pass_deadlines(run_ids)

    monkeypatch.setattr(lifecycle, "pass_deadlines", choke)
    world.wait(120)
    assert [bool(world.guest(server).signalled_at) for server in servers] == [True, True, False, True, True]
    assert deadlines.advance() == world.now + deadlines.RETRY


def test_a_wave_costs_as_many_queries_as_one_server(world, django_assert_num_queries, django_assert_max_num_queries):
    one, *many = [world.create(pool="sim", settle=False) for _ in range(30)]
    world.settle()
    with django_assert_max_num_queries(50) as single:
        world.operator.post("reclaims", {"servers": [one], "reason": "one"})
    with django_assert_max_num_queries(len(single)):
        world.operator.post("reclaims", {"servers": many, "reason": "many"})
    world.wait(120)
    assert {world.status(server)["status"] for server in many} == {"terminated"}
    assert not Job.objects.filter(subject=str(world.row(one).host_id)).exists()
