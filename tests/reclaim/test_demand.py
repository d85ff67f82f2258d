"""A standard server that finds no free room."""

from spotweb.events.models import Event
from spotweb.metering.models import Span
from spotweb.servers.models import Run
from tests.harness.world import PUPPET, parse

STANDARD = {"plan": "large", "image": "debian"}


def under_notice():
    return set(Run.objects.filter(status="terminating").values_list("server", flat=True))


def fill(world, plan="large", count=2, **fields):
    return [world.create(plan=plan, **fields) for _ in range(count)]


def test_a_spot_server_takes_only_free_room(world):
    fill(world)

    reply = world.owner.post("servers", STANDARD | {"availability": {"class": "spot"}})

    assert (reply.status_code, reply.json()["code"]) == (409, "no_capacity")
    assert under_notice() == set()


def test_a_standard_server_waits_for_its_victim_and_starts_when_it_is_off(world):
    fill(world)

    newcomer = world.create(spot=False, plan="large", api=world.api(project="other"))

    [victim] = under_notice()
    assert world.server(newcomer)["state"] == "pending"
    assert world.server(newcomer)["ready_at"] == world.status(victim)["force_at"]
    world.wait(125)
    assert world.server(newcomer)["state"] == "pending"
    world.power_off(victim)
    assert world.server(newcomer)["state"] == "running"


def test_the_victim_is_the_one_with_the_least_unsaved_work(world):
    old, older = fill(world)
    world.wait(3000)
    world.guest_api(old).post(f"servers/{old}/checkpoint")
    world.wait(1000)
    world.guest_api(older).post(f"servers/{older}/checkpoint")

    world.create(spot=False, plan="large")

    assert under_notice() == {older}
    assert "recent checkpoint" in world.server(older)["why"]


def test_the_owner_learns_why_and_nothing_of_who_took_the_room(world, mailoutbox):
    fill(world)
    rival = world.create("secret-model", spot=False, plan="large", api=world.api(project="other"))
    world.wait(4)

    [victim] = under_notice()
    told = [
        world.owner.get(path).content.decode() for path in (f"servers/{victim}", f"servers/{victim}/runs", "events")
    ]
    for text in [*told, mailoutbox[0].body]:
        assert not any(word in text for word in ("secret-model", rival, "other.example.com", "rcl_"))
    assert world.server(victim)["why"].startswith("Standard servers needed the room")
    [decision] = world.operator.get("reclaims").json()["results"]
    assert (decision["trigger"], decision["actor"]) == ("demand", "owner@other.example.com")
    assert decision["alternatives"] == [{"host": "node-1", "servers": [victim], "cost": decision["victims"][0]["cost"]}]


def test_a_request_that_no_host_can_fit_evicts_nobody_and_says_why(gpu_pool):
    """Field fault 10."""
    world = gpu_pool
    for host in ("gpu-2", "gpu-1"):
        world.operator.post(f"hosts/{host}/cordon", {"reason": "test"})
        world.create(spot=False, plan="g1", pool="gpu")
        fill(world, "g1", 7, pool="gpu")
        world.operator.post(f"hosts/{host}/uncordon", {"reason": "test"})

    reply = world.owner.post("servers", {"plan": "g8", "image": "debian", "pool": "gpu"})

    assert (reply.status_code, reply.json()["code"]) == (409, "no_capacity")
    assert "even by reclaiming" in reply.json()["message"]
    assert not Event.objects.filter(type="spot.notice").exists()


def test_retrying_a_request_under_notice_does_not_grow_the_victim_set(gpu_pool):
    """Field fault 10."""
    world = gpu_pool
    fill(world, "g1", 16, pool="gpu")
    first = world.create("job", spot=False, plan="g2", pool="gpu")
    victims = under_notice()
    assert len(victims) == 2

    for _ in range(3):
        world.owner.delete(f"servers/{first}")
        world.wait(10)
        first = world.create("job", spot=False, plan="g2", pool="gpu")

    assert under_notice() == victims
    world.wait(120)
    world.wait(30)
    assert world.server(first)["state"] == "running"


def test_room_freed_for_a_pending_server_is_taken_by_no_other(world):
    fill(world, "small", 8)
    newcomer = world.create(spot=False, plan="large")
    first, *rest = under_notice()
    world.power_off(first)

    assert world.owner.post(f"servers/{first}/start").json()["code"] == "no_capacity"
    for victim in rest:
        world.power_off(victim)
    assert world.server(newcomer)["state"] == "running"


def test_deleting_a_pending_server_frees_its_room_but_not_its_quota_or_its_bill(world):
    world.apply('projects = [{ name = "acme", standard_quota = 1 }]')
    fill(world)
    newcomer = world.create(spot=False, plan="large")
    [victim] = under_notice()

    assert world.owner.delete(f"servers/{newcomer}").status_code == 202

    assert under_notice() == {victim}
    assert world.owner.post("servers", STANDARD).json()["code"] == "quota_exceeded"
    span = Span.objects.get(server_id=newcomer)
    assert (span.ended_at - span.started_at).total_seconds() == 600
    world.power_off(victim)
    world.create(plan="large")
    world.wait(600)
    assert world.owner.post("servers", STANDARD).status_code == 201


def test_a_stopped_standard_server_evicts_on_its_own_host_alone(gpu_pool):
    world = gpu_pool
    server = world.create(spot=False, plan="g8", pool="gpu")
    world.owner.post(f"servers/{server}/stop")
    world.power_off(server)
    squatter = world.create(plan="g8", pool="gpu")
    assert world.row(squatter).host_id == world.row(server).host_id

    assert world.owner.post(f"servers/{server}/start").json()["state"] == "pending"

    assert under_notice() == {squatter}


def test_a_stopped_servers_disk_counts_against_its_host(world):
    world.apply('hosts = [{ name = "node-1", disk_gib = 25 }]')
    stopped, _ = fill(world, "small")
    world.preempt(stopped)

    assert world.owner.post("servers", {"plan": "small", "image": "debian"}).json()["code"] == "no_capacity"
    assert world.owner.post(f"servers/{stopped}/start").status_code == 202


def test_a_promoted_server_is_never_chosen(world):
    cheapest, other = fill(world)
    world.owner.post(f"servers/{cheapest}/promote")

    world.create(spot=False, plan="large")

    assert under_notice() == {other}


def test_a_pending_server_is_placed_again_when_its_victim_is_a_minute_overdue(gpu_pool):
    world = gpu_pool
    both = fill(world, "g8", pool="gpu")
    newcomer = world.create(spot=False, plan="g8", pool="gpu")
    [stubborn] = under_notice()
    world.guest(stubborn).immortal = True
    world.wait(120)
    world.wait(30)
    world.wait(59)
    assert under_notice() == {stubborn}

    world.wait(2)

    assert under_notice() == set(both)
    world.wait(120)
    world.wait(30)
    assert world.server(newcomer)["state"] == "running"


def test_a_pending_server_is_placed_again_when_its_host_is_unreachable(world):
    fill(world)
    newcomer = world.create(spot=False, plan="large")
    world.apply(f'hosts = [{{ name = "node-2", pool = "main", driver = "{PUPPET}", vcpus = 4, memory_mib = 4096 }}]')

    world.stage.unreachable.add("node-1")
    world.wait(3)

    assert (world.server(newcomer)["state"], world.row(newcomer).host.name) == ("running", "node-2")


def test_a_pending_server_fails_ten_minutes_past_its_first_ready_time(world):
    world.create(spot=False, plan="large")
    world.guest(world.create(plan="large")).immortal = True
    newcomer = world.create(spot=False, plan="large")
    ready_at = parse(world.server(newcomer)["ready_at"])
    world.wait(120)

    world.wait_until(ready_at, 599)
    assert world.server(newcomer)["state"] == "pending"
    world.wait(2)

    assert (world.server(newcomer)["state"], world.server(newcomer)["failure"]) == ("failed", "no_capacity")
    assert not Span.objects.filter(server_id=newcomer).exists()


def test_editing_a_plan_resizes_nothing(world):
    server = world.create()

    world.apply('plans = [{ name = "small", vcpus = 8 }]')

    assert world.server(server)["vcpus"] == 1
    assert world.operator.get("hosts/node-1").json()["used"]["vcpus"] == 1


def test_an_outage_does_not_cost_a_second_set_of_victims(gpu_pool):
    world = gpu_pool
    fill(world, "g8", pool="gpu")
    newcomer = world.create(spot=False, plan="g8", pool="gpu")
    [victim] = under_notice()

    world.wait(400)
    assert under_notice() == {victim}

    world.wait(30)
    assert (under_notice(), world.server(newcomer)["state"]) == (set(), "running")


def test_a_pending_server_whose_victim_is_off_does_not_wait_behind_one_that_is_stuck(world):
    large = world.create(plan="large")
    fill(world, "small", 3, spot=False)
    small = world.create()
    world.owner.post(f"servers/{small}/promote")
    world.apply('hosts = [{ name = "node-1", vcpus = 9, memory_mib = 9216 }]')
    world.guest(large).immortal = True
    stuck = world.create(spot=False, plan="large")
    world.owner.post(f"servers/{small}/stop")
    behind = world.create(spot=False)
    for seconds in (120, 30, 61):
        world.wait(seconds)

    assert [world.server(each)["state"] for each in (stuck, behind)] == ["pending", "running"]


def test_nobody_is_evicted_for_a_server_that_will_have_given_up(gpu_pool):
    world = gpu_pool
    fill(world, "g8", pool="gpu")
    world.create(spot=False, plan="g8", pool="gpu")
    [stubborn] = under_notice()
    world.guest(stubborn).immortal = True

    for seconds in (120, 500, 61):
        world.wait(seconds)

    assert under_notice() == {stubborn}


def test_evicting_is_billed_also_after_a_wait_of_over_ten_minutes(world):
    world.apply('pools = [{ name = "main", notice_seconds = 900 }]')
    fill(world)
    newcomer = world.create(spot=False, plan="large")
    world.wait(700)

    world.owner.delete(f"servers/{newcomer}")

    span = Span.objects.get(server_id=newcomer)
    assert ((span.ended_at - span.started_at).total_seconds(), span.ended_at) == (600, world.now)


def test_free_room_comes_before_held_room_that_is_not_ready(world):
    fill(world)
    world.operator.post("reclaims", {"pool": "main", "plan": "large", "count": 1, "reason": "x"})
    assert under_notice()
    world.apply(f'hosts = [{{ name = "node-2", pool = "main", driver = "{PUPPET}", vcpus = 4, memory_mib = 4096 }}]')

    assert world.server(world.create(spot=False, plan="large"))["state"] == "running"


def test_room_for_several_spares_a_victim_that_a_larger_one_makes_needless(world):
    fill(world, "small", 3, spot=False)
    world.create()
    large = world.create(plan="large")

    reply = world.operator.post("reclaims", {"pool": "main", "plan": "small", "count": 2, "reason": "x"}).json()

    assert {victim["id"] for victim in reply["victims"]} == under_notice() == {large}
    assert reply["ready_at"] == world.status(large)["force_at"]
