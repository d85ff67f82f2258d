"""Makes a POST with an Idempotency-Key safe to repeat. The reply is stored in the same transaction as its effect."""

import hashlib
from collections.abc import Callable
from datetime import timedelta
from typing import Any

import orjson
from django.utils.translation import gettext as _
from rest_framework.request import Request
from rest_framework.response import Response

from spotweb.accounts.access import Access
from spotweb.api.models import Reply
from spotweb.core import sealing, timebase
from spotweb.core.database import exclusive
from spotweb.core.refusals import Invalid, Refusal
from spotweb.wire.json import Renderer

HEADER = "Idempotency-Key"
MAX_KEY = 255
KEPT = timedelta(hours=24)


def once(request: Request, access: Access, handle: Callable[[], Response]) -> Response:
    """A refusal is not stored, since it changed nothing: the same key may be tried again."""
    key = request.headers[HEADER]
    if not 0 < len(key) <= MAX_KEY:
        raise Invalid({HEADER: _("Use 1 to %(most)d characters.") % {"most": MAX_KEY}})
    reply_id = _digest(access.project_id, access.user_id, access.server_id, key)
    request_digest = _digest(request.path.rstrip("/"), request.data)
    with exclusive():
        if stored := Reply.objects.filter(id=reply_id).first():
            if stored.request_digest != request_digest:
                raise Refusal("idempotency_key_reused", _("This Idempotency-Key was used for a different request."))
            body = orjson.loads(sealing.unseal(stored.sealed_body))
            return Response(body, stored.status, headers={"Idempotent-Replayed": "true"})
        response = handle()
        sealed = sealing.seal(Renderer().render(response.data).decode() or "null")
        Reply.objects.create(
            id=reply_id,
            request_digest=request_digest,
            status=response.status_code,
            sealed_body=sealed,
            created_at=timebase.now(),
        )
        return response


def prune() -> None:
    Reply.objects.filter(created_at__lt=timebase.now() - KEPT).delete()


def _digest(*parts: Any) -> str:
    return hashlib.sha256(orjson.dumps(parts, option=orjson.OPT_SORT_KEYS)).hexdigest()
