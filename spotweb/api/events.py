from typing import Any

from django.db.models import QuerySet
from drf_spectacular.utils import extend_schema
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.serializers import CharField, ChoiceField, DictField, IntegerField, Serializer

from spotweb.accounts.access import Right
from spotweb.api.base import ViewSet
from spotweb.events import log
from spotweb.events.models import Event
from spotweb.events.types import Type
from spotweb.servers.filters import EventFilter
from spotweb.wire.bodies import Moment


class EventReply(Serializer):
    id = IntegerField()
    type = ChoiceField(Type.values)
    code = CharField(allow_null=True, help_text="`instance.00002` on a notice.")
    at = Moment()
    server = CharField(allow_null=True, help_text="The server's id.")
    run = IntegerField(allow_null=True)
    actor = CharField()
    message = CharField()
    reason = CharField(required=False, allow_blank=True, help_text="Only staff get this.")

    def get_fields(self) -> dict[str, Any]:
        return {**super().get_fields(), "data": DictField()}


class Events(ViewSet):
    filterset_class = EventFilter
    queryset = Event.objects.none()
    rights = {"list": Right.READ}

    def get_queryset(self) -> QuerySet[Event]:
        return self.access.scope(Event.objects.all()) if self.request.auth else Event.objects.none()

    @extend_schema(responses=EventReply(many=True))
    def list(self, request: Request) -> Response:
        """The project's log, oldest first. Ids commit in order, so following it with `after` misses nothing."""
        for_staff = self.access.can(Right.AUDIT)
        return self.page(
            self.filter_queryset(self.get_queryset()), lambda event: log.as_json(event, for_staff=for_staff)
        )
