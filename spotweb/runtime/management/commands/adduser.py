import sys
from collections.abc import Iterator
from typing import Any

from django.contrib.auth.hashers import make_password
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
        password_hash = password and make_password(password)
        with exclusive():
            user, report = _user(email, password_hash, staff)
            reports = [report, *(_join(user, project, role) if project else [])]
        self.stdout.write("\n".join(reports))


def _user(email: str, password_hash: str | None, staff: str | None) -> tuple[User, str]:
    user = User.objects.filter(email=email).first()
    if user is None:
        hint = ' They set a password with "Forgot your password?", or `spotweb changepassword`.'
        report = f"Created {email}{f', with the staff role {staff}' if staff else ''}.{'' if password_hash else hint}"
        return users.create(email, password_hash, staff or ""), report
    report = f"{email} already exists."
    if password_hash:
        User.objects.filter(id=user.pk).update(password=password_hash)
        report += " Its password is changed."
    if staff:
        accounts.set_staff_role(user, staff, COMMAND_LINE)
        report += f" Its staff role is {staff}."
    return user, report


def _join(user: User, name: str, role: str | None) -> Iterator[str]:
    project = Project.objects.filter(name=name).first() or Project(name=name)
    if project.pk is None:
        entries.save(project, COMMAND_LINE)
        yield f"Created the project {name}."
    # Repeating the command with no --role must not turn a viewer into an owner.
    present = Membership.objects.filter(user=user, project=project).values_list("role", flat=True).first()
    role = role or present or Role.OWNER
    members.set_role(user, project.pk, role, COMMAND_LINE)
    yield f"{user.email} has the role {role} in {name}."
