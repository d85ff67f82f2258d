"""Every error is {"code", "message"}, and a 400 adds "fields"."""

import logging
from collections.abc import Iterator
from typing import Any

from django.core.exceptions import RequestDataTooBig, TooManyFieldsSent
from django.db import OperationalError
from django.http import Http404
from rest_framework import exceptions
from rest_framework.response import Response

from spotweb.core import refusals
from spotweb.core.refusals import Invalid, NotFound, Refusal

logger = logging.getLogger(__name__)


def respond(error: Exception, context: dict[str, Any]) -> Response | None:
    refusal = as_refusal(error)
    if refusal is None:
        return None
    return Response(refusal.body(), refusal.status, headers=refusal.headers)


def as_refusal(error: Exception) -> Refusal | None:
    match error:
        case Refusal():
            return error
        case exceptions.ValidationError():
            return Invalid(dict(_flatten(error.detail, "")))
        case exceptions.ParseError() | TooManyFieldsSent():
            return Invalid({"body": str(error)})
        case exceptions.NotAuthenticated():
            return refusals.no_credentials()
        case exceptions.APIException():
            refusal = Refusal(error.default_code, str(error.detail))
            refusal.status = error.status_code
            return refusal
        case Http404():
            return NotFound("not_found", "There is nothing of that name.")
        case RequestDataTooBig():
            return refusals.too_large()
        case OperationalError():
            logger.error("the database failed: %s", error)
            return refusals.no_database()
    return None


def _flatten(detail: Any, path: str) -> Iterator[tuple[str, str]]:
    """Nested fields get dotted names, such as `availability.class`."""
    if isinstance(detail, dict):
        for key, inner in detail.items():
            name = path if key == "non_field_errors" else f"{path}.{key}".removeprefix(".")
            yield from _flatten(inner, name)
    else:
        yield path or "body", " ".join(map(str, detail)) if isinstance(detail, list) else str(detail)
