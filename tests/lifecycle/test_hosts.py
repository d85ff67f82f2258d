"""Hosts that do not answer, and guests that nobody expects."""

from datetime import timedelta
from unittest.mock import Mock

import pytest

from spotweb.events import heartbeats, outbox
from spotweb.events.models import Job
from spotweb.fleet import hosts
from spotweb.fleet.models import Host
from tests.harness.puppet import Puppet, PuppetDriver

REASON = {"reason": "the rack burned"}
SPOT = {"plan": "small", "image": "debian", "availability": {"class": "spot"}}


def test_an_unreachable_host_takes_no_servers_and_its_guests_are_not_taken_for_off(world):
    server, elsewhere = world.create(), world.create(pool="strict")
    world.stage.unreachable.add("node-1")
    world.preempt(server, elsewhere)
    world.wait(600)
    assert [world.status(each)["status"] for each in (server, elsewhere)] == ["terminating", "terminated"]
    assert world.operator.get("hosts/node-1").json()["unreachable"] == "connection refused"
    assert world.owner.post("servers", SPOT).json()["code"] == "no_capacity"

    world.stage.unreachable.clear()
    world.wait(2)
    assert world.status(server)["shutdown_sent_at"]
    assert world.owner.post("servers", SPOT).status_code == 201


def test_a_host_that_hangs_shows_as_unreachable(world):
    tend = Job.objects.filter(kind=hosts.TEND, subject=str(Host.objects.get(name="node-1").pk)).first()
    assert outbox.claim(tend.pk)
    world.now += timedelta(seconds=11)
    hosts.flag_silent()
    assert list(Host.objects.exclude(unreachable="").values_list("name", flat=True)) == ["node-1"]


def test_a_host_whose_machine_has_no_worker_shows_as_unreachable(world):
    world.apply(
        'hosts = [{ name = "far", pool = "main", driver = "process", machine = "x", vcpus = 1, memory_mib = 1 }]'
    )
    world.now += timedelta(seconds=11)
    heartbeats.beat([outbox.DRIVERS])
    hosts.flag_silent()
    assert "No worker" in world.operator.get("hosts/far").json()["unreachable"]


def test_declaring_a_host_lost_ends_its_runs_as_failures(world):
    running, noticed, deleted = world.create(), world.create(), world.create()
    world.reclaim(noticed)
    assert world.operator.post("hosts/node-1/lost", REASON).json()["code"] == "invalid_state"
    world.stage.unreachable.add("node-1")
    world.owner.delete(f"servers/{deleted}")
    world.wait(5)
    assert world.operator.post("hosts/node-1/lost", REASON).json()["lost"]
    ends = [(world.server(each)["state"], world.status(each)["cause"]) for each in (running, noticed, deleted)]
    assert ends == [("failed", "failure"), ("stopped", "reclaim"), ("deleted", "deleted")]
    assert "burned" not in str(world.events(running))
    assert world.owner.post(f"servers/{running}/start").json()["code"] == "no_capacity"
    world.owner.delete(f"servers/{running}")  # with no help from a worker: the host's may have gone with it
    assert world.server(running)["state"] == "deleted"

    world.stage.unreachable.clear()
    world.wait(15)
    assert world.operator.get("hosts/node-1").json()["strays"] == [running, noticed, deleted]


def test_an_unexpected_guest_is_reported_and_left_alone(world):
    world.create()
    stray = world.stage.guests["srv_forgotten"] = Puppet(1, "node-1", None)
    world.wait(5)
    assert world.operator.get("hosts/node-1").json()["strays"] == ["srv_forgotten"]
    assert (stray.signalled_at, stray.forced_at) == (None, None)


def test_a_guest_that_cannot_be_signalled_is_forced_after_its_time_and_a_late_signal_gets_the_whole_grace(world):
    never, late = world.create(), world.create()
    world.guest(never).deaf = world.guest(late).deaf = True
    world.reclaim(never, late)
    world.wait(120)
    world.guest(late).deaf = False
    world.wait(29)
    assert world.guest(never).forced_at is None

    world.wait(1)
    assert (world.status(never)["status"], world.status(never)["shutdown_sent_at"]) == ("terminated", None)
    world.wait(28)
    assert world.guest(late).forced_at is None
    world.wait(1)
    assert world.status(late)["status"] == "terminated"


def test_a_host_cannot_move_to_another_machine_while_its_guests_run(world):
    world.create()
    Host.objects.filter(name="node-1").update(machine="here")
    heartbeats.beat([hosts.queue_of("here")])
    with pytest.raises(Exception, match="machine: cannot change while guests are running"):
        world.apply('hosts = [{ name = "node-1", machine = "there" }]')


def test_the_record_opens_after_its_hosts_driver_is_uninstalled(world):
    server = world.create(preemption="delete")
    world.preempt(server)
    Host.objects.filter(name="node-1").update(driver="gone.Driver", retired=True)

    assert world.server(server)["host_label"] == "driver cannot be loaded"
    for page in (f"servers/{server}", "servers?state=deleted"):
        assert world.browser().get(f"/p/acme/{page}").status_code == 200


def test_a_failed_signal_and_then_an_outage_cost_a_guest_none_of_its_grace(world):
    server = world.create()
    world.guest(server).deaf = True
    world.reclaim(server)
    world.wait(120)
    world.guest(server).deaf = False

    world.wait(300)
    world.wait(29)
    assert world.guest(server).signalled_at and not world.guest(server).forced_at
    world.wait(1)
    assert world.status(server)["status"] == "terminated"


def test_a_host_whose_driver_keeps_raising_takes_no_servers_until_it_works_again(world, monkeypatch):
    with monkeypatch.context() as broken:
        broken.setattr(PuppetDriver, "look", Mock(side_effect=RuntimeError("odd reply")))
        for _ in range(6):
            world.wait(15)
    assert "odd reply" in world.operator.get("hosts/node-1").json()["unreachable"]

    world.wait(15)
    assert world.owner.post("servers", SPOT).status_code == 201
