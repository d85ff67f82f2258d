from typing import Any

from django.core.management import CommandError

from spotweb.runtime.management.base import SpotwebCommand


class Command(SpotwebCommand):
    help = "Replaced by `adduser EMAIL --staff operator`."

    def handle(self, *args: Any, **options: Any) -> None:
        raise CommandError(
            "spotweb has operators instead. Run: spotweb adduser EMAIL --staff operator --password-stdin"
        )
