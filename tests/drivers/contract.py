"""What every driver must do. Subclass a contract and give it a `host` fixture: see docs/writing-a-driver.md."""

import secrets
import time
from contextlib import closing
from dataclasses import replace
from pathlib import Path

from spotweb.drivers.base import Boot, Guest, Power

GUEST_SCRIPT = Path(__file__).with_name("guest.sh")


class Host:
    """Calls a driver as spotweb does, with a new instance for each job. On exit it removes its guests."""

    def __init__(self, driver, folder, *, options=None, image=None, patience=10, interval=0.02):
        self.driver = driver
        self.folder = folder
        self.options = options or {}
        self.image = image or {"command": ["/bin/sh", str(GUEST_SCRIPT)]}
        self.patience = patience
        self.interval = interval
        self.owner = secrets.token_hex(6)
        self.started = []

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for guest in self.started:
            self.end(guest, "force")
        for guest in self.started:
            self.call("destroy", guest)

    def job(self):
        return closing(self.driver(self.options, self.folder, self.owner))

    def call(self, method, *arguments):
        with self.job() as driver:
            return getattr(driver, method)(*arguments)

    def start(self, guest, **changes):
        environment = {
            "SPOTWEB_URL": "http://127.0.0.1:9",
            "SPOTWEB_SERVER": guest.name,
            "SPOTWEB_TOKEN": token(guest),
            "SPOTWEB_METADATA_URL": f"http://127.0.0.1:9/{token(guest)}",
        }
        boot = Boot(vcpus=1, memory_mib=256, gpus=0, disk_gib=2, image=self.image, environment=environment)
        self.started.append(guest)
        self.call("start", guest, replace(boot, **changes))
        return guest

    def power(self, guest):
        return self.call("look", [guest])[guest.id].power

    def end(self, guest, order):
        """Repeat the order at every look, as spotweb does, and return how the guest went off."""

        def gone():
            with self.job() as driver:
                getattr(driver, order)(guest)
                power = driver.look([guest])[guest.id].power
            return power is not Power.ON and power

        return self.wait(gone, guest)

    def wait_until_off(self, guest):
        self.wait(lambda: self.power(guest) is not Power.ON, guest)
        return self.power(guest)

    def wait_for_output(self, guest, text):
        self.wait(lambda: text in self.call("console", guest), guest)

    def wait(self, condition, guest):
        deadline = time.monotonic() + self.patience
        while not (result := condition()):
            assert time.monotonic() < deadline, f"gave up waiting. Console:\n{self.call('console', guest)[-3000:]}"
            time.sleep(self.interval)
        return result


def new_guest(name="obedient"):
    return Guest(f"srv_{secrets.token_hex(4)}", name, run=1)


def token(guest):
    return f"token-{guest.id}-{guest.run}"


class DriverContract:
    """For every driver, with or without real guests."""

    def test_options_in_use_are_declared_and_accepted(self, host):
        for key, value in host.options.items():
            assert isinstance(value, host.driver.option_types[key])
        assert host.driver.check_options(host.options, 0) == {}

    def test_new_host_answers_and_has_no_guests(self, host):
        assert host.call("look", []) == {}
        assert host.call("running") == set()

    def test_orders_for_a_guest_that_never_started_are_harmless(self, host):
        guest = new_guest()

        assert host.end(guest, "shutdown") is not Power.ON
        assert host.end(guest, "force") is not Power.ON
        host.call("destroy", guest)
        assert host.call("console", guest) == ""

    def test_force_ends_the_one_guest_it_names(self, host):
        victim, neighbour = host.start(new_guest()), host.start(new_guest())
        sightings = host.call("look", [victim, neighbour])
        assert {key: seen.power for key, seen in sightings.items()} == {victim.id: Power.ON, neighbour.id: Power.ON}

        host.end(victim, "force")
        host.call("destroy", victim)
        host.call("destroy", victim)

        assert host.power(neighbour) is Power.ON

    def test_guest_that_obeys_the_shutdown_is_off_and_not_crashed(self, host):
        guest = host.start(new_guest())
        if host.driver.has_guests:
            host.wait_for_output(guest, "boot 1")

        assert host.end(guest, "shutdown") is Power.OFF


class GuestContract(DriverContract):
    """For drivers with real guests. The host's image must run `guest.sh`."""

    def test_guest_gets_its_environment_and_its_run_boots_only_once(self, host):
        guest = host.start(new_guest("brief"))
        host.start(guest)
        assert host.wait_until_off(guest) is Power.OFF

        host.start(guest)

        assert host.power(guest) is Power.OFF
        boots = [line for line in host.call("console", guest).splitlines() if line.startswith("boot ")]
        assert boots == [f"boot 1 of brief: http://127.0.0.1:9 {token(guest)} http://127.0.0.1:9/{token(guest)}"]

    def test_guest_that_ignores_the_shutdown_stays_on_until_forced(self, host):
        guest = host.start(new_guest("stubborn"))
        host.wait_for_output(guest, "boot 1")

        host.call("shutdown", guest)
        host.wait_for_output(guest, "ignoring the shutdown")
        assert host.power(guest) is Power.ON
        assert host.call("running") == {guest.id}

        host.end(guest, "force")
        assert host.call("running") == set()

    def test_disk_outlives_a_run_and_old_orders_miss_the_next(self, host):
        first = host.start(new_guest())
        host.wait_for_output(first, "boot 1")
        host.end(first, "force")

        second = host.start(replace(first, run=2))
        host.wait_for_output(second, f"boot 2 of obedient: http://127.0.0.1:9 {token(second)}")
        host.call("shutdown", first)
        host.call("force", first)
        host.start(first)
        time.sleep(15 * host.interval)

        assert host.power(first) is not Power.ON
        assert host.power(second) is Power.ON
        assert host.end(second, "shutdown") is Power.OFF
        assert host.call("console", second).count("shut down cleanly") == 1

    def test_destroy_leaves_nothing_of_the_disk_or_the_console(self, host):
        guest = host.start(new_guest("brief"))
        host.wait_until_off(guest)

        host.call("destroy", guest)

        assert host.call("console", guest) == ""
        assert [path for path in host.folder.rglob("*") if guest.id in path.name] == []
        host.wait_for_output(host.start(replace(guest, run=2)), "boot 1 of brief")

    def test_another_owner_neither_sees_nor_touches_a_guest(self, host, tmp_path_factory):
        guest = host.start(new_guest())
        stranger = Host(host.driver, tmp_path_factory.mktemp("stranger"), options=host.options)

        assert stranger.call("running") == set()
        for order in ("shutdown", "force", "destroy"):
            stranger.call(order, guest)

        host.wait_for_output(guest, "boot 1")
        assert host.power(guest) is Power.ON
