"""Issues tokens, and turns presented ones into access."""

import hashlib
import secrets
from collections.abc import Collection, Iterable
from contextlib import suppress
from datetime import datetime, timedelta

from django.db import OperationalError
from django.db.models import Q
from django.db.models.functions import Now
from django.utils import timezone
from django.utils.crypto import salted_hmac
from django.utils.translation import gettext as _

from spotweb.accounts.access import Access
from spotweb.accounts.models import Membership, Project, Token, User
from spotweb.core import compiled
from spotweb.core.refusals import Forbidden, Unauthenticated

LAST_USE_PRECISION = timedelta(minutes=1)
GUEST_PREFIXES = {Token.Kind.GUEST: "spg", Token.Kind.METADATA: "spm"}


def digest(secret: str) -> str:
    # A fast hash is right here: the secrets are random and far too long to guess.
    return hashlib.sha256(secret.encode()).hexdigest()


def issue(
    user: User, project: Project | None, *, name: str = "", read_only: bool = False, expires_at: datetime | None = None
) -> str:
    """A new token for one project, or a staff token if there is none. Its secret cannot be shown again."""
    membership = Membership.objects.filter(user=user, project=project).first()
    if project and not membership:
        raise Forbidden(
            "forbidden", _("%(email)s is not a member of %(project)s.") % {"email": user, "project": project}
        )
    if not project and not user.is_staff:
        raise Forbidden("forbidden", _("%(email)s is not staff, so a token needs a project.") % {"email": user})
    secret = f"spw_{secrets.token_hex(24)}"
    Token.objects.create(
        kind=Token.Kind.PROJECT if project else Token.Kind.STAFF,
        digest=digest(secret),
        hint=secret[-4:],
        name=name,
        user=user,
        membership=membership,
        project=project,
        read_only=read_only,
        expires_at=expires_at,
    )
    return secret


def guest_secret(kind: Token.Kind, server_id: str) -> str:
    """Derived rather than drawn, so that a repeated boot hands over the same secret and none is stored."""
    return f"{GUEST_PREFIXES[kind]}_{salted_hmac(f'spotweb.{kind}', server_id, algorithm='sha256').hexdigest()[:48]}"


def admit_guests(servers: Iterable[tuple[str, int]]) -> None:
    """Make the secrets of these (server id, project id) pairs valid."""
    Token.objects.bulk_create(
        [
            Token(kind=kind, digest=digest(guest_secret(kind, server_id)), server_id=server_id, project_id=project_id)
            for server_id, project_id in servers
            for kind in GUEST_PREFIXES
        ],
        ignore_conflicts=True,
    )


def presented(authorization: str, api_token: str) -> str | None:
    """The secret in a request's `Authorization` and `X-APITOKEN` headers, or None if it has neither."""
    scheme, _space, secret = authorization.strip().partition(" ")
    if scheme.lower() in ("bearer", "token"):
        return secret.strip()
    return api_token.strip() or None


_VALID = compiled.SetQuery(
    lambda digests: Token.objects.filter(
        Q(expires_at=None) | Q(expires_at__gt=Now()),
        Q(user=None) | Q(user__is_active=True),
        ~Q(kind=Token.Kind.STAFF, user__staff_role=""),
        digest__in=digests,
    ).values_list(
        "digest", "kind", "project", "membership__role", "user__staff_role",
        "server_id", "user", "user__email", "read_only", "id",
    )
)  # fmt: skip


def look_up(digests: Collection[str]) -> dict[str, Access]:
    """The access of each valid token among these, read afresh so that a revocation counts at once."""
    return {
        found: Access(
            project, kind if server else role or "", staff if kind == "staff" else "",
            server, user, email or "", bool(read_only), token,
        )
        for found, kind, project, role, staff, server, user, email, read_only, token in _VALID.rows(digests)
    }  # fmt: skip


def authenticate(secret: str) -> Access:
    access = look_up([digest(secret)]).get(digest(secret))
    if access is None:
        raise invalid()
    if access.user_id:
        note_use([digest(secret)])
    return access


def invalid() -> Unauthenticated:
    return Unauthenticated("invalid_token", "This token is unknown, expired or revoked.")


_LAST_USE = compiled.SetQuery(
    lambda digests: Token.objects.filter(digest__in=digests).values_list("id", "last_used_at")
)


def note_use(digests: Collection[str]) -> None:
    now = timezone.now()
    # Read first: on SQLite even an update that matches nothing waits for the write lock.
    uses = _LAST_USE.rows(digests)
    if stale := [token for token, at in uses if not at or compiled.moment(at) <= now - LAST_USE_PRECISION]:
        with suppress(OperationalError):  # on a full disk, reads can still be answered
            Token.objects.filter(id__among=stale).update(last_used_at=now)
