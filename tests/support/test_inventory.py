from decimal import Decimal

from spotweb.events.models import Event
from spotweb.fleet.models import Host, Image, Plan, Pool
from tests.harness.world import PUPPET
from tests.support.console import pk, words

PLAN = {"vcpus": 2, "memory_mib": 2048, "gpus": 0, "disk_gib": 5, "hourly_price": "0.1", "spot_hourly_price": "0.03"}


def host(**changes):
    return {"pool": pk(Pool, "main"), "driver": PUPPET, "vcpus": 8, "memory_mib": 8192, "gpus": 0} | changes


def test_an_inventory_made_in_the_console_runs_a_server(world, operator):
    operator.do("pools/add/", name="Edge", notice_seconds=60, grace_seconds=5, stop_seconds=30)
    operator.do("hosts/add/", name="edge-1", **host(pool=pk(Pool, "edge")))
    operator.do("plans/add/", name="medium", **PLAN)
    assert "alpine was added." in operator.do("images/add/", name="alpine", spec='{"path": "/srv/alpine.qcow2"}')
    server = world.create(pool="edge", plan="medium", image="alpine")
    assert world.row(server).run.notice_seconds == 60
    assert world.guest(server).boot.image == {"path": "/srv/alpine.qcow2"}


def test_an_edit_is_logged_with_its_reason_and_resizes_nothing(world, operator):
    server = world.create()
    operator.do(f"plans/{pk(Plan, 'small')}/edit/", name="renamed", retired="on", **PLAN)
    plan, event = Plan.objects.get(name="small"), Event.objects.last()
    assert (plan.vcpus, plan.hourly_price, plan.retired) == (2, Decimal("0.1"), False)
    assert (event.staff, event.reason, event.data["entry"]) == ("operator@example.com", "ticket 4711", "plan small")
    assert world.row(server).vcpus == 1


def test_a_hosts_condition_cannot_be_edited_by_hand(operator):
    operator.do(f"hosts/{pk(Host, 'node-1')}/edit/", **host(vcpus=16, lost="on", cordoned="on", unreachable="x"))
    edited = Host.objects.get(name="node-1")
    assert edited.vcpus == 16 and edited.takes_servers


def test_a_host_cannot_shrink_under_its_load(world, operator):
    world.create(plan="large")
    reply = operator.post(f"hosts/{pk(Host, 'node-1')}/edit/", reason="less", **host(vcpus=2))
    assert reply.status_code == 400 and "cannot shrink to 2: its servers use 4" in words(reply)
    assert Host.objects.get(name="node-1").vcpus == 8


def test_mistakes_name_their_cause(operator):
    for path, fields, cause in [
        ("plans/add/", PLAN | {"name": "SMALL"}, "already exists"),
        ("plans/add/", PLAN | {"vcpus": 2**31}, "less than or equal to 2147483647"),
        ("plans/add/", PLAN | {"hourly_price": "NaN"}, "Enter a number"),
        ("hosts/add/", host(driver="xen"), "cannot load the driver 'xen'"),
        ("hosts/add/", host(options='{"colour": "red"}'), "colour: is not a known key"),
        ("images/add/", {"spec": "[1]"}, "Give a JSON object"),
        ("images/add/", {"spec": "[" * 10_000}, "not valid JSON"),
        ("images/add/", {"spec": r'{"path": "\ud800"}'}, "not valid JSON"),
        ("images/add/", {"spec": r'{"path": "\u0000"}'}, "path: must be a string"),
        ("images/add/", {"spec": '{"command": 5}'}, "command: must be a list of strings"),
    ]:
        reply = operator.post(path, **{"name": "new", "reason": "growth"} | fields)
        assert reply.status_code == 400 and cause in words(reply), cause


def test_a_retired_entry_keeps_its_servers_and_can_be_put_back(world, operator):
    server, image = world.create(), f"images/{pk(Image, 'debian')}/"
    page = operator.do(f"{image}retire/")
    assert "Put back in use" in page and world.server(server)["state"] == "running"
    assert "retired" in world.owner.post("servers", {"plan": "small", "image": "debian"}).json()["message"]
    operator.do(f"{image}reinstate/")
    assert world.server(world.create())["state"] == "running"
