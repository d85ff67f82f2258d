from typing import Any

from drf_spectacular.utils import OpenApiParameter, extend_schema
from rest_framework import serializers
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from spotweb.accounts.access import Right
from spotweb.api.base import ViewSet
from spotweb.api.reclaims import Reason
from spotweb.core import timebase
from spotweb.fleet.models import Host
from spotweb.reclaim import capacity, operations

NAME = OpenApiParameter("name", str, "path", description="The host's name.")


class SizeReply(serializers.Serializer):
    vcpus = serializers.IntegerField()
    memory_mib = serializers.IntegerField()
    gpus = serializers.IntegerField()


class HostReply(serializers.Serializer):
    name = serializers.CharField(source="host.name")
    pool = serializers.CharField(source="host.pool.name")
    driver = serializers.CharField(source="host.driver")
    total = SizeReply(source="host.size")
    used = SizeReply()
    spot = SizeReply(help_text="The part of `used` that could be reclaimed.")
    promised = SizeReply(help_text="To pending servers and holds.")
    cordoned = serializers.BooleanField(source="host.cordoned")
    retired = serializers.BooleanField(source="host.retired")
    lost = serializers.BooleanField(source="host.lost")
    unreachable = serializers.CharField(source="host.unreachable", allow_blank=True, help_text="Why, or blank.")
    strays = serializers.ListField(source="host.strays", child=serializers.CharField(), help_text="Unexpected guests.")


on_host = extend_schema(request=Reason, responses=HostReply, parameters=[NAME])


class Hosts(ViewSet):
    queryset = Host.objects.select_related("pool")
    rights = {"list": Right.AUDIT, "retrieve": Right.AUDIT} | dict.fromkeys(
        ["cordon", "uncordon", "lost"], Right.OPERATE
    )

    @extend_schema(responses=HostReply(many=True))
    def list(self, request: Request) -> Response:
        """For staff: each host's load and health."""
        loads = capacity.survey(self.paginate_queryset(self.get_queryset()) or [], timebase.now())
        return self.get_paginated_response(HostReply(loads.values(), many=True).data)

    @extend_schema(responses=HostReply, parameters=[NAME])
    def retrieve(self, request: Request, name: str) -> Response:
        host = self.named("name")
        return Response(HostReply(capacity.survey([host], timebase.now())[host.pk]).data)

    @on_host
    @action(detail=True, methods=["post"])
    def cordon(self, request: Request, name: str) -> Response:
        """Place no more servers here. Those it has keep running."""
        return self._do(operations.cordon)

    @on_host
    @action(detail=True, methods=["post"])
    def uncordon(self, request: Request, name: str) -> Response:
        """Place servers here again, also after the host was declared lost."""
        return self._do(operations.uncordon)

    @on_host
    @action(detail=True, methods=["post"])
    def lost(self, request: Request, name: str) -> Response:
        """Declare an unreachable host lost, which ends its runs as failures."""
        return self._do(operations.declare_lost)

    def _do(self, verb: Any) -> Response:
        verb(self.named("name"), self.access.as_platform(**self.body(Reason)))
        return self.retrieve(self.request, self.kwargs["name"])
