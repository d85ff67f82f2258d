from typing import Any

from django.utils.translation import gettext as _
from drf_spectacular.utils import OpenApiParameter, extend_schema
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.serializers import (
    BooleanField,
    CharField,
    ChoiceField,
    FloatField,
    IntegerField,
    ListField,
    Serializer,
    ValidationError,
)

from spotweb.accounts.access import Right
from spotweb.accounts.models import Project
from spotweb.api.base import ViewSet
from spotweb.fleet.models import Host, Plan, Pool
from spotweb.reclaim import operations
from spotweb.reclaim.models import Reclaim
from spotweb.servers import limits, lookup
from spotweb.wire.bodies import Body, Moment, Named, Text

MAX_SERVERS = 20_000
ID = OpenApiParameter("name", str, "path", description="The reclaim's id.")
#: The three forms of a reclaim: the fields that each needs, and those it may add.
FORMS = [({"servers"}, set()), ({"host"}, set()), ({"pool", "plan", "count"}, {"project", "hold_seconds"})]


class ServerIds(ListField):
    """Checked in one pass: a child field for each of 10,000 ids would take longer than the reclaim."""

    child = CharField()

    def run_child_validation(self, data: list[Any]) -> list[str]:
        for value in data:
            if not (isinstance(value, str) and lookup.SERVER_ID.match(value)):
                raise ValidationError(
                    _("%(value).70r is not a server id. Staff address servers by id.") % {"value": value}
                )
        return [value.lower() for value in data]


class NewReclaim(Body):
    """Give `servers`, or `host` to cordon and drain it, or `pool`, `plan` and `count` to make room and hold it."""

    servers = ServerIds(required=False, allow_empty=False, max_length=MAX_SERVERS)
    host = Named(Host, required=False)
    pool = Named(Pool, required=False)
    plan = Named(Plan, required=False)
    count = IntegerField(min_value=1, max_value=operations.MAX_ROOM_COUNT, required=False)
    project = Named(Project, required=False, help_text="Hold the room for this project alone.")
    hold_seconds = IntegerField(
        min_value=1, max_value=operations.MAX_HOLD_SECONDS, required=False, help_text="An hour by default."
    )
    reason = Text(
        max_length=limits.REASON, required=False, help_text="Needed unless this is a dry run. Owners never see it."
    )
    dry_run = BooleanField(default=False)
    expected_victims = ServerIds(
        required=False,
        max_length=MAX_SERVERS,
        help_text="From a dry run. 409 `stale_preview` if they would now differ.",
    )

    def validate(self, body: dict[str, Any]) -> dict[str, Any]:
        given = set(body) - {"reason", "dry_run", "expected_victims"}
        if not any(needed <= given <= needed | optional for needed, optional in FORMS):
            raise ValidationError(_("Give exactly one of: servers; host; or pool, plan and count."))
        return body


class Affected(Serializer):
    id = CharField()
    name = CharField()
    host = CharField(allow_null=True)
    why = CharField(required=False)
    cost = FloatField(required=False, help_text="The work that is lost, in vCPU-hours.")
    reason = CharField(required=False, help_text="Why it was skipped.")


class Alternative(Serializer):
    host = CharField()
    servers = ListField(child=CharField())
    cost = FloatField()


class ReclaimReply(Serializer):
    id = CharField(allow_null=True, help_text="Null for a dry run.")
    trigger = ChoiceField(Reclaim.Trigger.values)
    at = Moment()
    ready_at = Moment()
    victims = Affected(many=True)
    already_under_notice = Affected(many=True)
    skipped = Affected(many=True)
    alternatives = Alternative(many=True)
    actor = CharField(allow_blank=True)
    reason = CharField(allow_blank=True)


class Reason(Body):
    reason = Text(max_length=limits.REASON)


class Reclaims(ViewSet):
    queryset = Reclaim.objects.all()
    rights = {"list": Right.AUDIT, "retrieve": Right.AUDIT, "create": Right.OPERATE, "release": Right.OPERATE}

    @extend_schema(responses=ReclaimReply(many=True))
    def list(self, request: Request) -> Response:
        """For staff: every decision to take capacity back, oldest first."""
        return self.page(self.get_queryset(), operations.as_json)

    @extend_schema(responses=ReclaimReply, parameters=[ID])
    def retrieve(self, request: Request, name: str) -> Response:
        return Response(operations.as_json(self.named("id")))

    @extend_schema(request=NewReclaim, responses={201: ReclaimReply, 200: ReclaimReply})
    def create(self, request: Request) -> Response:
        """For operators: take capacity back, all or nothing. It cannot be undone."""
        body = self.body(NewReclaim)
        actor = self.access.as_platform(body.pop("reason", ""))
        intent = operations.Intent(actor, body.pop("dry_run"), body.pop("expected_victims", None))
        if "servers" in body:
            reclaim = operations.reclaim_servers(body["servers"], intent)
        elif "host" in body:
            reclaim = operations.drain(body["host"], intent)
        else:
            reclaim = operations.make_room(intent=intent, **body)
        return Response(operations.as_json(reclaim), 200 if intent.dry_run else 201)

    @extend_schema(request=Reason, responses=ReclaimReply, parameters=[ID])
    @action(detail=True, methods=["post"])
    def release(self, request: Request, name: str) -> Response:
        """Let go of the room that this reclaim still holds."""
        reclaim = self.named("id")
        operations.release_room(reclaim, self.access.as_platform(**self.body(Reason)))
        return Response(operations.as_json(reclaim))
