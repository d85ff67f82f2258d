"""Who is in a project. It always keeps an owner, since owners are who get its notices."""

from django.utils.translation import gettext as _

from spotweb.accounts.access import Actor
from spotweb.accounts.models import Membership, Role, User
from spotweb.core.database import exclusive
from spotweb.core.refusals import Refusal
from spotweb.events import log
from spotweb.events.types import Type


@exclusive()
def set_role(user: User, project_id: int, role: str, actor: Actor) -> None:
    """Add the user to the project, or change the role that they have there."""
    if role != Role.OWNER:
        _step_down(user, project_id)
    membership, joined = Membership.objects.get_or_create(user=user, project_id=project_id, defaults={"role": role})
    if joined or membership.role != role:
        Membership.objects.filter(id=membership.pk).update(role=role)
        log.record(
            Type.MEMBER_JOINED if joined else Type.MEMBER_UPDATED, project_id, actor, email=user.email, role=role
        )


@exclusive()
def remove(user: User, project_id: int, actor: Actor) -> None:
    """Their tokens for the project go too."""
    _step_down(user, project_id)
    if Membership.objects.filter(user=user, project=project_id).delete()[0]:
        log.record(Type.MEMBER_REMOVED, project_id, actor, email=user.email)


def _step_down(user: User, project_id: int) -> None:
    """Their open invitations go, or they could let themselves back in."""
    owners = Membership.objects.filter(project=project_id, role=Role.OWNER, user__is_active=True)
    if list(owners.values_list("user", flat=True)) == [user.pk]:
        raise Refusal("last_owner", _("A project needs an owner. Make someone else an owner first."))
    user.sent_invitations.filter(project=project_id).delete()
