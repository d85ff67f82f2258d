"""Joining by invitation. The link goes only to the invited address, so following it proves that address."""

import secrets
from datetime import timedelta

from django.conf import settings
from django.contrib.auth.hashers import make_password
from django.core.mail import send_mail
from django.template.loader import render_to_string
from django.urls import reverse
from django.utils.translation import gettext as _

from spotweb.accounts import tokens, users
from spotweb.accounts.access import Actor
from spotweb.accounts.models import Invitation, Membership, Project, Role, User
from spotweb.core import timebase
from spotweb.core.database import exclusive
from spotweb.core.refusals import Invalid, NotFound, Refusal
from spotweb.events import log
from spotweb.events.models import Event
from spotweb.events.types import Type
from spotweb.people import members

VALID_DAYS = 7
MOST_OPEN, MOST_PER_HOUR = 50, 100


@exclusive()
def invite(project: Project, email: str, role: str, actor: Actor) -> None:
    """Inviting the same address again replaces its link."""
    now, email, secret = timebase.now(), email.lower(), f"spi_{secrets.token_hex(24)}"
    if Membership.objects.filter(project=project, user__email=email).exists():
        raise Invalid({"email": _("%(email)s is already in this project.") % {"email": email}})
    project.invitations.filter(expires_at__lte=now).delete()
    if project.invitations.exclude(email=email).count() >= MOST_OPEN:
        raise Refusal("quota_exceeded", _("A project can have %(most)d open invitations.") % {"most": MOST_OPEN})
    recent = Event.objects.filter(project=project, type=Type.MEMBER_INVITED, at__gt=now - timedelta(hours=1))
    if recent.count() >= MOST_PER_HOUR:
        raise Refusal("quota_exceeded", _("A project can send %(most)d invitations an hour.") % {"most": MOST_PER_HOUR})
    expires_at = now + timedelta(days=VALID_DAYS)
    terms = {"role": role, "digest": tokens.digest(secret), "expires_at": expires_at, "invited_by_id": actor.user_id}
    invitation, _created = Invitation.objects.update_or_create(project=project, email=email, defaults=terms)
    log.record(Type.MEMBER_INVITED, project.pk, actor, email=email, role=role)
    link = settings.BASE_URL + reverse("invitation", args=[secret])
    context = {"invitation": invitation, "inviter": actor.name, "link": link, "days": VALID_DAYS}
    subject = _("You are invited to the project %(project)s") % {"project": project.name}
    send_mail(f"[spotweb] {subject}", render_to_string("mail/invitation.txt", context), None, [email])


def why_no_first_owner(project: Project) -> str | None:
    """Deactivated owners count. Otherwise staff could invite themselves, and read the project's secrets."""
    owned = project.memberships.filter(role=Role.OWNER).exists()
    return _("It has an owner, who invites everyone else.") if owned else None


@exclusive()
def invite_first_owner(project: Project, email: str, actor: Actor) -> None:
    if why_not := why_no_first_owner(project):
        raise Refusal("invalid_state", why_not)
    project.invitations.filter(role=Role.OWNER).delete()
    invite(project, email, Role.OWNER, actor)


def find(secret: str) -> Invitation:
    valid = Invitation.objects.filter(digest=tokens.digest(secret), expires_at__gt=timebase.now())
    for invitation in valid.select_related("project"):
        return invitation
    raise NotFound("not_found", _("This invitation has expired, or was used or withdrawn. Ask for a new one."))


def accept(secret: str, password: str | None = None) -> User:
    """Join, making the account if there is none. An existing account keeps its password: its user must be signed in."""
    password_hash = make_password(password)
    with exclusive():
        invitation = find(secret)
        user = User.objects.filter(email=invitation.email).first() or users.create(invitation.email, password_hash)
        members.set_role(user, invitation.project_id, invitation.role, Actor(user.email, user_id=user.pk))
        invitation.delete()
    return user
