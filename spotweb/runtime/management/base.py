from typing import Any

from django.core.management import BaseCommand, CommandError, CommandParser

from spotweb.accounts.access import Actor
from spotweb.core.refusals import Refusal

#: Whoever has a shell on this machine. Owners see it as the platform.
COMMAND_LINE = Actor("platform", staff="command line")


class SpotwebCommand(BaseCommand):
    # Django's checks are about the code, which CI checks, and they would slow every start.
    requires_system_checks: list[str] = []
    suppressed_base_arguments = {
        "--version",
        "--verbosity",
        "--settings",
        "--pythonpath",
        "--no-color",
        "--force-color",
    }

    def execute(self, *args: Any, **options: Any) -> Any:
        try:
            return super().execute(*args, **options)
        except Refusal as refusal:
            raise CommandError(refusal.message) from refusal


def add_address_arguments(parser: CommandParser) -> None:
    parser.add_argument("--host", default="127.0.0.1", help="the address to listen on (default: %(default)s)")
    parser.add_argument("--port", type=int, default=8000, help="(default: %(default)s)")
