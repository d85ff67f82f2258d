"""What every API view and request body shares."""

from collections.abc import Mapping
from functools import partial
from typing import Any, ClassVar, cast

from django.core.exceptions import ObjectDoesNotExist
from django.db.models import Model
from django.http import HttpRequest
from django.http.response import HttpResponseBase
from django.shortcuts import get_object_or_404
from django.utils import translation
from django.utils.translation import gettext as _
from drf_spectacular.utils import extend_schema_field
from rest_framework import serializers, viewsets
from rest_framework.request import Request

from spotweb.accounts.access import Access, Right
from spotweb.api import idempotency
from spotweb.core import timebase
from spotweb.core.refusals import Invalid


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

    def initial(self, request: Request, *args: Any, **kwargs: Any) -> None:
        super().initial(request, *args, **kwargs)
        handler = getattr(self, "post", None)
        if handler and request.method == "POST" and idempotency.HEADER in request.headers:
            self.post = lambda *args, **kwargs: idempotency.once(
                request, self.access, partial(handler, *args, **kwargs)
            )

    def body(self, shape: type["Body"]) -> dict[str, Any]:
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


class Body(serializers.Serializer):
    """A request body. An unknown field is an error, so that a typing mistake is never silently dropped."""

    def to_internal_value(self, data: Any) -> Any:
        unknown = [key for key in data if key not in self.fields] if isinstance(data, Mapping) else []
        if unknown:
            known = _("The known fields are: %(names)s.") % {"names": ", ".join(self.fields)} if self.fields else ""
            raise serializers.ValidationError(
                {key[:100]: f"{_('Unknown field.')} {known}".strip() for key in unknown[:10]}
            )
        return super().to_internal_value(data)


class Text(serializers.CharField):
    """Takes only a string. DRF's field would turn a number into one."""

    def to_internal_value(self, data: Any) -> str:
        if not isinstance(data, str):
            self.fail("invalid")
        return super().to_internal_value(data)


@extend_schema_field(str)
class Named(serializers.Field):
    """An inventory entry or a project, by its name in any letter case."""

    def __init__(self, model: type[Model], **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.model = model

    def to_internal_value(self, data: Any) -> Model:
        name = Text(max_length=63).run_validation(data)
        try:
            return self.model._default_manager.get(name=name.lower())
        except ObjectDoesNotExist:
            words = {"kind": self.model._meta.model_name, "name": name}
            raise serializers.ValidationError(_('There is no %(kind)s named "%(name)s".') % words) from None

    def to_representation(self, value: Any) -> str:
        return str(value.name)


class Moment(serializers.DateTimeField):
    def to_representation(self, value: Any) -> Any:
        return timebase.rfc3339(value)
