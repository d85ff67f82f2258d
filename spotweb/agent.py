#!/usr/bin/env python3
"""spotweb-agent: waits inside a spot server for its notice, and acts on it.

  spotweb-agent watch --hook COMMAND    run hooks once for each notice
  spotweb-agent run -- COMMAND          run a job, and signal it on a notice
  spotweb-agent status                  print the spot status and the seconds left
  spotweb-agent checkpoint              report that the work is saved as of now
  spotweb-agent release                 under notice: have the shutdown sent now

It needs SPOTWEB_URL, SPOTWEB_TOKEN and SPOTWEB_SERVER_ID (or SPOTWEB_SERVER), from the
environment or from the credentials that spotweb gives a virtual machine.
"""

# One file for Python 3.8 and later, with the standard library alone.
# - An error is neither "ok" nor a notice. It is logged, and the agent asks again.
# - The guest's clock is never read: time left is the server's, counted down by the monotonic clock.
# - Nothing here kills a hook, powers off, or shortens a notice, except a release that was asked for.

from __future__ import annotations

import argparse
import hashlib
import http.client
import json
import os
import queue
import signal
import subprocess
import sys
import threading
import time
import urllib.error
import urllib.parse
import urllib.request
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from typing import Any

HOOKS = Path("/etc/spotweb-agent/hooks.d")
CREDENTIALS = ["/run/credentials/@system/{}", "/sys/firmware/qemu_fw_cfg/by_name/opt/io.systemd.credentials/{}/raw"]
#: Short, so that a connection which died silently costs only a small part of a notice.
WAIT_SECONDS = 15
ANSWER_SECONDS = 5
RETRY_SECONDS = 1
REPORT_ATTEMPTS = 10
#: A standard server has no spot status, but the agent may be part of its image.
NOT_SPOT_SECONDS = 30
STATUSES = ("ok", "terminating", "terminated", "promoted")


class Trouble(Exception):
    def __init__(self, message: str, status: int = 0, code: str = "") -> None:
        super().__init__(message)
        self.code = code
        self.may_pass = status not in (400, 403, 404, 409)


class Status:
    """One reply of `spot-status`."""

    def __init__(self, reply: dict[str, Any]) -> None:
        self.reply, self.read_at = reply, time.monotonic()
        try:
            self.name = STATUSES[STATUSES.index(reply["status"])]
            self.run = f"{reply['id']}/{reply['run']}"
            self.is_notice = self.name == "terminating"
            if self.is_notice:
                self.to_shutdown = self._until(reply["shutdown_sent_at"] or reply["terminate_at"])
                self.to_off = self._until(reply["off_by"] or reply["force_at"])
        except (LookupError, TypeError, ValueError):
            raise Trouble("the reply is not a spot status") from None

    def seconds(self) -> dict[str, int | None]:
        if not self.is_notice:
            return {"seconds_left": None, "seconds_until_off": None}
        passed = time.monotonic() - self.read_at
        left, until_off = (max(0, int(seconds - passed)) for seconds in (self.to_shutdown, self.to_off))
        return {"seconds_left": left, "seconds_until_off": until_off}

    def _until(self, moment: str) -> float:
        then, now = (datetime.strptime(text, "%Y-%m-%dT%H:%M:%S.%f%z") for text in (moment, self.reply["now"]))
        return (then - now).total_seconds()


class NoRedirects(urllib.request.HTTPRedirectHandler):
    def redirect_request(self, *arguments: Any) -> None:
        """urllib would take the token along."""


class Spotweb:
    def __init__(self) -> None:
        url, token = setting("SPOTWEB_URL"), setting("SPOTWEB_TOKEN")
        server = urllib.parse.quote(setting("SPOTWEB_SERVER_ID", "SPOTWEB_SERVER"), safe="")
        if not url.startswith(("http://", "https://")):
            raise Trouble("SPOTWEB_URL must start with https:// or http://")
        if not (token.isascii() and token.isprintable()):
            raise Trouble("SPOTWEB_TOKEN is not a token")
        self.url = f"{url.rstrip('/')}/api/v2/servers/{server}"
        self.headers = {"Authorization": f"Bearer {token}", "User-Agent": "spotweb-agent"}
        self.opener = urllib.request.build_opener(NoRedirects)

    def status(self, waiting_while: Status | None = None) -> Status:
        if waiting_while:
            return Status(self._ask("GET", f"spot-status?wait={WAIT_SECONDS}&while={waiting_while.name}", WAIT_SECONDS))
        return Status(self._ask("GET", "spot-status"))

    def report(self, action: str) -> None:
        """A checkpoint or a release. Both are safe to repeat."""
        for attempts_left in reversed(range(REPORT_ATTEMPTS)):
            try:
                self._ask("POST", action)
                return
            except Trouble as trouble:
                if not (trouble.may_pass and attempts_left):
                    raise Trouble(f"the {action} failed: {trouble}") from None
                time.sleep(RETRY_SECONDS)

    def _ask(self, method: str, path: str, wait: float = 0) -> dict[str, Any]:
        try:
            request = urllib.request.Request(f"{self.url}/{path}", method=method, headers=self.headers)
            with self.opener.open(request, timeout=wait + ANSWER_SECONDS) as reply:
                return read_object(reply)
        except urllib.error.HTTPError as error:
            with error:
                body = read_object(error)
            message = f"HTTP {error.code}: {body.get('message', error.reason)}"
            raise Trouble(message, error.code, body.get("code", "")) from None
        except (OSError, ValueError, http.client.HTTPException) as error:
            raise Trouble(f"cannot reach spotweb: {getattr(error, 'reason', error)}") from None


class Agent:
    def __init__(self, spotweb: Spotweb, options: argparse.Namespace) -> None:
        self.spotweb, self.options = spotweb, options
        self.job: subprocess.Popen[bytes] | None = None
        self.handled = ""
        #: Notices, then None when it is time to end. A signal handler may put into this kind of queue.
        self.news: queue.SimpleQueue[Status | None] = queue.SimpleQueue()

    def watch(self) -> int:
        if not self._hooks():
            say(f"there are no hooks yet: use --hook, or put programs in {self.options.hooks_dir}")
        for number in (signal.SIGTERM, signal.SIGINT):
            signal.signal(number, lambda *_: self.news.put(None))
        threading.Thread(target=self._listen, daemon=True).start()
        for notice in iter(self.news.get, None):
            self._handle(notice)
        self._last_look()
        return 0

    def run(self) -> int:
        """The job stays in our process group, so whatever ends the guest ends it too."""
        try:
            job = self.job = subprocess.Popen(self.options.job)
        except OSError as error:
            say(f"cannot run {self.options.job[0]}: {error.strerror}")
            return 127 if isinstance(error, FileNotFoundError) else 126
        for number in (signal.SIGTERM, signal.SIGHUP, signal.SIGINT):
            if signal.getsignal(number) != signal.SIG_IGN:  # as under nohup
                signal.signal(number, self._pass_on)
        threading.Thread(target=self._listen, daemon=True).start()
        threading.Thread(target=self._outlive, args=[job], daemon=True).start()
        for notice in iter(self.news.get, None):
            self._handle(notice)
        if self._hooks():
            self._last_look()
        return job.returncode if job.returncode >= 0 else 128 - job.returncode

    def _listen(self) -> None:
        known: Status | None = None
        told, complaint = "", ""
        while True:
            next_at = time.monotonic() + RETRY_SECONDS
            try:
                status = self.spotweb.status(known)
            except Trouble as trouble:
                if str(trouble) != complaint:
                    say(f"{trouble} (will keep asking)")
                known, complaint = None, str(trouble)
                next_at += NOT_SPOT_SECONDS if trouble.code == "not_spot" else 0
            else:
                if status.is_notice and status.run != told:
                    told = status.run
                    self.news.put(status)
                changed = not known or known.name != status.name
                known, complaint = status, ""
                if changed:
                    say(f"the status of {status.run} is {status.name}")
                    continue
            time.sleep(max(0, next_at - time.monotonic()))

    def _last_look(self) -> None:
        """In a pool with no notice period, the shutdown can get here before the notice does."""
        if not self.handled:
            with suppress(Trouble):
                self._handle(self.spotweb.status())

    def _handle(self, notice: Status) -> None:
        if not notice.is_notice:
            return
        self.handled = notice.run
        say("notice: shutdown in {seconds_left} s, off in {seconds_until_off} s".format(**notice.seconds()))
        signalled = bool(self.job and self.job.poll() is None)
        if self.job:
            self.job.send_signal(self.options.signal)
        results = [run_once(hook, notice) for hook in self._hooks()]
        if self.job:
            results.append(self.job.wait() == 0 and signalled)
        saved = bool(results) and all(results)
        for action in ("checkpoint", "release"):
            if getattr(self.options, action):
                try:
                    if not saved:
                        raise Trouble(f"no {action}, since nothing shows that the work is saved")
                    self.spotweb.report(action)
                    say(f"the {action} is reported")
                except Trouble as trouble:
                    say(str(trouble))

    def _hooks(self) -> list[list[str]]:
        """Read anew at each notice. An editor's backup is not a hook."""
        folder = sorted(self.options.hooks_dir.glob("[!.]*")) if self.options.hooks_dir else []
        programs = [path for path in folder if path.is_file() and os.access(path, os.X_OK) and path.name[-1] != "~"]
        return [["/bin/sh", "-c", hook] for hook in self.options.hook] + [[str(path.absolute())] for path in programs]

    def _outlive(self, job: subprocess.Popen[bytes]) -> None:
        job.wait()
        self.news.put(None)

    def _pass_on(self, number: int, frame: object) -> None:
        if self.job and not (number == signal.SIGINT and os.isatty(0)):  # a terminal sends Ctrl-C to the job itself
            self.job.send_signal(number)


def run_once(hook: list[str], notice: Status) -> bool:
    """Whether the hook succeeded. One that ended is remembered on disk, so a restarted agent does not repeat it."""
    state = os.environ.get("STATE_DIRECTORY") or os.path.expanduser("~/.local/state/spotweb-agent")  # noqa: PTH111
    memory = Path(state, hashlib.sha256(repr([notice.reply["id"], hook]).encode()).hexdigest()[:16])
    with suppress(OSError, ValueError):
        run, code = memory.read_text().split()
        if run == notice.run:
            say(f"hook already ran for this notice: {hook[-1]}")
            return code == "0"
    facts = {key: notice.reply.get(key) for key in ("terminate_at", "force_at", "cause", "preemption")}
    variables = {f"SPOTWEB_{key.upper()}": str(value) for key, value in {**facts, **notice.seconds()}.items()}
    try:
        status = subprocess.call(hook, env={**os.environ, **variables}, stdin=subprocess.DEVNULL)
    except OSError as error:
        say(f"cannot run hook {hook[-1]}: {error.strerror}")
        return False
    say(f"hook ended with status {status}: {hook[-1]}")
    try:
        memory.parent.mkdir(parents=True, exist_ok=True)
        memory.write_text(f"{notice.run} {status}")
    except OSError as error:
        say(f"cannot note that the hook ran: {error}")
    return status == 0


def setting(*names: str) -> str:
    folder = os.environ.get("CREDENTIALS_DIRECTORY")
    files = [Path(folder, name) for name in names if folder]
    files += [Path(pattern.format(name)) for pattern in CREDENTIALS for name in names]
    for name in names:
        if os.environ.get(name, "").strip():
            return os.environ[name].strip()
    for path in files:
        with suppress(OSError):
            return path.read_text().strip()
    raise Trouble(f"{' or '.join(names)} is not set, and this user can read no credential of that name")


def read_object(reply: Any) -> dict[str, Any]:
    """Empty if the body is anything else, such as a proxy's page."""
    with suppress(OSError, TypeError, ValueError, http.client.HTTPException):
        return {**json.loads(reply.read(65536))}
    return {}


def say(text: str) -> None:
    with suppress(OSError):  # a full disk or a closed pipe must not cost the notice
        os.write(2, f"spotweb-agent: {text}\n".encode(errors="replace"))


def signal_named(name: str) -> int:
    wanted = name.upper() if name.upper().startswith("SIG") else f"SIG{name.upper()}"
    if wanted not in signal.Signals.__members__:
        raise argparse.ArgumentTypeError(f"{name} is not a signal's name, such as TERM, INT or USR1")
    return signal.Signals[wanted]


def parser() -> argparse.ArgumentParser:
    top = argparse.ArgumentParser("spotweb-agent", description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    commands = top.add_subparsers(dest="command", required=True, metavar="COMMAND")
    watch, run, *_ = (commands.add_parser(name) for name in ("watch", "run", "status", "checkpoint", "release"))
    for command, folder in ((watch, HOOKS), (run, None)):
        add = command.add_argument
        add("--hook", action="append", default=[], metavar="COMMAND", help="a shell command; may be repeated")
        add("--hooks-dir", type=Path, default=folder, metavar="FOLDER", help="programs to run (default: %(default)s)")
        add("--checkpoint", action="store_true", help="report a checkpoint once everything has ended with status 0")
        add("--release", action="store_true", help="give up the rest of the notice, on the same condition")
    run.add_argument("--signal", type=signal_named, default="TERM", help="for the job, on a notice (default: TERM)")
    run.add_argument("job", nargs="+", metavar="COMMAND", help="the job and its arguments, after --")
    return top


def main() -> int:
    options = parser().parse_args()
    try:
        spotweb = Spotweb()
        if options.command == "watch":
            return Agent(spotweb, options).watch()
        if options.command == "run":
            return Agent(spotweb, options).run()
        if options.command == "status":
            status = spotweb.status()
            print(json.dumps({**status.reply, **status.seconds()}, indent=2))
        else:
            spotweb.report(options.command)
    except Trouble as trouble:
        say(str(trouble))
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
