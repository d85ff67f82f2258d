"""What a request was let in with, kept so that a held request can be ended when that no longer stands."""

from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

from django.contrib.auth import SESSION_KEY
from django.contrib.sessions.models import Session
from django.db.models.functions import Now
from rest_framework.request import Request

from spotweb.accounts import tokens
from spotweb.accounts.access import Access
from spotweb.accounts.models import Membership, User
from spotweb.accounts.sessions import SessionStore, stored_key
from spotweb.core import compiled
from spotweb.wire.authentication import presented_secret

_SESSIONS = compiled.SetQuery(
    lambda keys: Session.objects.filter(session_key__in=keys, expire_date__gt=Now()).values_list(
        "session_key", "session_data"
    )
)


class Grant(NamedTuple):
    access: Access
    #: The token's, or empty for a browser session.
    digest: str = ""
    session_key: str = ""
    #: The hash of the user's password. A change of it ends their sessions.
    password: str = ""

    @classmethod
    def of(cls, request: Request) -> Grant:
        access: Any = request.auth
        if (secret := presented_secret(request)) is not None:
            return cls(access, tokens.digest(secret))
        return cls(
            access, session_key=request.session.session_key or "", password=getattr(request.user, "password", "")
        )


def standing(grants: Sequence[Grant]) -> list[bool]:
    """Whether all that each one rests on is unchanged. If not, the API judges the caller afresh."""
    by_token = tokens.look_up({grant.digest for grant in grants if grant.digest})
    sessions = signed_in({grant.session_key for grant in grants if grant.session_key})
    users, roles = {}, {}
    if ids := set(sessions.values()):
        active = User.objects.filter(id__among=ids, is_active=True)
        users = {row[0]: row[1:] for row in active.values_list("id", "password", "staff_role")}
        memberships = Membership.objects.filter(user__among=ids)
        roles = {row[:2]: row[2] for row in memberships.values_list("user", "project", "role")}

    def stands(grant: Grant) -> bool:
        access = grant.access
        if grant.digest:
            found = by_token.get(grant.digest)
            # A staff token takes its project from the request.
            return found is not None and found in (access, access._replace(project_id=None))
        user = sessions.get(grant.session_key, 0)
        return (
            user == access.user_id
            and users.get(user) == (grant.password, access.staff_role)
            and roles.get((user, access.project_id or 0), "") == access.role
        )

    return [stands(grant) for grant in grants]


def signed_in(session_keys: Collection[str]) -> dict[str, int]:
    """The user of each live session among these."""
    keys = {stored_key(key): key for key in session_keys}
    users = {keys[stored]: SessionStore().decode(data).get(SESSION_KEY) for stored, data in _SESSIONS.rows(keys)}
    return {key: int(user) for key, user in users.items() if user}
