from typing import Any

from django.db.models import QuerySet
from django.utils.translation import gettext as _
from rest_framework import pagination, serializers
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.utils.urls import replace_query_param

from spotweb.core.refusals import Invalid

DEFAULT_LIMIT, MAX_LIMIT = 100, 1000


class Cursor(pagination.BasePagination):
    """Oldest first. The cursor is the last id shown, since every id sorts by time."""

    parameter = "cursor"

    def paginate_queryset(self, queryset: QuerySet[Any], request: Request, view: Any = None) -> list[Any]:  # type: ignore[override]
        limit = _limit(request.query_params.get("limit", str(DEFAULT_LIMIT)))
        if cursor := request.query_params.get(self.parameter):
            numeric = queryset.model._meta.pk.get_internal_type() == "BigAutoField"
            if not (
                cursor.isascii() and (cursor.isdigit() if numeric else cursor.isidentifier()) and len(cursor) <= 18
            ):
                raise Invalid({self.parameter: _("Follow `next` as it was given.")})
            queryset = queryset.filter(pk__gt=cursor)
        rows = list(queryset.order_by("pk")[: limit + 1])
        more = len(rows) > limit
        self.next = (
            replace_query_param(request.build_absolute_uri(), self.parameter, rows[limit - 1].pk) if more else None
        )
        return rows[:limit]

    def get_paginated_response(self, data: Any) -> Response:
        return Response({"results": data, "next": self.next})

    def get_paginated_response_schema(self, schema: dict[str, Any]) -> dict[str, Any]:
        properties = {"results": schema, "next": {"type": "string", "nullable": True}}
        return {"type": "object", "required": list(properties), "properties": properties}

    def get_schema_operation_parameters(self, view: Any) -> list[dict[str, Any]]:
        limit = {"type": "integer", "minimum": 1, "maximum": MAX_LIMIT, "default": DEFAULT_LIMIT}
        return [
            {"name": "limit", "in": "query", "schema": limit},
            {"name": "cursor", "in": "query", "schema": {"type": "string"}, "description": "Taken from `next`."},
        ]


def _limit(text: str) -> int:
    try:
        return serializers.IntegerField(min_value=1, max_value=MAX_LIMIT).run_validation(text)
    except serializers.ValidationError as error:
        raise Invalid({"limit": _("Give a whole number from 1 to %(most)d.") % {"most": MAX_LIMIT}}) from error
