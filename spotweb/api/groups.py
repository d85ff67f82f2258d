from decimal import Decimal
from typing import Any

from django.db.models import QuerySet
from django.utils.translation import gettext as _
from drf_spectacular.utils import OpenApiParameter, extend_schema
from rest_framework import serializers
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.serializers import BooleanField, CharField, ChoiceField, IntegerField, ListField, Serializer

from spotweb.accounts.access import Right
from spotweb.api import server_shapes
from spotweb.api.base import ViewSet
from spotweb.core.names import validate_label
from spotweb.core.refusals import Invalid
from spotweb.core.timebase import rfc3339
from spotweb.fleet.models import Pool
from spotweb.groups import standing, verbs
from spotweb.groups.models import Group, Shortage
from spotweb.groups.standing import Health, Standing
from spotweb.wire.bodies import Body, Moment, Named, Text

NAME = OpenApiParameter("name", str, "path", description="The group's name.")


class PoolNames(ListField):
    def run_child_validation(self, data: Any) -> Any:
        if len(data) > verbs.MAX_POOLS:  # DRF would look each one up before it counts them
            self.fail("max_length", max_length=verbs.MAX_POOLS)
        return super().run_child_validation(data)


class GroupTemplate(server_shapes.Template):
    """As a new server, without a name. The policy defaults to `delete`, and `fallback_seconds` stands alone."""

    pools = PoolNames(
        child=Named(Pool),
        min_length=1,
        max_length=verbs.MAX_POOLS,
        required=False,
        help_text="Instead of `pool`: every pool that members may use, the preferred one first.",
    )


class NewGroup(Body):
    name = Text(validators=[validate_label], trim_whitespace=False)
    size = IntegerField(min_value=0, max_value=verbs.MAX_SIZE)
    template = GroupTemplate()


class GroupEdit(Body):
    """Only the keys that are given change, inside the template too."""

    size = IntegerField(min_value=0, max_value=verbs.MAX_SIZE, required=False)
    template = GroupTemplate(required=False)

    def get_fields(self) -> dict[str, Any]:
        fields: dict[str, Any] = super().get_fields()
        for field in fields["template"].fields.values():
            field.required = False
        return fields


class GroupDrill(Body):
    share = serializers.DecimalField(
        None,
        None,
        min_value=Decimal(1) / verbs.MAX_SIZE,
        max_value=Decimal(1),
        coerce_to_string=False,
        required=False,
        help_text="Of the spot members, rounded up. The default is all of them.",
    )
    delete = BooleanField(default=False, help_text="Must be true if any member's policy is delete.")


class GroupDrillReply(Serializer):
    servers = ListField(child=CharField(), help_text="The ids of the members that got a notice.")


class MemberCounts(Serializer):
    running = IntegerField(help_text="On, and not under notice.")
    starting = IntegerField(help_text="Booting, or waiting for room that is being freed.")
    under_notice = IntegerField(help_text="These do not count towards the size.")
    standard = IntegerField(help_text="How many of the running and starting ones pay standard prices.")


class ShortageReply(Serializer):
    code = ChoiceField(Shortage.values)
    message = CharField()
    missing = IntegerField()
    since = Moment()
    next_try_at = Moment()
    fallback_at = Moment(allow_null=True, help_text="When standard servers may fill the empty places.")


class GroupReply(Serializer):
    """Documents `show`. The members themselves are at `/servers?group=NAME`."""

    name = CharField()
    project = CharField()
    size = IntegerField()
    status = ChoiceField(Health.values)
    members = MemberCounts()
    shortage = ShortageReply(allow_null=True)
    template = GroupTemplate(help_text="`user_data` is never shown.")
    has_user_data = BooleanField()
    created_at = Moment()


def show(state: Standing) -> dict[str, Any]:
    group = state.group
    shortage = {
        "code": group.shortage,
        "message": group.why_short,
        "missing": state.missing,
        "since": rfc3339(group.short_since),
        "next_try_at": rfc3339(state.next_try_at),
        "fallback_at": rfc3339(group.fallback_at),
    }
    return {
        "name": group.name,
        "project": group.project.name,
        "size": group.size,
        "status": state.health.value,
        "members": state.census._asdict(),
        "shortage": shortage if state.is_short else None,
        "template": {
            "plan": group.plan.name,
            "image": group.image.name,
            "pool": group.pools[0],
            "pools": group.pools,
            "availability": {"class": group.availability_class},
            "availability_policy": {"preemption": group.preemption or None, "fallback_seconds": group.fallback_seconds},
            "notes": group.notes,
            "ssh_keys": group.ssh_keys,
        },
        "has_user_data": bool(group.sealed_user_data),
        "created_at": rfc3339(group.created_at),
    }


def flatten(template: dict[str, Any]) -> verbs.Template:
    flat = dict(template)
    flat |= flat.pop("availability_policy", {})
    if wanted_class := flat.pop("availability", {}).get("class"):
        flat["spot"] = wanted_class == "spot"
    if flat.pop("auto_restart", False):
        problem = _("A group replaces a preempted member, so the member does not come back by itself.")
        raise Invalid({"template.availability_policy.auto_restart": problem})
    if (pool := flat.pop("pool", None)) and flat.setdefault("pools", [pool])[0] != pool:
        raise Invalid({"template.pool": _("Give either pool or pools. With both, pool must be the first of pools.")})
    return flat


class Groups(ViewSet):
    queryset = Group.objects.none()
    rights = {
        **dict.fromkeys(["list", "retrieve"], Right.READ),
        **dict.fromkeys(["create", "partial_update", "destroy", "drill"], Right.ACT),
    }

    def get_queryset(self) -> QuerySet[Group]:
        return self.access.scope(standing.listed()) if self.request.auth else Group.objects.none()

    @extend_schema(responses=GroupReply(many=True))
    def list(self, request: Request) -> Response:
        """The project's instance groups, oldest first."""
        groups = self.paginate_queryset(self.get_queryset()) or []
        return self.get_paginated_response([show(state) for state in standing.of_each(groups)])

    @extend_schema(request=NewGroup, responses={201: GroupReply})
    def create(self, request: Request) -> Response:
        """Members are made in the background. A group that finds no room is accepted, and says why it is short."""
        body = self.body(NewGroup)
        template = flatten(body["template"])
        group = verbs.create(self.project_id(), body["name"], body["size"], template, self.access.actor())
        return Response(show(standing.of(group)), 201)

    @extend_schema(responses=GroupReply, parameters=[NAME])
    def retrieve(self, request: Request, name: str) -> Response:
        """A group, with its member counts and why it is short."""
        return Response(show(standing.of(self._group())))

    @extend_schema(request=GroupEdit, responses=GroupReply, parameters=[NAME])
    def partial_update(self, request: Request, name: str) -> Response:
        """Resize the group, or change the template for its future members. Scale-in deletes the oldest members."""
        group, body = self._group(), self.body(GroupEdit)
        template = flatten(body.get("template", {}))
        group = verbs.edit(group.pk, self.access.actor(), size=body.get("size"), template=template)
        return Response(show(standing.of(group)))

    @extend_schema(responses={202: GroupReply}, parameters=[NAME])
    def destroy(self, request: Request, name: str) -> Response:
        """Shut down and delete the members, with no notice. Promoted ones are detached and keep running."""
        group = self._group()
        verbs.delete(group.pk, self.access.actor())
        group.size = 0
        return Response(show(standing.of(group)), 202)

    @extend_schema(request=GroupDrill, responses={202: GroupDrillReply}, parameters=[NAME])
    @action(detail=True, methods=["post"])
    def drill(self, request: Request, name: str) -> Response:
        """Preempt all of the group's spot members for real, or a share of them drawn at random."""
        return Response({"servers": verbs.drill(self._group().pk, self.access.actor(), **self.body(GroupDrill))}, 202)

    def _group(self) -> Group:
        self.project_id()  # a name means nothing without one
        group: Group = self.named("name")
        return group
