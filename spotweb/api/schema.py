"""What the OpenAPI document cannot work out from the views."""

from typing import Any

from drf_spectacular.extensions import OpenApiAuthenticationExtension
from drf_spectacular.openapi import AutoSchema
from drf_spectacular.utils import OpenApiParameter
from rest_framework import serializers

ERRORS = {
    "400": "The request is malformed; `fields` says where.",
    "401": "The token is missing, unknown, expired or revoked.",
    "403": "The caller may not do this.",
    "404": "There is no such thing in the caller's project.",
    "409": "It cannot be done now; `code` says why.",
    "413": "The body is over 1 MiB.",
    "429": "Too many writes; see `Retry-After`.",
    "503": "The database does not answer.",
}


class Error(serializers.Serializer):
    code = serializers.CharField()
    message = serializers.CharField()

    def get_fields(self) -> dict[str, Any]:
        problems = serializers.DictField(child=serializers.ListField(child=serializers.CharField()), required=False)
        return {**super().get_fields(), "fields": problems}


class Schema(AutoSchema):
    def get_override_parameters(self) -> list[Any]:
        project = OpenApiParameter("project", description="Which project is meant. For staff and browser sessions.")
        key = OpenApiParameter("Idempotency-Key", location="header", description="Makes the request safe to repeat.")
        return [*super().get_override_parameters(), project, *([key] if self.method == "POST" else [])]

    def _get_response_bodies(self, direction: Any = "response") -> dict[str, Any]:
        error = {"application/json": {"schema": self.resolve_serializer(Error(), direction).ref}}
        errors = {status: {"description": text, "content": error} for status, text in ERRORS.items()}
        return errors | super()._get_response_bodies(direction)


class TokenScheme(OpenApiAuthenticationExtension):
    target_class = "spotweb.wire.authentication.TokenAuthentication"
    name = "token"

    def get_security_definition(self, auto_schema: AutoSchema) -> dict[str, Any]:
        return {"type": "http", "scheme": "bearer"}


class SessionScheme(OpenApiAuthenticationExtension):
    target_class = "spotweb.wire.authentication.SessionAuthentication"
    name = "session"
    priority = 1

    def get_security_definition(self, auto_schema: AutoSchema) -> dict[str, Any]:
        return {"type": "apiKey", "in": "cookie", "name": "sessionid"}


def own_paths(endpoints: list[Any]) -> list[Any]:
    """Leaves out other clouds' APIs, which their vendors document, and the optional slash."""
    return [(path.rstrip("/"), *rest) for path, *rest in endpoints if path.startswith("/api/v2/")]
