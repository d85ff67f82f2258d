from urllib.parse import parse_qs, urlsplit

from tests.compat.callers import KEY


def standing(ibm, server_id):
    instance = ibm.get(f"instances/{server_id}")
    return instance["status"], [reason["code"] for reason in instance["status_reasons"]]


def act(ibm, server_id, type, **more):
    return ibm("POST", f"instances/{server_id}/actions", {"type": type, **more})


def test_a_prototype_becomes_the_same_server_as_through_the_api(world, ibm):
    made = ibm.create(
        name="Web", keys=[{"id": KEY}], user_data="#cloud-config\n", zone={"name": "strict"}, vpc={"id": "strict"},
        availability_policy={"preemption": "delete", "host_failure": "stop"},
        primary_network_attachment={"virtual_network_interface": {"subnet": {"id": "strict"}}},
    )  # fmt: skip
    server, boot = world.server(made["id"]), world.guest(made["id"]).boot
    assert (server["name"], server["pool"], server["spot"]["preemption"]) == ("web", "strict", "delete")
    assert (list(boot.ssh_keys), boot.user_data) == ([KEY], "#cloud-config\n")
    assert (made["memory"], made["vcpu"]) == (1, {"count": 1}) and "cloud-config" not in str(made)


def test_the_class_defaults_to_standard_which_has_no_policy(ibm):
    assert ibm.create(availability={})["availability"] == {"class": "standard"}
    reply = ibm("POST", "instances", ibm.new | {"availability": {}, "availability_policy": {"preemption": "delete"}})
    assert ibm.refusal(reply)[:2] == (400, "invalid")


def test_only_a_preemption_reads_as_stopped_by_preemption_and_only_until_the_next_start(world, ibm):
    server_id = ibm.create()["id"]
    world.reclaim(server_id, reason="for a bigger customer")
    assert standing(ibm, server_id) == ("running", [])
    world.wait(120)
    assert standing(ibm, server_id) == ("stopping", [])
    world.wait(30)
    assert standing(ibm, server_id) == ("stopped", ["stopped_by_preemption"])
    assert "customer" not in str(ibm.get(f"instances/{server_id}"))

    assert act(ibm, server_id, "start", force=True).status_code == 201
    world.settle()
    assert standing(ibm, server_id) == ("running", [])
    assert act(ibm, server_id, "stop").status_code == 201
    world.power_off(server_id)
    assert standing(ibm, server_id) == ("stopped", [])


def test_a_failed_boot_has_its_reason(ibm):
    assert standing(ibm, ibm.create(image={"id": "broken"})["id"]) == ("failed", ["cannot_start"])


def test_a_deleted_instance_is_gone_here_and_on_record_in_the_api(world, ibm):
    server_id = ibm.create()["id"]
    assert ibm("DELETE", f"instances/{server_id}").status_code == 204
    assert standing(ibm, server_id) == ("deleting", [])
    world.power_off(server_id)
    assert ibm.refusal(ibm("GET", f"instances/{server_id}"))[:2] == (404, "not_found")
    assert (ibm.get("instances")["total_count"], world.server(server_id)["state"]) == (0, "deleted")


def test_a_policy_changed_under_notice_applies_to_the_next_preemption(world, ibm):
    server_id = ibm.create()["id"]
    world.reclaim(server_id)
    reply = ibm("PATCH", f"instances/{server_id}", {"availability_policy": {"preemption": "delete"}})
    assert reply.json()["availability_policy"]["preemption"] == "delete"
    world.power_off(server_id)
    assert standing(ibm, server_id) == ("stopped", ["stopped_by_preemption"])


def test_the_class_changes_only_from_spot_to_standard_and_only_while_stopped(world, ibm):
    server_id = ibm.create()["id"]

    def become(wanted):
        return ibm("PATCH", f"instances/{server_id}", {"availability": {"class": wanted}})

    assert ibm.refusal(become("standard"))[:2] == (409, "invalid_state")
    world.preempt(server_id)
    assert become("standard").json()["availability"] == {"class": "standard"}
    assert ibm.refusal(become("spot"))[:2] == (400, "invalid")


def test_if_match_guards_updates_and_deletion(ibm):
    path, patch = f"instances/{ibm.create()['id']}", {"availability_policy": {"preemption": "delete"}}
    old = {"If-Match": ibm("GET", path)["ETag"]}
    new = {"If-Match": ibm("PATCH", path, patch, **old)["ETag"]}
    assert ibm.refusal(ibm("PATCH", path, patch, **old))[:2] == (412, "precondition_failed")
    assert ibm("DELETE", path, **old).status_code == 412
    assert ibm.get(path)["status"] == "running"
    assert ibm("DELETE", path, **new).status_code == 204


def test_the_list_is_filtered_and_paged(ibm):
    spot = [ibm.create(name=f"spot-{number}")["id"] for number in range(3)]
    ibm.create(availability={"class": "standard"})
    query = "instances?availability.class=spot&limit=2"
    first = ibm.get(query)
    [start] = parse_qs(urlsplit(first["next"]["href"]).query)["start"]
    second = ibm.get(f"{query}&start={start}")
    assert [instance["id"] for instance in first["instances"] + second["instances"]] == spot
    assert second["total_count"] == 3 and "next" not in second and "start" not in second["first"]["href"]
    assert [instance["id"] for instance in ibm.get("instances?name=SPOT-1")["instances"]] == [spot[1]]


def test_what_would_not_be_honoured_is_refused_by_name_and_changes_nothing(world, ibm):
    server_id = ibm.create()["id"]
    path, history = f"instances/{server_id}", world.history(server_id)
    for method, target, body, status, words in [
        ("POST", "instances", ibm.new | {"placement_target": {"id": "x"}}, 400, "placement_target"),
        ("POST", "instances", ibm.new | {"image": {"crn": "x"}}, 400, "image.crn"),
        ("POST", "instances", ibm.new | {"keys": [{"fingerprint": "x"}]}, 400, "keys.fingerprint"),
        ("POST", "instances", ibm.new | {"primary_network_interface": {"subnet": {"id": "x"}}}, 400, '"main"'),
        ("POST", "instances", ibm.new | {"vpc": {"id": "x"}}, 400, "VPC"),
        ("PATCH", path, {"availability_policy": {"preemption": "delete", "host_failure": "restart"}}, 400, "host"),
        ("PATCH", path, {"name": "other"}, 400, "name"),
        ("POST", f"{path}/actions", {"type": "reboot"}, 400, "reboot"),
        ("POST", f"{path}/actions", {"type": "stop", "force": True}, 400, "forced"),
        ("GET", "instances?vpc.id=x", None, 400, "vpc.id"),
        ("PUT", path, {}, 405, "PUT"),
        ("GET", f"{path}/disks", None, 404, "disks"),
        ("POST", "vpcs", {}, 404, "vpcs"),
    ]:
        refusal = ibm.refusal(ibm(method, target, body))
        assert refusal[:2] == (status, "not_supported") and words in refusal[2], refusal
    assert (ibm.get("instances")["total_count"], world.history(server_id)) == (1, history)
