"""A Debian VM with systemd, under `spotweb up`, driven only over HTTP."""

import json
import re
import time
from datetime import datetime

import pytest

from tests.harness.services import until

NOTICE, GRACE = 6, 30
BOOT_SECONDS = 120
SSH_KEY = "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA owner@example.com"
INVENTORY = """
[[pools]]
name = "main"
notice_seconds = {notice}
grace_seconds = {grace}
stop_seconds = 3

[[hosts]]
name = "node-1"
pool = "main"
driver = "libvirt"
vcpus = 4
memory_mib = 4096
{options}

[[plans]]
name = "small"
vcpus = 1
memory_mib = 384
disk_gib = 3
hourly_price = "0.040"
spot_hourly_price = "0.012"

[[images]]
name = "debian"
{image}
"""


class Cloud:
    def __init__(self, site, hypervisor):
        self.hypervisor = hypervisor
        self.owner = site.api(site.token())
        self.operator = site.api(site.token("operator@example.com", staff="operator"))

    def create(self, name, preemption, **fields):
        spot = {"availability": {"class": "spot"}, "availability_policy": {"preemption": preemption}}
        reply = self.owner.post("/servers", json={"name": name, "plan": "small", "image": "debian", **spot, **fields})
        assert reply.status_code == 201, reply.text
        server = reply.json()["id"]
        self.reach(server, "running")
        self.wait_for_output(server, f"{name} is ready, counter at 0.")
        return server

    def reclaim(self, server):
        reply = self.operator.post("/reclaims", json={"servers": [server], "reason": "maintenance"})
        assert reply.status_code == 201, reply.text

    def read(self, server):
        return self.owner.get(f"/servers/{server}").json()

    def reach(self, server, state, seconds=30):
        until(lambda: self.read(server)["state"] == state, seconds, state)
        return self.read(server)["spot"]

    def spot_events(self, server):
        events = self.owner.get("/events", params={"server": server}).json()["results"]
        return [event for event in events if event["type"].startswith("spot.")]

    def console(self, server):
        return (self.hypervisor.folder(server) / "console.log").read_text()

    def wait_for_output(self, server, text):
        until(lambda: text in self.console(server), BOOT_SECONDS, text)


@pytest.fixture
def cloud(site, hypervisor, image):
    def toml(keys):
        return "\n".join(f"{key} = {json.dumps(value)}" for key, value in keys.items())

    site.run("migrate")
    site.apply(INVENTORY.format(notice=NOTICE, grace=GRACE, options=toml(hypervisor.options), image=toml(image)))
    cloud = Cloud(site, hypervisor)
    site.serve()
    return cloud


def moment(status, key):
    return datetime.fromisoformat(status[key]).timestamp()


def test_endless_hook_gets_notice_and_grace_and_its_work_survives_until_deletion(cloud, site, hypervisor):
    server = cloud.create("trainer", "stop", user_data="count for ever", ssh_keys=[SSH_KEY])
    at_boot = cloud.console(server)
    assert SSH_KEY in at_boot
    assert f"disk: {3 * 1024**3} bytes" in at_boot
    guest_token = re.search(r"token: (\S+)", at_boot)[1]

    cloud.reclaim(server)

    notice = site.api(guest_token).get("/servers/trainer/spot-status").json()
    assert (notice["status"], notice["cause"]) == ("terminating", "reclaim")
    cloud.wait_for_output(server, "counted")
    # The hook first prints a second after the guest feels the shutdown.
    assert time.time() >= moment(notice, "terminate_at") + 1

    ended = cloud.reach(server, "stopped", GRACE + 30)
    events = cloud.spot_events(server)
    assert [event["type"] for event in events] == [
        "spot.notice",
        "spot.shutdown_sent",
        "spot.forced",
        "spot.terminated",
    ]
    assert moment(ended, "shutdown_sent_at") >= moment(notice, "terminate_at")
    assert events[-1]["data"]["ending"] == "forced"
    assert events[-1]["data"]["seconds_used"] >= GRACE
    counted = int(re.findall(r"counted (\d+)\.", cloud.console(server))[-1])
    assert counted >= 20
    assert server not in hypervisor.virsh("list", "--name")

    assert cloud.owner.post(f"/servers/{server}/start").status_code == 202
    until(lambda: cloud.console(server).count("is ready") == 2, BOOT_SECONDS, "the second boot")
    # The power may have been cut between saving a count and printing it.
    assert counted <= int(re.findall(r"counter at (\d+)\.", cloud.console(server))[-1]) <= counted + 2
    status = cloud.reach(server, "running")
    assert (status["run"], status["status"]) == (2, "ok")

    assert cloud.owner.delete(f"/servers/{server}").status_code == 202
    cloud.reach(server, "deleted")
    assert hypervisor.remains(server) == []
    assert guest_token not in site.log()


def test_guest_with_no_hook_outlasts_an_outage_then_ends_clean_and_is_deleted(cloud, hypervisor):
    server = cloud.create("plain", "delete")

    with hypervisor.down():
        until(lambda: cloud.operator.get("/hosts/node-1").json()["unreachable"], what="an unreachable host")
        assert cloud.read(server)["state"] == "running"
    until(lambda: not cloud.operator.get("/hosts/node-1").json()["unreachable"], what="the host's return")

    cloud.reclaim(server)

    cloud.reach(server, "deleted", NOTICE + GRACE)
    events = cloud.spot_events(server)
    assert [event["type"] for event in events] == ["spot.notice", "spot.shutdown_sent", "spot.terminated"]
    assert events[-1]["data"]["ending"] == "clean"
    assert events[-1]["data"]["seconds_used"] < GRACE / 2
    assert hypervisor.remains(server) == []
