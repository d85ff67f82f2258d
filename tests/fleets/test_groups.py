"""A group keeps its size."""

import pytest
from django.core.cache import caches

from spotweb.accounts.models import Project
from spotweb.drivers.base import Power
from spotweb.events.models import Event
from spotweb.fleet.models import Plan
from spotweb.groups import comeback, news, scaling
from spotweb.groups.models import Group
from spotweb.servers.models import Server
from tests.fleets.fleet import SPOT
from tests.harness.world import parse


def test_a_group_makes_its_members_from_the_template(world, fleet):
    key = "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAA me"
    members = fleet.create(3, notes="batch", user_data="#cloud-config\n", ssh_keys=[key])
    listed = world.owner.get("servers?group=web").json()["results"]
    assert [server["id"] for server in listed] == members
    assert {(s["state"], s["spot"]["preemption"], s["notes"], s["name"][:4]) for s in listed} == {
        ("running", "delete", "batch", "web-")
    }
    assert (world.guest(members[0]).boot.user_data, world.guest(members[0]).boot.ssh_keys) == ("#cloud-config\n", [key])
    assert (fleet.get()["status"], fleet.get()["members"]["running"]) == ("ready", 3)


def test_a_replacement_boots_during_the_countdown(world, fleet):
    victim, other = fleet.create(2)
    world.reclaim(victim)
    [replacement] = set(fleet.members()) - {other}
    assert world.server(replacement)["state"] == "running"
    assert world.guest(victim).signalled_at is None
    assert fleet.get()["members"] == {"running": 2, "starting": 0, "under_notice": 1, "standard": 0}


@pytest.mark.parametrize(("policy", "state", "group"), [("delete", "deleted", "web"), ("stop", "stopped", None)])
def test_a_preempted_member_follows_its_policy_and_leaves(world, fleet, policy, state, group):
    [victim] = fleet.create(1, policy={"preemption": policy})
    world.preempt(victim)
    assert (world.server(victim)["state"], world.server(victim)["group"]) == (state, group)
    assert [server["id"] for server in world.owner.get("servers?group=web").json()["results"]] == fleet.members()
    assert len(fleet.members()) == 1


def test_members_spill_into_the_next_pool_and_avoid_one_that_is_reclaiming(world, fleet):
    first = fleet.create(3, plan="large", pools=["main", "sim"])
    assert sorted(world.server(member)["pool"] for member in first) == ["main", "main", "sim"]
    [victim] = fleet.create(1, "batch", pools=["strict", "sim"])
    world.reclaim(victim)
    assert world.server(fleet.members("batch")[0])["pool"] == "sim"


def test_a_short_group_says_why_backs_off_and_fills_when_room_returns(world, fleet):
    blocker = world.create(plan="large")
    fleet.create(2, plan="large")
    shortage = fleet.get()["shortage"]
    assert (fleet.get()["status"], shortage["code"], shortage["missing"]) == ("short", "no_capacity", 1)
    assert "Pool main has no free room for plan large" in shortage["message"]
    waits = []
    for _ in range(8):
        next_try = fleet.get()["shortage"]["next_try_at"]
        waits.append((parse(next_try) - world.now).total_seconds())
        world.wait_until(next_try)
    assert waits == [1, 1, 2, 4, 8, 16, 30, 30]
    assert len(fleet.events("group.short")) == 1

    world.owner.delete(f"servers/{blocker}")
    world.power_off(blocker)
    world.wait(30)
    assert (fleet.get()["status"], fleet.get()["shortage"]) == ("ready", None)


@pytest.mark.parametrize(
    ("code", "spoil"),
    [
        ("quota_exceeded", lambda: Project.objects.update(spot_quota=1)),
        ("project_suspended", lambda: Project.objects.update(suspended=True)),
        ("invalid", lambda: Plan.objects.update(retired=True)),
    ],
)
def test_other_shortages_are_named_and_never_lead_to_standard_prices(world, fleet, code, spoil):
    fleet.create(1, policy={"fallback_seconds": 0})
    spoil()
    fleet.edit(size=2)
    world.wait(3600)
    assert (fleet.get()["shortage"]["code"], fleet.get()["shortage"]["fallback_at"]) == (code, None)
    assert Server.objects.count() == 1


def test_scale_in_is_no_preemption(world, fleet, mailoutbox):
    def rate():
        caches["local"].clear()
        [pool] = [pool for pool in world.owner.get("pools").json()["results"] if pool["name"] == "sim"]
        return pool["plans"][0]["interruption_rate"]

    members = fleet.create(24, pool="sim", policy={"preemption": "stop"})
    world.preempt(members[-1])
    before, letters = rate(), len(mailoutbox)
    kept = fleet.edit(size=4)
    assert kept[:3] == members[20:23]
    for member in members[:20]:
        status = world.status(member)
        assert (status["status"], status["cause"], status["notified_at"]) == ("terminated", "scale_in", None)
    assert Server.objects.filter(state="deleted").count() == 20
    notices = [event for event in world.owner.get("events?limit=1000").json()["results"] if event["code"]]
    assert [event["server"] for event in notices] == [members[-1]]
    assert len(mailoutbox) == letters == 1
    assert rate() == before == 0.04


def test_scale_in_sends_the_shutdown_and_gives_the_pools_stop_time(world, fleet):
    [member] = fleet.create(1)
    fleet.edit(size=0)
    world.wait(119)
    assert world.guest(member).signalled_at and not world.guest(member).forced_at
    world.wait(1)
    assert world.server(member)["state"] == "deleted"


def test_a_promoted_member_stays_goes_last_and_is_only_detached(world, fleet):
    oldest, *_ = fleet.create(3, pool="sim")
    world.owner.post(f"servers/{oldest}/promote")
    world.settle()
    assert fleet.get()["members"] == {"running": 3, "starting": 0, "under_notice": 0, "standard": 1}
    assert fleet.edit(size=1) == [oldest]
    assert fleet.edit(size=0) == []
    assert (world.server(oldest)["state"], world.server(oldest)["group"]) == ("running", None)
    assert world.history(oldest)[-1] == "group.member_left"


def test_deleting_a_group_scales_it_in_and_shortens_no_notice(world, fleet):
    promoted, noticed, plain = fleet.create(3, policy={"preemption": "stop"})
    world.owner.post(f"servers/{promoted}/promote")
    world.reclaim(noticed)
    assert world.owner.delete("groups/web").status_code == 202
    world.settle()
    world.wait(119)
    assert world.guest(noticed).signalled_at is None
    world.wait(1)
    world.wait(30)
    assert [world.server(each)["state"] for each in (promoted, noticed, plain)] == ["running", "stopped", "deleted"]
    assert world.status(plain)["cause"] == "scale_in"
    assert world.owner.get("groups/web").status_code == 404
    assert len(fleet.create(1)) == 1


@pytest.mark.parametrize("end", ["stop", "delete", Power.OFF, Power.CRASHED])
def test_a_member_that_ends_otherwise_is_replaced_and_keeps_its_disk(world, fleet, end):
    [member] = fleet.create(1)
    if end == "delete":
        world.owner.delete(f"servers/{member}")
    elif end == "stop":
        world.owner.post(f"servers/{member}/stop")
    world.power_off(member, end if isinstance(end, Power) else Power.OFF)
    assert len(fleet.members()) == 1 and member not in fleet.members()
    assert (member in world.stage.guests) == (end != "delete")


def test_members_that_cannot_boot_are_tried_ever_less_often_and_do_not_pile_up(world, fleet):
    fleet.create(1, image="broken", policy={"fallback_seconds": 0})
    for _ in range(6):
        world.wait_until(fleet.get()["shortage"]["next_try_at"])
    assert fleet.get()["shortage"]["code"] == "failing_repeatedly"
    assert (parse(fleet.get()["shortage"]["next_try_at"]) - world.now).total_seconds() == 600
    assert set(Server.objects.values_list("state", "spot")) == {("deleted", True)}
    assert len(fleet.edit(template={"image": "debian"})) == 1


def test_a_group_falls_back_to_standard_only_after_its_wait(world, fleet):
    for _ in range(2):
        world.create(plan="large", api=world.api(project="other"))
    fleet.create(1, policy={"fallback_seconds": 300})
    fallback_at = fleet.get()["shortage"]["fallback_at"]
    world.wait(100)
    fleet.edit(size=2)  # does not start the wait again
    world.wait_until(fallback_at, -1)
    assert fleet.members() == []
    world.wait(1)
    assert fleet.get()["members"] == {"running": 0, "starting": 2, "under_notice": 0, "standard": 2}
    world.wait(120)
    world.wait(30)
    assert fleet.get()["status"] == "ready"


def test_standard_members_take_free_room_in_any_pool_and_then_evict_a_few_in_each_turn(world, fleet):
    fleet.create(8, "victims")
    template = {"plan": "small", "image": "debian", "pools": ["main", "strict"]}
    world.owner.post("groups", {"name": "web", "size": 15, "template": template})
    progress = []
    for _ in range(3):
        scaling.reconcile()
        progress.append((len(fleet.members()), len(fleet.events("spot.notice"))))
    assert progress == [(8, 0), (13, 5), (15, 7)]


def test_falling_back_never_evicts_the_groups_own_members(world, fleet):
    members = fleet.create(3, plan="large", policy={"fallback_seconds": 0})
    world.wait(60)
    assert fleet.members() == members and len(members) == 2
    assert "one of the group's own members" in fleet.get()["shortage"]["message"]
    assert fleet.events("spot.notice") == []


def test_a_new_template_applies_to_new_members_only(world, fleet):
    fleet.create(1, pool="sim")
    members = fleet.edit(size=2, template={"plan": "large", "availability": {"class": "standard"}})
    shown = [world.server(member) for member in members]
    assert [(s["plan"], s["availability"]["class"], s["pool"]) for s in shown] == [
        ("small", "spot", "sim"),
        ("large", "standard", "sim"),
    ]


def test_one_call_drills_a_share_or_all_and_replacements_are_never_held_back(world, fleet):
    fleet.create(10, pool="sim")
    refused = world.owner.post("groups/web/drill")
    assert (refused.status_code, list(refused.json()["fields"])) == (400, ["delete"])
    assert fleet.events("spot.notice") == []
    for share, count in [(0.25, 3), (0.3, 3), (1, 10), (1, 10)]:
        drilled = world.owner.post("groups/web/drill", {"share": share, "delete": True}).json()["servers"]
        world.settle()
        assert (len(drilled), world.status(drilled[0])["cause"], len(fleet.members())) == (count, "drill", 10)


def test_a_group_with_no_spot_member_cannot_be_drilled(world, fleet):
    fleet.create(1, availability={"class": "standard"})
    assert world.owner.post("groups/web/drill").json()["code"] == "invalid_state"


def test_groups_of_one_name_in_two_projects_do_not_mix(world, fleet):
    world.api(project="other").post("groups", {"name": "web", "size": 2, "template": SPOT})
    fleet.create(1)
    world.owner.delete("groups/web")
    world.settle()
    assert {world.server(member)["project"] for member in fleet.members()} == {"other"}
    assert len(fleet.members()) == 2


def test_a_group_that_raises_holds_up_no_other(world, fleet):
    fleet.create(0, "bad", user_data="x")
    Group.objects.update(sealed_user_data="sealed with a lost key")
    fleet.edit("bad", size=1)
    assert len(fleet.create(1)) == 1
    assert fleet.get("bad")["shortage"]["code"] == "error"


def test_news_of_a_member_is_found_behind_any_number_of_other_events(world, fleet):
    fleet.create(1)
    [victim] = fleet.members()
    noise = {"type": "project.updated", "at": world.now, "actor": "platform"}
    Event.objects.bulk_create(Event(**noise) for _ in range(news.LOT + 1))
    world.reclaim(victim)
    assert len(fleet.members()) == 1


def test_settled_groups_cost_the_clock_two_queries(world, fleet, django_assert_num_queries):
    for name in "abc":
        fleet.create(1, name)
    with django_assert_num_queries(2):
        assert (scaling.reconcile(), comeback.retry()) == (None, None)
