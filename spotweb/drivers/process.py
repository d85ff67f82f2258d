"""Guests as detached process groups on this machine: SIGTERM shuts down, SIGKILL forces.

A guest's folder holds `disk/`, `console.log`, and for each run N:

    N.pid        its process group, written once, which makes a repeated start harmless
    N.signalled  SIGTERM went out; a second one would restart the guest's handler
    N.exit       the command's exit status

Pids are reused, so a group counts as the guest's only while a member carries the run's mark in its
environment or works in its disk.
"""

import os
import shutil
import signal
import subprocess
import sys
import time
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import psutil

from spotweb.drivers.base import CONSOLE_BYTES, Boot, Driver, Guest, Power, Sighting

MINIMAL_ENVIRONMENT = {"PATH": "/usr/local/bin:/usr/bin:/bin", "LANG": "C.UTF-8"}
MARK = "SPOTWEB_RUN"
CONSOLE_FILE_LIMIT = 8 * 1024 * 1024
START_SECONDS = 10

# Exits at once, which leaves the guest outside spotweb's process tree.
DETACH = "import subprocess, sys; subprocess.Popen(sys.argv[1:], start_new_session=True)"
# Outlives the command to note how it ended. `set -C` lets only the first start of a run through.
KEEP = 'set -C; run=$1; shift; echo $$ > "$run.pid" || exit; trap : TERM; (exec "$@"); echo $? > "$run.exit"'


class ProcessDriver(Driver):
    label = "no isolation"
    image_key = "command"
    local = True

    def start(self, guest: Guest, boot: Boot) -> None:
        if self._group_id(guest):
            return
        disk = self._disk(guest)
        disk.mkdir(parents=True, exist_ok=True)
        keeper = ["/bin/sh", "-c", KEEP, guest.name, str(self._record(guest)), *boot.image["command"]]
        with self._console(guest).open("ab") as console:
            subprocess.run(
                [sys.executable, "-I", "-S", "-c", DETACH, *keeper],
                cwd=disk,
                env={**MINIMAL_ENVIRONMENT, **boot.environment, "HOME": str(disk), MARK: _mark(guest)},
                stdin=subprocess.DEVNULL,
                stdout=console,
                stderr=console,
                check=True,
                # Ctrl-C in spotweb's terminal must not reach a guest that is half started.
                start_new_session=True,
            )
        deadline = time.monotonic() + START_SECONDS
        while not self._group_id(guest):
            if time.monotonic() > deadline:
                raise TimeoutError("the guest's process did not appear")
            time.sleep(0.002)

    def look(self, guests: Sequence[Guest]) -> dict[str, Sighting]:
        if not guests:
            return {}
        groups = _process_groups()
        if not all(self._live_group(guest, groups) for guest in guests):
            # A process that forked and left while we listed would hide its child from one listing.
            for group_id, members in _process_groups().items():
                groups[group_id] += members
        for guest in guests:
            self._trim_console(guest)
        return {guest.id: Sighting(self._power(guest, groups)) for guest in guests}

    def shutdown(self, guest: Guest) -> None:
        signalled = self._record(guest, ".signalled")
        if not signalled.exists() and self._signal(guest, signal.SIGTERM):
            signalled.touch()

    def force(self, guest: Guest) -> None:
        self._signal(guest, signal.SIGKILL)

    def destroy(self, guest: Guest) -> None:
        home = self.folder / guest.id
        # Guests leave read-only folders behind (Go's module cache, for one), which rmtree cannot empty.
        for parent, names, _ in os.walk(home):
            for folder in (Path(parent, name) for name in names):
                if not folder.is_symlink():
                    folder.chmod(0o700)
        with suppress(FileNotFoundError):
            shutil.rmtree(home)

    def console(self, guest: Guest) -> str:
        return self._console_tail(guest).decode(errors="replace")

    def running(self) -> set[str]:
        groups = _process_groups()
        runs = (Guest(record.parent.name, "", int(record.stem)) for record in self.folder.glob("*/*.pid"))
        return {guest.id for guest in runs if self._live_group(guest, groups)}

    def _power(self, guest: Guest, groups: dict[int, list[int]]) -> Power:
        if self._live_group(guest, groups):
            return Power.ON
        return Power.OFF if _read_number(self._record(guest, ".exit")) == 0 else Power.CRASHED

    def _signal(self, guest: Guest, number: signal.Signals) -> bool:
        recorded = self._group_id(guest)
        # The keeper nearly always proves the group, which spares a listing of every process for each signal.
        group_id = recorded and (
            self._live_group(guest, {recorded: [recorded]}) or self._live_group(guest, _process_groups())
        )
        if group_id:
            with suppress(ProcessLookupError):
                os.killpg(group_id, number)
        return bool(group_id)

    def _live_group(self, guest: Guest, groups: dict[int, list[int]]) -> int | None:
        group_id = self._group_id(guest)
        return group_id if group_id and any(self._belongs(pid, guest) for pid in groups.get(group_id, ())) else None

    def _belongs(self, pid: int, guest: Guest) -> bool:
        try:
            process = psutil.Process(pid)
            return process.status() != psutil.STATUS_ZOMBIE and (
                process.environ().get(MARK) == _mark(guest)
                or Path(process.cwd()).is_relative_to(self._disk(guest).resolve())
            )
        except psutil.NoSuchProcess, psutil.AccessDenied:
            return False

    def _trim_console(self, guest: Guest) -> None:
        console = self._console(guest)
        with suppress(FileNotFoundError):
            if console.stat().st_size > CONSOLE_FILE_LIMIT:
                console.write_bytes(self._console_tail(guest))

    def _console_tail(self, guest: Guest) -> bytes:
        with suppress(FileNotFoundError), self._console(guest).open("rb") as console:
            console.seek(max(0, console.seek(0, os.SEEK_END) - CONSOLE_BYTES))
            return console.read(CONSOLE_BYTES)
        return b""

    def _group_id(self, guest: Guest) -> int | None:
        return _read_number(self._record(guest, ".pid"))

    def _record(self, guest: Guest, suffix: str = "") -> Path:
        return self.folder / guest.id / f"{guest.run}{suffix}"

    def _disk(self, guest: Guest) -> Path:
        return self.folder / guest.id / "disk"

    def _console(self, guest: Guest) -> Path:
        return self.folder / guest.id / "console.log"


def _mark(guest: Guest) -> str:
    return f"{guest.id}/{guest.run}"


def _read_number(path: Path) -> int | None:
    try:
        return int(path.read_text())
    except FileNotFoundError, ValueError:
        return None


def _process_groups() -> dict[int, list[int]]:
    groups = defaultdict(list)
    for pid in psutil.pids():
        with suppress(ProcessLookupError, PermissionError):
            groups[os.getpgid(pid)].append(pid)
    return groups
