"""Strict request bodies."""

from collections.abc import Mapping
from typing import Any

from django.core.exceptions import ObjectDoesNotExist
from django.db.models import Model
from django.utils.translation import gettext as _
from drf_spectacular.utils import extend_schema_field
from rest_framework import serializers

from spotweb.core import timebase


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
