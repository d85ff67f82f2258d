from pathlib import Path
from typing import Any

from django.core.management import CommandError, CommandParser

from spotweb.inventory import files
from spotweb.runtime import preflight
from spotweb.runtime.management.base import COMMAND_LINE, SpotwebCommand


class Command(SpotwebCommand):
    help = "Create or update pools, hosts, plans, images and projects from a TOML file. Removes nothing."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("file", type=Path)
        parser.add_argument("--dry-run", action="store_true", help="print the changes without making them")

    def handle(self, *args: Any, file: Path, dry_run: bool, **options: Any) -> None:
        preflight.require_database()
        try:
            with Path(file).open("rb") as opened:
                content = opened.read(files.MAX_BYTES + 1)
        except OSError as error:
            raise CommandError(f"Cannot read {file}: {error.strerror}.") from error
        try:
            changes = files.apply(content, COMMAND_LINE, dry_run=dry_run)
        except files.Mistakes as mistakes:
            raise CommandError(f"Nothing was applied from {file}:\n{mistakes}") from mistakes
        self.stdout.write("\n".join(changes) or "No changes.")
        if dry_run and changes:
            self.stdout.write("This was a dry run: nothing was changed.")
