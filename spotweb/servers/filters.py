"""The filters that the API, the pages and CSV share."""

from typing import Any

import django_filters as filters
from django import forms
from django.db.models import Q, QuerySet

from spotweb.events.models import Event
from spotweb.events.types import Type
from spotweb.servers import lookup
from spotweb.servers.models import Server
from spotweb.servers.states import State, Status


class NameField(forms.CharField):
    """Names are stored in lower case."""

    def to_python(self, value: Any) -> str:
        return (super().to_python(value) or "").lower()


class NameFilter(filters.CharFilter):
    field_class = NameField


class CursorFilter(filters.Filter):
    field_class = forms.IntegerField


class ServerFilter(filters.FilterSet):
    q = filters.CharFilter(method="search", help_text="Part of a name, or an id.")
    state = filters.ChoiceFilter(choices=State.choices, help_text="Deleted servers are listed only if asked for here.")
    status = filters.ChoiceFilter("run__status", choices=Status.choices)
    pool = NameFilter("pool__name")
    plan = NameFilter("plan__name")
    group = NameFilter()

    class Meta:
        model = Server
        fields: list[str] = []

    @classmethod
    def get_filters(cls) -> dict[str, filters.Filter]:
        classes = [("spot", "spot"), ("standard", "standard")]
        return {**super().get_filters(), "class": filters.ChoiceFilter("spot", choices=classes, method="of_class")}

    def filter_queryset(self, queryset: QuerySet[Server]) -> QuerySet[Server]:
        shown = queryset if self.form.cleaned_data.get("state") else queryset.exclude(state=State.DELETED)
        return super().filter_queryset(shown)

    def search(self, servers: QuerySet[Server], name: str, text: str) -> QuerySet[Server]:
        return servers.filter(Q(id=text.lower()) if lookup.SERVER_ID.match(text) else Q(name__contains=text.lower()))

    def of_class(self, servers: QuerySet[Server], name: str, value: str) -> QuerySet[Server]:
        return servers.filter(spot=value == "spot")


class EventFilter(filters.FilterSet):
    """`request.auth` must be the caller's `Access`, to resolve a server's name."""

    server = filters.CharFilter(method="of_server", help_text="A server's id or name.")
    type = filters.ChoiceFilter(choices=Type.choices)
    after = CursorFilter("id", "gt", min_value=0, max_value=2**63 - 1, help_text="Only events after this id.")

    class Meta:
        model = Event
        fields: list[str] = []

    def of_server(self, events: QuerySet[Event], name: str, reference: str) -> QuerySet[Event]:
        # As a plain condition, SQLite would go by the project's index and read all of its events.
        own = Event.objects.filter(server_id=lookup.find(self.request.auth, reference).id)
        return events.filter(id__in=own.values("id"))
