from typing import Any

from django.core.management import CommandError, CommandParser

from spotweb.accounts.models import Project, User
from spotweb.people import credentials
from spotweb.runtime import preflight
from spotweb.runtime.management.base import COMMAND_LINE, SpotwebCommand


class Command(SpotwebCommand):
    help = "Print a new API token. Without --project it is a staff token."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("email", type=str.lower)
        parser.add_argument("--project", type=str.lower)
        parser.add_argument("--read-only", action="store_true")
        parser.add_argument("--revoke-all", action="store_true", help="revoke the user's tokens of that scope instead")

    def handle(self, *args: Any, email: str, project: str | None, read_only: bool, **options: Any) -> None:
        preflight.require_database()
        user = User.objects.filter(email=email, is_active=True).first()
        if user is None:
            raise CommandError(f"There is no active user {email}. Make one with `spotweb adduser`.")
        scope = Project.objects.filter(name=project).first()
        if project is not None and scope is None:
            raise CommandError(f"There is no project {project}.")
        if options["revoke_all"]:
            self.stdout.write(f"Tokens revoked: {credentials.revoke(user.tokens.filter(project=scope), COMMAND_LINE)}.")
        else:
            self.stdout.write(credentials.issue(user, scope, COMMAND_LINE, name="command line", read_only=read_only))
