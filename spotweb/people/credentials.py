"""Issuing and revoking people's API tokens. Each shows in its project's log, or to staff alone if it has none."""

from typing import Any

from django.db.models import QuerySet

from spotweb.accounts import tokens
from spotweb.accounts.access import Actor
from spotweb.accounts.models import Project, Token, User
from spotweb.core.database import exclusive
from spotweb.events import log
from spotweb.events.types import Type


@exclusive()
def issue(user: User, project: Project | None, actor: Actor, *, name: str, **terms: Any) -> str:
    secret = tokens.issue(user, project, name=name, **terms)
    log.record(Type.TOKEN_ISSUED, project.pk if project else None, actor, name=name, email=user.email)
    return secret


@exclusive()
def revoke(chosen: QuerySet[Token], actor: Actor) -> int:
    """Returns how many there were."""
    for project_id, name, email in chosen.values_list("project", "name", "user__email"):
        log.record(Type.TOKEN_REVOKED, project_id, actor, name=name, email=email)
    return chosen.delete()[0]
