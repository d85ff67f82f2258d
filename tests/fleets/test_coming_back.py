"""Preempted servers that start again by themselves, and what happens when capacity keeps coming and going."""

from itertools import pairwise

from spotweb.accounts.models import Project
from spotweb.metering.models import Span
from spotweb.servers.models import Run, Server
from tests.harness.world import parse


def returning(world, name=None, *, fallback=None, **fields):
    return world.create(name, availability_policy={"auto_restart": True, "fallback_seconds": fallback}, **fields)


def lose_room(world, fleet, *servers):
    fleet.room(False)
    world.preempt(*servers)


def test_a_server_comes_back_when_room_returns_and_shows_its_next_try_meanwhile(world, fleet):
    server, bystander = returning(world), world.create()
    lose_room(world, fleet, server, bystander)
    waits = []
    for _ in range(7):
        next_try = world.server(server)["restart_at"]
        waits.append((parse(next_try) - world.now).total_seconds())
        world.wait_until(next_try)
    assert waits == [1, 1, 2, 4, 8, 16, 30]
    fleet.room(True)
    world.wait(30)
    shown = world.server(server)
    assert (shown["state"], shown["spot"]["run"], shown["spot"]["status"]) == ("running", 2, "ok")
    assert (shown["restart_at"], world.server(bystander)["state"]) == (None, "stopped")


def test_the_first_to_go_off_is_the_first_to_come_back(world, fleet):
    late, early = returning(world, plan="large"), returning(world, plan="large")
    lose_room(world, fleet, early)
    world.wait(60)
    world.preempt(late)  # its back-off is now the shorter
    fleet.room(True)
    world.create(plan="large", spot=False, settle=False)
    world.wait(1)
    assert [world.server(each)["state"] for each in (early, late)] == ["running", "stopped"]


def test_a_returning_server_does_not_take_the_room_it_was_evicted_for(world):
    servers = [returning(world, plan="large") for _ in range(2)]
    standard = world.create(plan="large", spot=False)
    for seconds in (120, 30, 60):
        world.wait(seconds)
    assert world.server(standard)["state"] == "running"
    assert sorted(world.server(each)["state"] for each in servers) == ["running", "stopped"]


def test_an_owners_stop_ends_the_wait_and_so_does_one_under_notice(world, fleet):
    waiting, noticed = returning(world), returning(world)
    lose_room(world, fleet, waiting)
    world.reclaim(noticed)
    for server in (waiting, noticed):
        assert world.owner.post(f"servers/{server}/stop").status_code == 202
    fleet.room(True)
    world.power_off(noticed)
    world.wait(3600)
    assert set(Server.objects.values_list("state", "restart_at")) == {("stopped", None)}


def test_a_server_can_opt_in_and_out_after_its_preemption(world, fleet):
    server = world.create("web")
    lose_room(world, fleet, server)
    for wanted in (True, False, True):
        reply = world.owner.patch("servers/web", {"availability_policy": {"auto_restart": wanted}})
        assert bool(reply.json()["restart_at"]) == wanted
    fleet.room(True)
    world.settle()
    assert world.server(server)["state"] == "running"


def test_a_suspended_projects_server_waits(world):
    server = returning(world, fallback=0)
    Project.objects.update(suspended=True)
    world.preempt(server)
    assert (world.server(server)["state"], world.server(server)["availability"]["class"]) == ("stopped", "spot")
    Project.objects.update(suspended=False)
    world.wait(30)
    assert world.status(server)["status"] == "ok"


def test_a_server_falls_back_to_standard_after_its_wait_and_not_before(world):
    server = world.create(plan="large")
    world.preempt(server)
    for _ in range(2):
        world.create(plan="large")
    world.wait(3600)  # it has not opted in yet, so this is no waiting
    world.owner.patch(f"servers/{server}", {"availability_policy": {"auto_restart": True, "fallback_seconds": 600}})
    world.wait(599)
    assert world.server(server)["availability"]["class"] == "spot"
    for seconds in (1, 120, 30):
        world.wait(seconds)
    assert (world.server(server)["state"], world.status(server)["status"]) == ("running", "promoted")
    assert list(Span.objects.filter(server_id=server).order_by("id").values_list("spot", flat=True)) == [True, False]


def test_a_fallback_that_cannot_start_leaves_the_server_spot(world, fleet):
    server = returning(world, fallback=0)
    lose_room(world, fleet, server)
    world.wait(60)
    assert "spot.promoted" not in world.history(server)
    fleet.room(True)
    world.wait(30)
    assert world.status(server)["status"] == "ok"


def test_when_capacity_comes_and_goes_each_minute_restarts_back_off_and_stay_spot(world, fleet):
    server = returning(world, pool="rapid")
    fleet.create(1, pool="rapid")
    for minute in range(40):
        fleet.room(minute % 2, "rapid-1")
        running = Server.objects.filter(state="running").values_list("id", flat=True)
        if not minute % 2 and running:
            world.reclaim(*running)
            world.wait(60)
            assert parse(world.server(server)["restart_at"]) > world.now
            assert parse(fleet.get()["shortage"]["next_try_at"]) > world.now
        else:
            world.wait(60)

    for runs in (Run.objects.filter(server=server), Run.objects.exclude(server=server)):
        starts = list(runs.order_by("id").values_list("opened_at", flat=True))
        gaps = [(later - earlier).total_seconds() for earlier, later in pairwise(starts)]
        assert gaps[0] < 121 and gaps[-1] >= 600 and len(gaps) <= 10  # of the 20 times that there was room
    assert not Server.objects.filter(spot=False).exists() and not Span.objects.filter(spot=False).exists()

    fleet.room(True, "rapid-1")
    world.wait(600)
    world.wait(601)  # both have now lasted, so the next loss is made good at once
    world.reclaim(server, *fleet.members())
    assert len(fleet.members()) == 1
    world.wait(30)
    assert world.server(server)["state"] == "running"
