"""Named servers, drained hosts and held room."""

import pytest
from django.core.cache import caches

from spotweb.reclaim.models import Reclaim
from spotweb.servers.models import Run

ROOM = {"pool": "main", "plan": "large", "count": 1, "reason": "a customer's launch"}
SPOT = {"plan": "large", "image": "debian", "availability": {"class": "spot"}}


def ids(entries):
    return {entry["id"] for entry in entries}


def noticed():
    return set(Run.objects.filter(notified_at__isnull=False).values_list("server", flat=True))


@pytest.mark.parametrize("form", [{"host": "node-1"}, ROOM | {"count": 2}])
def test_a_dry_run_shows_what_the_reclaim_then_does_and_changes_nothing(world, form):
    servers = {world.create(plan="large"), world.create(plan="large")}

    preview = world.operator.post("reclaims", form | {"dry_run": True})

    assert (preview.status_code, preview.json()["id"], ids(preview.json()["victims"])) == (200, None, servers)
    assert not (noticed() or Reclaim.objects.exists() or world.operator.get("hosts/node-1").json()["cordoned"])
    done = world.operator.post("reclaims", form | {"reason": "now", "expected_victims": list(servers)})
    assert (done.status_code, noticed()) == (201, servers)
    assert done.json()["ready_at"] == world.status(servers.pop())["force_at"]


def test_a_reclaim_needs_a_reason(world):
    server = world.create()

    for reason in ({}, {"reason": "  "}):
        assert list(world.operator.post("reclaims", {"servers": [server]} | reason).json()["fields"]) == ["reason"]
    assert not noticed()


def test_one_unknown_id_reclaims_nothing(world):
    reply = world.operator.post("reclaims", {"servers": [world.create(), "srv_nobody"], "reason": "x"})

    assert (reply.status_code, noticed()) == (400, set())
    assert "srv_nobody" in reply.json()["message"]


def test_a_drain_skips_what_it_cannot_reclaim_and_closes_the_host_until_it_is_uncordoned(world):
    spot, promoted, earlier, standard = world.create(), world.create(), world.create(), world.create(spot=False)
    world.owner.post(f"servers/{promoted}/promote")
    world.reclaim(earlier)

    reply = world.operator.post("reclaims", {"host": "NODE-1", "reason": "new disks"}).json()

    assert [ids(reply[key]) for key in ("victims", "already_under_notice", "skipped")] == [
        {spot},
        {earlier},
        {promoted, standard},
    ]
    assert "maintenance" in world.server(spot)["why"]
    assert world.owner.post("servers", SPOT).json()["code"] == "no_capacity"
    world.operator.post("hosts/node-1/uncordon", {"reason": "done"})
    assert world.owner.post("servers", SPOT).status_code == 201


def test_room_for_more_than_the_pool_can_give_evicts_nobody(world):
    world.create(plan="large")

    reply = world.operator.post("reclaims", ROOM | {"count": 3})

    assert (reply.json()["code"], noticed()) == ("no_capacity", set())
    assert "only 2" in reply.json()["message"]


def test_held_room_goes_only_to_its_project_and_costs_no_second_victim(world):
    world.create(spot=False, plan="large")
    victim = world.create(plan="large")
    world.operator.post("reclaims", ROOM | {"project": "other"})
    world.power_off(victim)

    for body in (SPOT, SPOT | {"availability": {"class": "standard"}}):
        assert world.owner.post("servers", body).json()["code"] == "no_capacity"
    server = world.create(spot=False, plan="large", api=world.api(project="other"))

    assert world.server(server)["state"] == "running"
    assert world.operator.get("hosts/node-1").json()["promised"]["vcpus"] == 0


def test_a_server_that_claims_held_room_early_waits_for_the_same_victim(world):
    world.create(plan="large")
    world.create(plan="large")
    [victim] = ids(world.operator.post("reclaims", ROOM).json()["victims"])

    server = world.create(spot=False, plan="large")

    assert (world.server(server)["state"], noticed()) == ("pending", {victim})
    world.power_off(victim)
    assert world.server(server)["state"] == "running"


@pytest.mark.parametrize("end", ["released", "expired"])
def test_held_room_comes_back(world, end):
    reclaim = world.operator.post("reclaims", ROOM | {"count": 2, "hold_seconds": 60}).json()
    world.wait(59)
    assert world.owner.post("servers", SPOT).status_code == 409

    if end == "released":
        world.operator.post(f"reclaims/{reclaim['id']}/release", {"reason": "cancelled"})
    else:
        world.wait(2)

    assert world.owner.post("servers", SPOT).status_code == 201


def test_a_stale_preview_shows_the_new_one_and_evicts_nobody(world):
    servers = {world.create(plan="large"), world.create(plan="large")}
    [chosen] = ids(world.operator.post("reclaims", ROOM | {"dry_run": True}).json()["victims"])
    world.owner.post(f"servers/{chosen}/promote")

    reply = world.operator.post("reclaims", ROOM | {"expected_victims": [chosen]})

    assert (reply.status_code, reply.json()["code"], noticed()) == (409, "stale_preview", set())
    assert ids(reply.json()["preview"]["victims"]) == servers - {chosen}


def test_room_for_many_shares_the_harm_between_projects(gpu_pool):
    world, other = gpu_pool, gpu_pool.api(project="other")
    ours = {world.create(plan="g1", pool="gpu", settle=False) for _ in range(8)}
    for _ in range(8):
        world.create(plan="g1", pool="gpu", api=other, settle=False)

    reply = world.operator.post("reclaims", ROOM | {"pool": "gpu", "plan": "g1", "count": 6})

    assert (len(noticed()), len(ids(reply.json()["victims"]) & ours)) == (6, 3)


def test_the_catalogue_shows_room_and_says_when_there_is_too_little_data(world):
    def outlook():
        caches["local"].clear()
        pools = {pool["name"]: pool for pool in world.owner.get("pools").json()["results"]}
        return next(plan for plan in pools["sim"]["plans"] if plan["plan"] == "small")

    servers = [world.create(pool="sim", settle=False) for _ in range(19)]
    assert outlook() == {
        "plan": "small",
        "spot_room": 1981,
        "runs": 19,
        "interruption_rate": None,
        "median_lifetime_seconds": None,
    }

    servers.append(world.create(pool="sim"))
    world.wait(600)
    world.reclaim(*servers[:5])
    world.owner.post(f"servers/{servers[5]}/drill")
    world.owner.post(f"servers/{servers[6]}/stop")

    assert (outlook()["interruption_rate"], outlook()["median_lifetime_seconds"]) == (0.25, 600)
