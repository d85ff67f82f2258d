"""A host that is down or hangs raises Unreachable, and never says that its guests are off."""

import threading
from contextlib import ExitStack

import psutil
import pytest

from spotweb.drivers.base import NotYet, Power, Unreachable
from tests.drivers.contract import new_guest
from tests.vm.hypervisor import frozen


def waiting_calls():
    return sum(thread.name == "libvirt-call" for thread in threading.enumerate())


def test_guest_outlives_a_restart_of_libvirt(host, hypervisor):
    guest = host.start(new_guest())

    with host.job() as connected:
        connected.look([])
        with hypervisor.down():
            with pytest.raises(Unreachable):
                connected.look([guest])
            for method in ("shutdown", "force", "destroy", "console"):
                with pytest.raises(Unreachable, match="Failed to connect"):
                    host.call(method, guest)

    assert host.power(guest) is Power.ON
    host.wait_for_output(guest, "boot 1")
    assert host.end(guest, "shutdown") is Power.OFF


def test_hanging_host_is_unreachable_and_retries_do_not_pile_up(host, hypervisor):
    host.options["timeout_seconds"] = 3
    guest = new_guest()

    with host.job() as connected:
        connected.look([])
        with frozen(hypervisor.process("libvirtd")):
            with pytest.raises(Unreachable, match="keepalive"):
                connected.look([guest])
            for _ in range(2):
                with pytest.raises(Unreachable, match="did not answer within 3 s"):
                    host.power(guest)
            assert waiting_calls() == 1

    assert host.call("look", []) == {}


def test_frozen_guests_hold_up_no_job_and_can_be_forced(host, hypervisor):
    # More than the five calls that libvirt serves at once on a connection.
    guests = [new_guest() for _ in range(6)]

    with ExitStack() as freezer:
        for guest in guests:
            freezer.enter_context(frozen(hypervisor.process(host.start(guest).id)))
        for _ in range(2):
            with host.job() as driver:
                for guest in guests:
                    with pytest.raises(NotYet):
                        driver.shutdown(guest)
                assert {seen.power for seen in driver.look(guests).values()} == {Power.ON}
        assert waiting_calls() == len(guests)

        # libvirt takes 10 s over a frozen QEMU. A look that waited for that would find it off.
        host.call("force", guests[0])
        assert {seen.power for seen in host.call("look", guests).values()} == {Power.ON}
        assert host.end(guests[0], "force") is Power.CRASHED


def test_jobs_leave_no_connection_open(host):
    guest = host.start(new_guest())
    host.end(guest, "force")
    before = psutil.Process().num_fds()

    for _ in range(30):
        for method in ("shutdown", "force", "console"):
            host.call(method, guest)
        host.call("console", new_guest())

    host.wait(lambda: psutil.Process().num_fds() <= before, guest)
