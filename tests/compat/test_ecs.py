import pytest

from tests.compat.callers import KEY


def create(ecs, **fields):
    """The new server's name, its id in spotweb, and its action."""
    reply = ecs.create(**fields)
    name = reply["server"]["name"]
    return name, ecs.world.owner.get(f"servers/{name}").json()["id"], reply["action_id"]


def standing(ecs, name):
    return ecs.get(f"servers/{name}")["server"]["status"], ecs.get(f"servers/{name}/status")["server"]["current_status"]


def progress(ecs, action_id):
    return ecs.get(f"actions/{action_id}")["action"]["status"]


def power(ecs, name, type):
    return ecs("POST", f"servers/{name}/actions", {"type": type})


def test_the_plan_s_suffix_chooses_the_class(world, ecs):
    (spot, spot_id, _), (_, standard_id, _) = create(ecs), create(ecs, plan="small")
    assert [world.row(spot_id).spot, world.row(standard_id).spot] == [True, False]
    assert [server["plan"] for server in ecs.get("servers")["server"]] == ["small-spot", "small"]

    world.owner.post(f"servers/{spot}/promote")
    assert ecs.get(f"servers/{spot}")["server"]["plan"] == "small"


def test_a_plan_really_named_spot_keeps_its_name(world, ecs):
    world.apply('plans = [{name="small-spot", vcpus=2, memory_mib=512, hourly_price="1", spot_hourly_price="0.5"}]')
    assert [plan["cpu"] for plan in ecs.get("plans")["plans"] if plan["name"] == "small-spot"] == ["2"]
    assert world.row(create(ecs)[1]).size.vcpus == 2


def test_key_script_and_notes_reach_the_server_and_the_script_is_never_shown(world, ecs):
    name, server_id, _ = create(ecs, ssh_key=KEY, user_customize="#!/bin/sh\necho secret\n", notes="node 1")
    boot = world.guest(server_id).boot
    assert (list(boot.ssh_keys), boot.user_data) == ([KEY], "#!/bin/sh\necho secret\n")
    shown = ecs.get(f"servers/{name}")["server"]
    assert shown["notes"] == "node 1" and "secret" not in str(shown)


def test_actions_follow_the_server_and_never_change_once_settled(world, ecs):
    name, server_id, created = create(ecs, settle=False)
    assert (progress(ecs, created), standing(ecs, name)) == ("in-progress", ("Booting", "SHUTOFF"))
    world.settle()
    assert (progress(ecs, created), standing(ecs, name)) == ("completed", ("Booted", "RUNNING"))

    off = power(ecs, name, "power_off").json()
    world.settle()
    assert (progress(ecs, off["id"]), standing(ecs, name)) == ("in-progress", ("Booted", "RUNNING"))
    assert power(ecs, name, "power_off").json()["id"] == off["id"]
    world.power_off(server_id)
    assert (progress(ecs, off["id"]), standing(ecs, name)) == ("completed", ("Booted", "SHUTOFF"))

    assert power(ecs, name, "power_on").json()["status"] == "in-progress"
    world.settle()
    deleted = ecs("DELETE", f"servers/{name}").json()["action"]
    assert (deleted["status"], standing(ecs, name)) == ("in-progress", ("Deleting", "RUNNING"))
    assert ecs("DELETE", f"servers/{name}").json()["action"]["id"] == deleted["id"]
    world.power_off(server_id)

    assert [(action["type"], action["status"]) for action in ecs.get("actions")["actions"]] == [
        (type, "completed") for type in ("delete_server", "power_on", "power_off", "create_server")
    ]
    assert standing(ecs, name) == ("Deleted", "SHUTOFF")
    assert ecs.get("servers") == {"status": "ok", "count": 0, "server": []}
    again = ecs("DELETE", f"servers/{name}")
    assert (again.status_code, again.json()["status"]) == (404, "not_found")


def test_an_earlier_run_s_action_does_not_stand_in_for_this_one(world, ecs):
    name, server_id, _ = create(ecs)
    power(ecs, name, "power_off")
    world.power_off(server_id)
    for verb in "start", "stop":
        world.owner.post(f"servers/{name}/{verb}")
        world.settle()
    assert power(ecs, name, "power_off").json()["status"] == "in-progress"


def test_a_boot_that_fails_fails_its_action(ecs):
    name, _, created = create(ecs, image="broken")
    assert (progress(ecs, created), standing(ecs, name)) == ("failed", ("Fail", "SHUTOFF"))


@pytest.mark.parametrize("method, suffix, body", [("DELETE", "", None), ("POST", "/actions", {"type": "power_off"})])
def test_ending_a_server_that_waits_for_room_completes_at_once_and_fails_its_creation(ecs, method, suffix, body):
    for _ in range(2):
        create(ecs, plan="large-spot")
    name, _, created = create(ecs, plan="large")
    assert progress(ecs, created) == "in-progress"
    assert ecs(method, f"servers/{name}{suffix}", body).status_code == 200
    assert [action["status"] for action in ecs.get(f"actions?resource={name}")["actions"]] == ["completed", "failed"]


def test_a_preempted_server_is_shut_off_and_can_be_powered_on(world, ecs):
    name, server_id, _ = create(ecs)
    assert ecs.refusal(power(ecs, name, "power_on")) == (409, "invalid_state", "It is already running.")
    world.preempt(server_id)
    assert standing(ecs, name) == ("Booted", "SHUTOFF")
    on = power(ecs, name, "power_on").json()
    world.settle()
    assert (progress(ecs, on["id"]), world.status(server_id)["run"]) == ("completed", 2)


def test_actions_are_paged_newest_first(ecs):
    ids = [create(ecs)[2] for _ in range(3)]
    page = ecs.get("actions?start=1&length=1")
    assert ([action["id"] for action in page["actions"]], page["total_actions"]) == ([ids[1]], 3)


def test_a_full_region_is_not_offered_for_spot_and_says_so_in_the_words_schedulers_know(ecs):
    def regions(plan):
        listed = {each["name"]: each["region_availables"] for each in ecs.get("plans/availables")["plans"]}
        asked = ecs("POST", "regions/availables", {"plan": plan}).json()["regions"]
        assert asked == [each["region"] for each in listed[plan]]
        return asked

    assert "main" in regions("small-spot") and regions("gpu") == ["sim"]
    for _ in range(2):
        create(ecs, plan="large-spot")
    assert "main" not in regions("small-spot") and "main" in regions("small")
    status, code, message = ecs.refusal(ecs("POST", "servers", ecs.new))
    assert (status, code) == (409, "no_capacity") and "no capacity" in message.lower()
    assert ecs.get("actions")["total_actions"] == 2


def test_each_plan_is_listed_at_both_prices(ecs):
    plans = {plan["name"]: plan for plan in ecs.get("plans")["plans"]}
    assert [plans[name]["hourly_price"] for name in ("small", "small-spot")] == [0.04, 0.012]
    assert len({plan["id"] for plan in plans.values()}) == 6
    assert [region["location"] for region in plans["gpu-spot"]["available_regions"]] == ["sim"]


def test_the_habits_of_go_clients_are_accepted(ecs):
    name, _, _ = create(ecs, password="", ssh_key="", group="", networks=[], support=None, notes="old")
    assert ecs("PUT", f"servers/{name}", {"group": "nogroup"}).json()["server"]["notes"] == "old"
    assert ecs("PUT", f"servers/{name}", {"note": "new"}).json()["server"]["notes"] == "new"
    assert ecs("PUT", f"servers/{name}", {"notes": ""}).json()["server"]["notes"] == ""


def test_what_would_not_be_honoured_is_refused_by_name_and_changes_nothing(world, ecs):
    name, server_id, _ = create(ecs)
    history = world.history(server_id)
    extras = {"password": "x", "group": "g", "is_spot": True, "networks": [{}], "isolate_from": ["a"], "support": "s"}
    for method, path, body, status, words in [
        *(("POST", "servers", ecs.new | {key: value}, 400, key) for key, value in extras.items()),
        ("POST", "servers", ecs.new | {"user_customize": 7}, 400, "stored script"),
        ("POST", "servers", ecs.new | {"ssh_key": "laptop"}, 400, "stored key"),
        ("PUT", f"servers/{name}", {"notes": "n", "group": "g"}, 400, "group"),
        ("POST", f"servers/{name}/actions", {"type": "rollback", "snapshot": 1}, 400, "rollback"),
        ("GET", "servers?group=g", None, 400, "group"),
        ("PATCH", f"servers/{name}", {}, 405, "PATCH"),
        ("OPTIONS", "servers", None, 405, "OPTIONS"),
        ("GET", "sshkeys", None, 404, "sshkeys"),
        ("POST", "templates", {}, 404, "templates"),
    ]:
        refusal = ecs.refusal(ecs(method, path, body))
        assert refusal[:2] == (status, "not_supported") and words in refusal[2], refusal
    assert (ecs.get("servers")["count"], world.history(server_id)) == (1, history)
