"""Policies, promotion, causes, and the record that outlives the server."""

from datetime import timedelta

import pytest

from spotweb.accounts.access import PLATFORM
from spotweb.drivers.base import Power
from spotweb.servers import consoles, lifecycle
from spotweb.servers.states import Cause
from tests.harness.world import parse

POLICY_DELETE = {"availability_policy": {"preemption": "delete"}}


def test_policy_stop_keeps_the_disk_and_start_opens_the_next_run(world):
    server = world.create("web")
    world.preempt(server)
    assert (world.server(server)["state"], server in world.stage.guests) == ("stopped", True)
    assert world.owner.post("servers/web/start").status_code == 202
    world.settle()
    runs = world.owner.get("servers/web/runs").json()["results"]
    assert [(run["run"], run["status"]) for run in runs] == [(1, "terminated"), (2, "ok")]


def test_the_record_outlives_a_deleted_server(world):
    server = world.create("web", preemption="delete")
    world.preempt(server)
    assert server not in world.stage.guests
    assert world.owner.get("servers/web").json()["state"] == "deleted"
    assert world.owner.get("servers/web/spot-status").json()["status"] == "terminated"
    assert world.events("web")[-1]["type"] == "server.deleted"
    assert consoles.read(world.row(server)) == "output of web"
    assert world.owner.get("servers").json()["results"] == []
    assert [found["id"] for found in world.owner.get("servers?state=deleted").json()["results"]] == [server]


def test_policy_changed_under_notice_applies_to_the_next_run(world):
    server = world.create("web")
    world.reclaim(server)
    edited = world.owner.patch("servers/web", POLICY_DELETE).json()
    assert (edited["availability_policy"]["preemption"], edited["spot"]["preemption"]) == ("delete", "stop")
    world.power_off(server)
    assert world.server(server)["state"] == "stopped"
    world.owner.post("servers/web/start")
    world.preempt(server)
    assert world.server(server)["state"] == "deleted"


def test_policy_changed_before_the_notice_applies_to_this_run(world):
    server = world.create("web")
    assert world.owner.patch("servers/web", POLICY_DELETE).json()["spot"]["preemption"] == "delete"
    world.preempt(server)
    assert world.server(server)["state"] == "deleted"


@pytest.mark.parametrize(
    ("power", "cause", "state"), [(Power.OFF, "stopped", "stopped"), (Power.CRASHED, "failure", "failed")]
)
def test_policy_delete_does_not_apply_without_a_notice(world, power, cause, state):
    server = world.create(preemption="delete")
    world.power_off(server, power)
    assert (world.status(server)["cause"], world.server(server)["state"]) == (cause, state)


def test_a_policy_on_a_standard_server_is_a_400(world):
    world.create("steady", spot=False)
    for reply in (
        world.owner.patch("servers/steady", POLICY_DELETE),
        world.owner.post("servers", {"plan": "small", "image": "debian", **POLICY_DELETE}),
    ):
        assert (reply.status_code, list(reply.json()["fields"])) == (400, ["availability_policy.preemption"])
    assert world.owner.get("servers/steady/spot-status").json()["code"] == "not_spot"


def test_a_drill_that_would_delete_must_say_so(world):
    server = world.create("web", preemption="delete")
    assert list(world.owner.post("servers/web/drill").json()["fields"]) == ["delete"]
    assert world.status(server)["status"] == "ok"
    assert world.owner.post("servers/web/drill", {"delete": True}).json()["cause"] == "drill"


def test_deleting_under_notice_releases_then_deletes_whatever_the_policy(world):
    server = world.create("web")
    world.reclaim(server)
    assert world.owner.delete("servers/web").json()["state"] == "deleting"
    world.settle()
    assert parse(world.status(server)["off_by"]) - world.guest(server).signalled_at == timedelta(seconds=30)
    world.power_off(server)
    assert (world.server(server)["state"], world.status(server)["cause"]) == ("deleted", "reclaim")


@pytest.mark.parametrize("pool", ["main", "strict"])
def test_a_stop_always_signals_and_forces_after_the_stop_time(world, pool):
    server = world.create("web", pool=pool)
    world.owner.post("servers/web/stop")
    world.settle()
    assert world.status(server)["status"] == "ok"
    world.wait(120)
    guest = world.guest(server)
    assert guest.forced_at - guest.signalled_at == timedelta(seconds=120)
    assert (world.status(server)["cause"], world.status(server)["notified_at"]) == ("stopped", None)


def test_scale_in_is_no_preemption(world, mailoutbox):
    server = world.create()
    lifecycle.delete([server], PLATFORM, cause=Cause.SCALE_IN)
    world.settle()
    world.power_off(server)
    assert (world.status(server)["cause"], world.server(server)["state"]) == ("scale_in", "deleted")
    assert (world.events(server, "spot.notice"), mailoutbox) == ([], [])


def test_a_promoted_server_reads_promoted_through_stop_and_start_and_terminated_once_deleted(world):
    server = world.create("web")
    promoted_at = world.owner.post("servers/web/promote").json()["promoted_at"]
    assert (world.server(server)["availability"]["class"], world.guest(server).signalled_at) == ("standard", None)
    seen = []
    for step in ("stop", "start", "stop"):
        world.owner.post(f"servers/web/{step}")
        world.settle()
        world.wait(120)
        seen.append([world.status(server)[key] for key in ("status", "promoted_at", "cause", "terminated_at")])
    assert seen == [["promoted", promoted_at, None, None]] * 3
    world.owner.delete("servers/web")
    world.settle()
    status = world.status(server)
    assert (status["status"], status["cause"], status["promoted_at"]) == ("terminated", "deleted", promoted_at)


def test_a_refused_promotion_says_since_when(world):
    server = world.create("web")
    world.reclaim(server)
    refusal = world.owner.post("servers/web/promote").json()
    assert refusal["code"] == "not_promotable"
    assert f"under notice since {world.status(server)['notified_at']}" in refusal["message"]


@pytest.mark.parametrize("quota", ["standard_quota = 0", "vcpu_quota = 0", "gpu_quota = 0"])
def test_promotion_needs_room_in_the_standard_quotas(world, quota):
    world.apply(f'projects = [{{ name = "acme", {quota} }}]')
    server = world.create("web", plan="gpu", pool="sim")
    assert world.owner.post("servers/web/promote").json()["code"] == "quota_exceeded"
    assert world.status(server)["status"] == "ok"


def test_converting_a_stopped_server_adds_a_record_and_leaves_the_ended_run_alone(world):
    server = world.create("web")
    world.preempt(server)
    world.wait(5)
    [before] = world.owner.get("servers/web/runs").json()["results"]
    converted = world.owner.patch("servers/web", {"availability": {"class": "standard"}}).json()
    assert (converted["state"], converted["spot"]["status"], converted["spot"]["run"]) == ("stopped", "promoted", 2)
    assert world.owner.get("servers/web/runs").json()["results"][0] == before
    assert world.owner.post("servers/web/start").json()["spot"]["status"] == "promoted"


def test_four_endings_have_four_causes_and_owners_never_learn_who_reclaimed(world, mailoutbox):
    reclaimed, drilled, deleted, crashed = servers = [world.create() for _ in range(4)]
    world.reclaim(reclaimed, reason="room for BigCorp")
    world.owner.post(f"servers/{drilled}/drill")
    world.owner.delete(f"servers/{deleted}")
    world.guest(crashed).power = Power.CRASHED
    world.wait(120)
    world.wait(120)

    ends = [world.events(server, "spot.terminated", world.api("support"))[0] for server in servers]
    owner = "owner@acme.example.com"
    assert [(end["data"]["cause"], end["actor"]) for end in ends] == [
        ("reclaim", "platform"), ("drill", owner), ("deleted", owner), ("failure", "guest"),
    ]  # fmt: skip
    [notice] = world.events(reclaimed, "spot.notice", world.api("support"))
    assert (notice["actor"], notice["reason"]) == ("operator@example.com", "room for BigCorp")
    paths = ["events", "servers", f"servers/{reclaimed}/runs"]
    told = "".join([*(world.owner.get(path).content.decode() for path in paths), *(mail.body for mail in mailoutbox)])
    assert "BigCorp" not in told
    assert "operator@" not in told


def test_a_server_that_cannot_boot_fails_frees_its_room_and_hides_the_error_from_its_owner(world):
    server = world.create("web", image="broken", plan="large")
    assert (world.server(server)["state"], world.server(server)["failure"]) == ("failed", "boot_failed")
    assert "/srv" not in str(world.events(server))
    assert "/srv" in world.events(server, "server.failed", world.operator)[0]["reason"]
    assert world.operator.get("hosts/node-1").json()["used"]["vcpus"] == 0


def test_a_name_resolves_to_the_newest_server_in_any_letter_case(world):
    old = world.create("Web")
    assert (
        world.owner.post("servers", {"plan": "small", "image": "debian", "name": "WEB"}).json()["code"] == "name_taken"
    )
    world.owner.delete("servers/web")
    world.power_off(old)
    new = world.create("web")
    assert [world.owner.get(f"servers/{name}").json()["id"] for name in ("wEb", old)] == [new, old]
    assert world.create("web", api=world.api(project="other"))
