from collections.abc import Mapping
from typing import Any, ClassVar, cast

from django.http import HttpRequest
from django.http.response import HttpResponseBase
from django.shortcuts import get_object_or_404
from django.utils import translation
from django.utils.translation import gettext as _
from rest_framework import viewsets

from spotweb.accounts.access import Access, Right
from spotweb.core.refusals import Invalid
from spotweb.wire.bodies import Body


class ViewSet(viewsets.GenericViewSet):
    #: The right that each action needs.
    rights: ClassVar[Mapping[str, Right]]
    lookup_url_kwarg = "name"
    lookup_value_regex = "[^/]+"

    @property
    def access(self) -> Access:
        return cast(Access, self.request.auth)

    def dispatch(self, request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponseBase:
        with translation.override("en"):  # programs get the same words whatever the browser's language
            response = super().dispatch(request, *args, **kwargs)
        response["Cache-Control"], response["Content-Language"] = "no-store", "en"
        return response

    def body(self, shape: type[Body]) -> dict[str, Any]:
        serializer = shape(data=self.request.data, context=self.get_serializer_context())
        serializer.is_valid(raise_exception=True)
        return dict(serializer.validated_data)

    def project_id(self) -> int:
        if self.access.project_id is None:
            raise Invalid({"project": _("Say which project you mean, with ?project=NAME.")})
        return self.access.project_id

    def named(self, field: str) -> Any:
        """The row that the URL names. What cannot be a name never reaches the database."""
        name = self.kwargs["name"].lower()
        return get_object_or_404(self.get_queryset(), **{field: name if name.isprintable() else ""})

    def page(self, rows: Any, show: Any) -> Any:
        return self.get_paginated_response([show(row) for row in self.paginate_queryset(rows) or []])
