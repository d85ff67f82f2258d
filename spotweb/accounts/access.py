"""Who may do what. Every way in turns its credentials into an `Access` and asks it."""

from dataclasses import dataclass
from enum import Enum, auto
from typing import NamedTuple

from django.db.models import QuerySet
from django.utils.translation import gettext as _

from spotweb.accounts.models import Membership, Project, Role, StaffRole, Token, User
from spotweb.core.refusals import Forbidden, NotFound


class Right(Enum):
    STATUS = auto()
    READ = auto()
    RELEASE = auto()
    CHECKPOINT = auto()
    PROMOTE = auto()
    #: Create, change and end servers and groups, and see their user data and guest secrets.
    ACT = auto()
    #: Members, tokens and webhooks.
    MANAGE = auto()
    #: See hosts, and who reclaimed what and why.
    AUDIT = auto()
    #: Resend notices.
    SUPPORT = auto()
    #: Reclaim, and change inventory, projects and users.
    OPERATE = auto()


READING = frozenset({Right.STATUS, Right.READ})
_MEMBER = READING | {Right.RELEASE, Right.CHECKPOINT, Right.PROMOTE, Right.ACT}
_SUPPORT = READING | {Right.PROMOTE, Right.AUDIT, Right.SUPPORT}
RIGHTS: dict[str, frozenset[Right]] = {
    "": frozenset(),
    Token.Kind.METADATA: frozenset({Right.STATUS, Right.RELEASE}),
    Token.Kind.GUEST: frozenset({Right.STATUS, Right.RELEASE, Right.CHECKPOINT}),
    Role.VIEWER: READING,
    Role.MEMBER: _MEMBER,
    Role.OWNER: _MEMBER | {Right.MANAGE},
    StaffRole.SUPPORT: _SUPPORT,
    StaffRole.OPERATOR: _SUPPORT | {Right.OPERATE},
}


@dataclass(frozen=True, slots=True)
class Actor:
    """Who did something. Owners see `name`; only staff see `staff` and `reason`."""

    name: str
    staff: str = ""
    reason: str = ""
    user_id: int | None = None


PLATFORM = Actor("platform")
GUEST = Actor("guest")


class Access(NamedTuple):
    #: The project that names refer to. Only staff act with none.
    project_id: int | None
    #: A `Role`, the kind of a guest's token, or "" for staff outside their own projects.
    role: str
    staff_role: str = ""
    #: Set for a guest, which sees this server alone.
    server_id: str = ""
    user_id: int | None = None
    email: str = ""
    read_only: bool = False
    token_id: int | None = None

    def can(self, right: Right) -> bool:
        granted = right in RIGHTS[self.role] or right in RIGHTS[self.staff_role]
        return granted and (right in READING or right == Right.AUDIT or not self.read_only)

    def why_not(self, right: Right) -> str | None:
        if self.can(right):
            return None
        if self.server_id:
            return _("A guest's token is for watching its own server's notice, and may not do this.")
        if self._replace(read_only=False).can(right):
            return _("This token is read-only.")
        return _("The role %(role)s may not do this.") % {"role": self.role or self.staff_role}

    def require(self, right: Right) -> None:
        if reason := self.why_not(right):
            raise Forbidden("forbidden", reason)

    def scope[Rows: QuerySet](self, rows: Rows, project_field: str = "project") -> Rows:
        """The rows that this caller may know about."""
        if self.project_id is None:
            return rows if self.staff_role else rows.none()
        return rows.filter(**{project_field: self.project_id})

    def actor(self, reason: str = "") -> Actor:
        if self.server_id:
            return GUEST
        if self.role in (Role.MEMBER, Role.OWNER) or not self.staff_role:
            return Actor(self.email, user_id=self.user_id)
        return Actor(f"support ({self.email})", self.email, reason, self.user_id)

    def as_platform(self, reason: str) -> Actor:
        """The actor of a reclaim, whose identity owners never learn."""
        return Actor(PLATFORM.name, self.email, reason, self.user_id)


def in_project(user: User, project: Project | None) -> Access:
    """A signed-in user's access to a project. A project that is not theirs looks like one that does not exist."""
    role = Membership.objects.filter(user=user, project=project).values_list("role", flat=True).first()
    if project is None or not (role or user.staff_role):
        raise NotFound("not_found", _("You have no project of that name."))
    return Access(project.pk, role or "", user.staff_role, user_id=user.pk, email=user.email)


def as_staff(user: User) -> Access:
    """A signed-in user's access across projects, which is none unless they are staff."""
    return Access(None, "", user.staff_role, user_id=user.pk, email=user.email)
