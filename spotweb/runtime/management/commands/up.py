from typing import Any

from django.conf import settings
from django.core.management import CommandParser

from spotweb.accounts.models import User
from spotweb.core.refusals import Refusal
from spotweb.fleet import hosts
from spotweb.runtime import first_run, http, preflight, processes, schema, worker
from spotweb.runtime.management.base import SpotwebCommand, add_address_arguments
from spotweb.servers.models import Run


class Command(SpotwebCommand):
    help = "Run everything in one process, setting it up first if need be."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("--demo", action="store_true", help="add a sample project with running servers")
        add_address_arguments(parser)

    def handle(self, *args: Any, demo: bool, host: str, port: int, **options: Any) -> None:
        address = http.claim_address(host, port)
        if preflight.needs_migration():
            schema.update()
        preflight.require_fitting_process()
        preflight.require_willing_broker()
        if first_run.ensure_inventory():
            self.stdout.write("Applied the starter inventory: pools main, strict and rapid.")
        password = first_run.ensure_operator()
        if demo:
            try:
                first_run.ensure_demo()
            except Refusal as refusal:
                self.stdout.write(f"No demo project was made: {refusal.message}")
        self._greet(password)
        serve = http.load(address, port)
        with processes.running(processes.load_clock(), worker.load()) as stop:
            serve(stop)
        self._take_leave()
        processes.leave()

    def _greet(self, password: str | None) -> None:
        lines = [f"\nspotweb is at {settings.BASE_URL}\n"]
        if password:
            lines += [f"  Sign in as  {first_run.OPERATOR}", f"  Password    {password}   (shown only this once)"]
        elif User.objects.filter(email=first_run.OPERATOR).exists():
            lines += [f"  Sign in as  {first_run.OPERATOR}"]
            lines += [
                f"  Password    set a new one with: {processes.command_line()} changepassword {first_run.OPERATOR}"
            ]
        lines += [f"  Data        {settings.DATA_DIR}"]
        if settings.KEPT_MAIL_DIR:
            lines += [f"  Mail        kept, not sent, in {settings.KEPT_MAIL_DIR}"]
        self.stdout.write("\n".join([*lines, "\nPress Ctrl-C to stop."]))
        self.stdout.flush()

    def _take_leave(self) -> None:
        self.stdout.write("\nspotweb has stopped.")
        if guests := Run.objects.live().filter(host__machine=hosts.this_machine()).count():
            self.stdout.write(
                f"{guests} {'guest is' if guests == 1 else 'guests are'} still running on this machine. "
                "spotweb takes charge again when it next starts.\n"
                f"To shut down every guest here, run: {processes.command_line()} stopguests"
            )
