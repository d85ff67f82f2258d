from datetime import UTC, datetime

from hypothesis import given
from hypothesis import strategies as st
from pytest import approx

from spotweb.events import heartbeats, outbox
from spotweb.fleet.models import Host
from spotweb.fleet.size import Size
from spotweb.reclaim.capacity import Load, Promise
from spotweb.support import gauges
from tests.harness.services import free_port


def test_a_silent_clock_or_worker_shows_with_when_it_was_last_seen(world, support):
    heartbeats.beat([heartbeats.CLOCK, outbox.DRIVERS, outbox.NOTIFICATIONS])
    assert "Not running" not in support.read("") and "may be late" not in support.read("")
    seen = world.now
    world.wait(11)
    heartbeats.beat([outbox.DRIVERS, outbox.NOTIFICATIONS])
    assert f"Clock Not running Last seen {seen:%Y-%m-%d %H:%M:%S} UTC Host workers Running" in support.read(
        "", "health"
    )
    assert "Notices and deadlines may be late. The clock is not running." in support.read("")


def test_mail_that_fails_is_shown_with_its_error(world, support, settings):
    settings.MAILERS = settings.MAILERS | {"transport": {"OPTIONS": {"host": "127.0.0.1", "port": free_port()}}}
    world.reclaim(world.create(settle=False))
    world.wait(5)
    assert "owner@acme.example.com Failed, retrying ConnectionRefusedError" in support.read("", "letters")
    assert "Failed deliveries 1" in support.read("", "health")
    assert "owner@acme.example.com" in support.read("letters/", failing="yes")


def test_a_pools_capacity_is_shown_by_class(world, support):
    world.create(spot=False, settle=False)
    world.create(plan="large", settle=False)
    world.reclaim(world.create(settle=False))
    world.operator.post("reclaims", {"pool": "main", "plan": "small", "count": 1, "reason": "a launch"})
    pool = support.read("", f"pool-{Host.objects.get(name='node-1').pool_id}")
    assert "vCPUs 8 Standard 1 Spot 4 Being freed 1 Promised 1 Free 1" in pool and "GPUs" not in pool


def test_a_driver_that_is_gone_does_not_take_the_console_down(support):
    Host.objects.filter(name="sim-1").update(driver="uninstalled.Driver")
    assert "driver cannot be loaded" in support.read("") and "driver cannot be loaded" in support.read("hosts/")


amounts = st.integers(0, 50)


@given(st.lists(st.tuples(amounts, amounts, amounts, amounts, amounts, st.booleans()), min_size=1, max_size=4))
def test_the_parts_of_a_bar_add_up_to_the_hosts(hosts):
    now, loads = datetime.now(UTC), []
    for standard, spot, leaving, idle, promised, cordoned in hosts:
        used = standard + spot + leaving
        host = Host(vcpus=used + idle + 1, memory_mib=0, cordoned=cordoned)
        loads.append(Load(host, Size(used), Size(spot), [(now, Size(leaving))], [Promise(now, Size(promised))]))
    [gauge] = gauges.of(loads)
    assert sum(part.amount for part in gauge.parts) == gauge.total == sum(load.host.vcpus for load in loads)
    assert gauge.parts[-1].start + gauge.parts[-1].width == approx(100)
