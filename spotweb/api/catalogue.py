from typing import Any

from drf_spectacular.utils import extend_schema
from rest_framework import mixins, serializers
from rest_framework.request import Request
from rest_framework.response import Response

from spotweb.accounts.access import Right
from spotweb.api.base import ViewSet
from spotweb.core import money
from spotweb.fleet.models import Image, Plan, Pool
from spotweb.reclaim import outlook


class PlanReply(serializers.ModelSerializer):
    hourly_price = serializers.SerializerMethodField()
    spot_hourly_price = serializers.SerializerMethodField()
    currency = serializers.SerializerMethodField()

    class Meta:
        model = Plan
        fields = ["name", "vcpus", "memory_mib", "gpus", "disk_gib", "hourly_price", "spot_hourly_price", "currency"]

    def get_hourly_price(self, plan: Plan) -> str:
        return money.price(plan.hourly_price)

    def get_spot_hourly_price(self, plan: Plan) -> str:
        return money.price(plan.spot_hourly_price)

    def get_currency(self, plan: Plan) -> str:
        return money.currency()


class ImageReply(serializers.ModelSerializer):
    class Meta:
        model = Image
        fields = ["name", "description"]


class OutlookReply(serializers.Serializer):
    plan = serializers.CharField()
    spot_room = serializers.IntegerField(help_text="How many spot servers of this plan would fit now.")
    runs = serializers.IntegerField(help_text="Spot runs that began in the last 30 days.")
    interruption_rate = serializers.FloatField(
        allow_null=True, help_text="The share that was reclaimed. Null: not enough data."
    )
    median_lifetime_seconds = serializers.IntegerField(
        allow_null=True, help_text="Of those reclaimed. Null: not enough data."
    )


class PoolReply(serializers.ModelSerializer):
    host_labels = serializers.ListField(child=serializers.CharField(), help_text='Cautions such as "simulated".')
    plans = OutlookReply(many=True)

    class Meta:
        model = Pool
        fields = ["name", "notice_seconds", "grace_seconds", "stop_seconds", "host_labels", "plans"]


class Plans(mixins.ListModelMixin, ViewSet):
    """The sizes on offer, with both prices."""

    queryset = Plan.objects.filter(retired=False)
    serializer_class = PlanReply
    rights = {"list": Right.READ}


class Images(mixins.ListModelMixin, ViewSet):
    """What servers can boot."""

    queryset = Image.objects.filter(retired=False)
    serializer_class = ImageReply
    rights = {"list": Right.READ}


class Pools(ViewSet):
    queryset = Pool.objects.filter(retired=False).prefetch_related("hosts")
    rights = {"list": Right.READ}

    @extend_schema(responses=PoolReply(many=True))
    def list(self, request: Request) -> Response:
        """Each pool's timings and, for each plan, the room left and how spot servers have fared."""
        pools: Any = self.paginate_queryset(self.get_queryset())
        outlooks = outlook.by_pool(pools)
        for pool in pools:
            pool.plans = outlooks[pool.pk]
        return self.get_paginated_response(PoolReply(pools, many=True).data)
