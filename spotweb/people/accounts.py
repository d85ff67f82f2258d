"""What operators change about a user."""

from typing import Any

from allauth.mfa.models import Authenticator
from django.core.mail import send_mail
from django.utils import translation
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from spotweb.accounts.access import Actor
from spotweb.accounts.models import StaffRole, Token, User
from spotweb.core.database import exclusive
from spotweb.core.refusals import Refusal
from spotweb.events import log
from spotweb.events.types import Type
from spotweb.people import credentials

NO_MFA = gettext_lazy("This user has no two-factor sign-in.")


@exclusive()
def set_active(user: User, active: bool, actor: Actor) -> None:
    _require_another_operator(user, actor)
    if User.objects.filter(id=user.pk).exclude(is_active=active).update(is_active=active):
        _tell(user, Type.USER_UPDATED, actor, changes={"active": active})
    if not active:
        user.sent_invitations.all().delete()


@exclusive()
def set_staff_role(user: User, role: str, actor: Actor) -> None:
    """With no role, their staff tokens go too."""
    _require_another_operator(user, actor)
    if User.objects.filter(id=user.pk).exclude(staff_role=role).update(staff_role=role):
        log.record(Type.USER_UPDATED, None, actor, email=user.email, changes={"staff_role": role or "none"})
    if not role:
        credentials.revoke(user.tokens.filter(kind=Token.Kind.STAFF), actor)


@exclusive()
def reset_mfa(user: User, actor: Actor) -> None:
    _require_another_operator(user, actor)
    if not Authenticator.objects.filter(user=user).delete()[0]:
        raise Refusal("invalid_state", NO_MFA)
    _tell(user, Type.MFA_RESET, actor)
    with translation.override(user.language or None):
        subject = _("Your two-factor sign-in was reset")
        body = _(
            "Support has reset your two-factor sign-in, so your password alone now signs you in. Set it up again "
            "in your account. If you did not ask for this, change your password and tell support at once."
        )
        send_mail(f"[spotweb] {subject}", body, None, [user.email])


def _require_another_operator(user: User, actor: Actor) -> None:
    """So that an operator always remains, and a stolen session cannot shed its own second factor."""
    if actor.user_id is None:  # the command line
        return
    if not User.objects.filter(id=actor.user_id, is_active=True, staff_role=StaffRole.OPERATOR).exists():
        raise Refusal("invalid_state", _("You are no longer an operator."))
    if user.pk == actor.user_id:
        raise Refusal("invalid_state", _("You cannot do this to your own account. Ask another operator."))


def _tell(user: User, type: Type, actor: Actor, **data: Any) -> None:
    """In the log of each of the user's projects, or for staff alone if there is none."""
    projects: list[int | None] = list(user.memberships.values_list("project", flat=True))
    for project_id in projects or [None]:
        log.record(type, project_id, actor, email=user.email, **data)
