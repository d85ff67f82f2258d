import subprocess
import time
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

from spotweb.drivers.base import CONSOLE_BYTES, Power
from spotweb.drivers.process import CONSOLE_FILE_LIMIT, ProcessDriver
from tests.drivers.contract import GuestContract, Host, new_guest, token


@pytest.fixture
def host(tmp_path):
    with Host(ProcessDriver, tmp_path) as host:
        yield host


def run(host, script):
    return host.start(new_guest(), image={"command": ["sh", "-c", script]})


class TestProcessDriver(GuestContract):
    pass


def test_reused_pid_is_neither_taken_for_the_guest_nor_signalled(host):
    guest = run(host, "true")
    host.wait_until_off(guest)

    with subprocess.Popen(["cat"], stdin=subprocess.PIPE, start_new_session=True) as bystander:
        (host.folder / guest.id / "1.pid").write_text(str(bystander.pid))
        assert host.power(guest) is Power.OFF
        assert host.call("running") == set()
        host.call("shutdown", guest)
        host.call("force", guest)

    assert bystander.returncode == 0


@pytest.mark.parametrize("child", ["sleep 60", "cd /; sleep 60", "env -i sleep 60"])
def test_guest_is_on_while_a_child_outlives_its_leader(host, child):
    guest = run(host, f"({child}) &")
    host.wait((host.folder / guest.id / "1.exit").exists, guest)

    assert host.power(guest) is Power.ON
    assert host.end(guest, "shutdown") is Power.OFF


def test_force_takes_children_that_ignore_the_shutdown(host):
    guest = run(host, "trap '' TERM; sleep 60 & echo $!; wait")
    host.wait_for_output(guest, "\n")
    child = psutil.Process(int(host.call("console", guest)))

    host.end(guest, "force")

    assert not child.is_running() or child.status() == psutil.STATUS_ZOMBIE


def test_simultaneous_starts_run_the_command_once(host):
    guest = new_guest("brief")

    with ThreadPoolExecutor() as pool:
        list(pool.map(host.start, [guest] * 4))
    host.wait_until_off(guest)

    assert (host.folder / guest.id / "disk/boots").read_text() == "boot\n"


def test_guest_has_none_of_the_control_planes_environment(host, monkeypatch):
    monkeypatch.setenv("SPOTWEB_SECRET_KEY", "secret")
    guest = run(host, "env")
    host.wait_until_off(guest)

    environment = dict(line.split("=", 1) for line in host.call("console", guest).splitlines())
    assert environment["SPOTWEB_TOKEN"] == token(guest)
    assert environment["HOME"] == environment["PWD"] == str(host.folder / guest.id / "disk")
    assert environment.keys() - {"HOME", "PWD", "PATH", "LANG", "SHLVL", "_"} == {
        f"SPOTWEB_{name}" for name in ("URL", "SERVER", "TOKEN", "METADATA_URL", "RUN")
    }


def test_guest_is_outside_the_control_planes_process_tree(host):
    guest = run(host, "echo $$; exec sleep 60")
    host.wait_for_output(guest, "\n")

    assert psutil.Process() not in psutil.Process(int(host.call("console", guest))).parents()


def test_repeated_shutdown_sends_one_sigterm(host):
    guest = host.start(new_guest("stubborn"))
    host.wait_for_output(guest, "boot 1")

    for _ in range(4):
        host.call("shutdown", guest)
        host.wait_for_output(guest, "ignoring the shutdown")
        time.sleep(0.02)

    assert host.call("console", guest).count("ignoring the shutdown") == 1


@pytest.mark.parametrize("command", [["sh", "-c", "exit 3"], ["sh", "-c", "kill -KILL $$"], ["/no/such/program"]])
def test_command_that_fails_has_crashed(host, command):
    assert host.wait_until_off(host.start(new_guest(), image={"command": command})) is Power.CRASHED


def test_arguments_stay_text(host):
    text = "$(echo run) `x`; * 'a b'"
    guest = host.start(new_guest(), image={"command": ["printf", "%s", text]})
    host.wait_until_off(guest)

    assert host.call("console", guest) == text


def test_long_console_is_cut_down_to_its_tail(host):
    guest = run(host, f"head -c {CONSOLE_FILE_LIMIT} /dev/zero; printf end")
    host.wait_until_off(guest)

    assert host.call("console", guest) == "\0" * (CONSOLE_BYTES - 3) + "end"
    assert (host.folder / guest.id / "console.log").stat().st_size == CONSOLE_BYTES


def test_destroy_takes_read_only_folders_and_follows_no_link(host, tmp_path_factory):
    outside = tmp_path_factory.mktemp("outside")
    (outside / "kept").touch()
    guest = run(host, f"mkdir -p a/b && touch a/b/c && chmod 500 a/b a && ln -s {outside} link")
    assert host.wait_until_off(guest) is Power.OFF

    host.call("destroy", guest)

    assert list(host.folder.iterdir()) == []
    assert (outside / "kept").exists()
