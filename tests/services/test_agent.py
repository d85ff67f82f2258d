"""spotweb-agent as a process, against a stand-in for spotweb that can fail on demand.

AGENT_PYTHON names another interpreter to run it with.
"""

import json
import os
import signal
import subprocess
import sys
import threading
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from urllib.parse import parse_qs, urlsplit

import pytest

from spotweb.core.timebase import rfc3339
from tests.harness.receiver import Receiver, hang, hang_up, reply
from tests.harness.services import until
from tests.harness.site import ROOT

PYTHON = os.environ.get("AGENT_PYTHON", sys.executable)
#: The agent, with its waits shortened.
HASTY = "import agent, sys; agent.RETRY_SECONDS = 0.02; agent.ANSWER_SECONDS = 1; sys.exit(agent.main())"
TRAPPING = "trap '{}' {}; touch ready; while :; do sleep 0.02; done"


class Guest:
    def __init__(self, folder, server):
        self.folder, self.server, self.processes = folder, server, []
        self.skew, self.run, self.terminate_at, self.changed = timedelta(), 1, None, threading.Condition()
        self.settings = {"SPOTWEB_URL": server.url, "SPOTWEB_SERVER_ID": "srv_1", "SPOTWEB_TOKEN": "spg_secret"}
        server.usual = self.answer
        (folder / "agent.py").write_bytes((ROOT / "spotweb/agent.py").read_bytes())

    def give_notice(self, run=1, *, wake=True):
        with self.changed:
            self.run, self.terminate_at = run, datetime.now(UTC) + self.skew + timedelta(seconds=120)
            self.changed.notify_all() if wake else None

    def answer(self, handler):
        with self.changed:
            if parse_qs(urlsplit(handler.path).query).get("while") == ["terminating" if self.terminate_at else "ok"]:
                self.changed.wait(0.2 if self.terminate_at else 15)
        deadline = self.terminate_at
        status = {"id": "srv_1", "run": self.run, "status": "terminating" if deadline else "ok", "cause": "reclaim"}
        status |= {
            "terminate_at": rfc3339(deadline),
            "force_at": rfc3339(deadline and deadline + timedelta(seconds=30)),
        }
        status |= {"shutdown_sent_at": None, "off_by": None, "now": rfc3339(datetime.now(UTC) + self.skew)}
        handler.reply(200, json.dumps(status).encode())

    def start(self, *arguments, **variables):
        environment = {"PATH": os.environ["PATH"], "HOME": str(self.folder)} | self.settings | variables
        with (self.folder / "log").open("ab") as log:
            options = {"cwd": self.folder, "env": environment, "stdin": subprocess.DEVNULL, "start_new_session": True}
            process = subprocess.Popen([PYTHON, "-S", "-c", HASTY, *arguments], stdout=log, stderr=log, **options)
        self.processes.append(process)
        return process

    def watch(self, *arguments, **variables):
        return self.start("watch", "--hooks-dir", "hooks", *arguments, **variables)

    def read(self, name="log"):
        return (self.folder / name).read_text() if (self.folder / name).exists() else ""

    def wait_for(self, text, times=1):
        until(lambda: self.read().count(text) >= times, what=text)

    def wait_until_ready(self):
        until((self.folder / "ready").exists)
        until(lambda: self.server.calls and "wait=" in self.server.calls[-1].path)

    def reports(self):
        return [call.path.rpartition("/")[2] for call in self.server.calls if "spot-status" not in call.path]


@pytest.fixture
def guest(tmp_path):
    with Receiver() as server:
        guest = Guest(tmp_path, server)
        yield guest
        print(guest.read())
        for process in guest.processes:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()


def stop(agent):
    agent.terminate()
    return agent.wait(20)


def test_an_error_is_neither_ok_nor_a_notice_and_the_hook_runs_once(guest):
    with Receiver() as elsewhere:
        nonsense = [reply(200, body) for body in (b"<html>", b"[]", b'{"status": "terminating"}')]
        errors = [401, 429, 503, hang, hang_up, 404, reply(302, Location=elsewhere.url), *nonsense]
        guest.server.script, guest.server.usual = errors, 503
        agent = guest.watch("--hook", "echo ran >> runs")
        until(lambda: not guest.server.script)
    assert elsewhere.calls == []
    assert "HTTP 401" in guest.read() and "timed out" in guest.read()
    assert "is ok" not in guest.read() and "notice" not in guest.read() and not guest.read("runs")

    guest.give_notice()
    guest.server.usual = guest.answer
    guest.wait_for("hook ended")
    guest.server.script = [401, hang_up]
    guest.wait_for("is terminating", times=2)
    assert stop(agent) == 0
    assert guest.read("runs") == "ran\n" and guest.reports() == [] and "spg_secret" not in guest.read()


@pytest.mark.parametrize(("hours", "zone"), [(1, "UTC"), (-1, "JST-9")])
def test_the_seconds_left_are_the_servers_whatever_the_guests_clock_says(guest, hours, zone):
    guest.skew = timedelta(hours=hours)
    note = "echo $SPOTWEB_SECONDS_LEFT $SPOTWEB_SECONDS_UNTIL_OFF $(date +%s.%N) >> times"
    guest.watch("--hook", f"{note}; sleep 1", "--hook", note, TZ=zone)
    guest.wait_for("is ok")
    guest.give_notice()
    guest.wait_for("hook ended", times=2)

    first, second = ([float(word) for word in line.split()] for line in guest.read("times").splitlines())
    for left, until_off, at in (first, second):
        assert abs(left - ((guest.terminate_at - guest.skew).timestamp() - at)) <= 1 and until_off == left + 30
    assert second[0] < first[0]


def test_a_restarted_agent_repeats_no_hook_but_the_next_run_gets_its_own(guest):
    guest.give_notice()
    agent = guest.watch("--hook", "echo ran >> runs")
    guest.wait_for("hook ended")
    stop(agent)
    guest.watch("--hook", "echo ran >> runs")
    guest.wait_for("already ran")
    assert guest.read("runs") == "ran\n"
    guest.give_notice(run=2)
    guest.wait_for("hook ended", times=2)


@pytest.mark.parametrize(("status", "reports"), [(0, ["checkpoint", "release"]), (3, [])])
def test_hooks_run_in_order_and_only_their_success_is_reported(guest, status, reports):
    (guest.folder / "hooks").mkdir()
    for name, mode in {"20-b": 0o755, "10-a": 0o755, "10-a~": 0o755, ".hidden": 0o755, "notes": 0o644}.items():
        (guest.folder / "hooks" / name).write_text(f"#!/bin/sh\necho {name} >> runs")
        (guest.folder / "hooks" / name).chmod(mode)
    guest.give_notice()
    guest.watch("--hook", f"exit {status}", "--checkpoint", "--release")
    guest.wait_for("release")
    assert (guest.read("runs").split(), guest.reports()) == (["10-a", "20-b"], reports)


def test_a_shutdown_that_outruns_the_notice_still_runs_the_hooks_to_their_end(guest):
    agent = guest.watch("--hook", "touch ready; until [ -e go ]; do sleep 0.02; done; echo saved > work")
    until(lambda: len(guest.server.calls) == 2)
    guest.give_notice(wake=False)
    agent.terminate()
    until((guest.folder / "ready").exists)
    agent.terminate()
    (guest.folder / "go").touch()
    assert (agent.wait(20), guest.read("work")) == (0, "saved\n")


@pytest.mark.parametrize(
    ("options", "trap", "status", "reports"),
    [
        ([], ("exit 0", "TERM"), 0, []),
        (["--signal", "usr1", "--checkpoint", "--release"], ("exit 0", "USR1"), 0, ["checkpoint", "release"]),
        (["--release"], ("exit 7", "TERM"), 7, []),
        (["--release"], ("-", "TERM"), 143, []),
    ],
)
def test_run_signals_its_job_on_a_notice_and_ends_as_the_job_does(guest, options, trap, status, reports):
    agent = guest.start("run", *options, "--", "sh", "-c", TRAPPING.format(*trap))
    guest.wait_until_ready()
    guest.give_notice()
    assert (agent.wait(20), guest.reports()) == (status, reports)


def test_run_passes_signals_on_and_does_not_depend_on_spotweb(guest):
    agent = guest.start("run", "--release", "--", "sh", "-c", TRAPPING.format("exit 5", "TERM"))
    guest.wait_until_ready()
    assert stop(agent) == 5
    guest.server.usual = hang
    assert guest.start("run", "--", "sh", "-c", "exit 4").wait(20) == 4
    assert guest.start("run", "--", "no-such-program").wait(20) == 127
    assert guest.reports() == []


def test_a_report_is_retried_through_an_outage_but_not_after_a_refusal(guest):
    guest.server.script = [503, hang_up, 200, reply(409, b'{"message": "It is not under notice."}')]
    assert [guest.start(command).wait(20) for command in ("checkpoint", "release")] == [0, 1]
    assert guest.reports() == ["checkpoint"] * 3 + ["release"] and "It is not under notice." in guest.read()


def test_settings_come_from_systemd_credentials_too(guest):
    for name, value in guest.settings.items():
        (guest.folder / name).write_text(f"{value}\n")
    guest.settings = {}
    assert guest.start("status", CREDENTIALS_DIRECTORY=str(guest.folder)).wait(20) == 0
    assert json.loads(guest.read())["status"] == "ok"
    assert guest.server.calls[0].headers["authorization"] == "Bearer spg_secret"
