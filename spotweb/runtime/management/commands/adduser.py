import sys
from typing import Any

from django.contrib.auth.password_validation import validate_password
from django.core.exceptions import ValidationError
from django.core.management import CommandError, CommandParser
from django.core.validators import validate_email

from spotweb.accounts import users
from spotweb.accounts.models import Membership, Project, Role, StaffRole, User
from spotweb.core.database import exclusive
from spotweb.core.names import validate_label
from spotweb.inventory import entries
from spotweb.people import accounts, members
from spotweb.runtime import preflight
from spotweb.runtime.management.base import COMMAND_LINE, SpotwebCommand


class Command(SpotwebCommand):
    help = "Make a user, and their project if it is new. For a user who exists, add the role that is given."

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("email", type=str.lower)
        parser.add_argument("--project", type=str.lower)
        parser.add_argument("--role", type=str.lower, choices=Role.values, help="in the project (default: owner)")
        parser.add_argument("--staff", type=str.lower, choices=StaffRole.values)
        parser.add_argument("--password-stdin", action="store_true", help="read the password from standard input")

    def handle(
        self, *args: Any, email: str, project: str | None, role: str | None, staff: str | None, **options: Any
    ) -> None:
        preflight.require_database()
        if role and not project:
            raise CommandError("--role needs --project.")
        password = sys.stdin.readline().rstrip("\r\n") if options["password_stdin"] else None
        checks: list[Any] = [("email", email, validate_email), ("--project", project, validate_label)]
        for what, value, validate in [*checks, ("password", password, validate_password)]:
            try:
                if value is not None:
                    validate(value)
            except ValidationError as error:
                raise CommandError(f"{what}: {' '.join(error.messages)}") from error
        with exclusive():
            user = self._user(email, password, staff)
            if project:
                self._join(user, project, role)

    def _user(self, email: str, password: str | None, staff: str | None) -> User:
        user = User.objects.filter(email=email).first()
        if user is None:
            hint = "" if password else ' They set a password with "Forgot your password?", or `spotweb changepassword`.'
            self.stdout.write(f"Created {email}{f', with the staff role {staff}' if staff else ''}.{hint}")
            return users.create(email, password, staff or "")
        if password:
            user.set_password(password)
            user.save()
        if staff:
            accounts.set_staff_role(user, staff, COMMAND_LINE)
        changed = f"{' Its password is changed.' if password else ''}{f' Its staff role is {staff}.' if staff else ''}"
        self.stdout.write(f"{email} already exists.{changed}")
        return user

    def _join(self, user: User, name: str, role: str | None) -> None:
        project = Project.objects.filter(name=name).first() or Project(name=name)
        if project.pk is None:
            entries.save(project, COMMAND_LINE)
            self.stdout.write(f"Created the project {name}.")
        # Repeating the command with no --role must not turn a viewer into an owner.
        present = Membership.objects.filter(user=user, project=project).values_list("role", flat=True).first()
        role = role or present or Role.OWNER
        members.set_role(user, project.pk, role, COMMAND_LINE)
        self.stdout.write(f"{user.email} has the role {role} in {name}.")
