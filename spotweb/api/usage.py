from collections.abc import Iterable
from dataclasses import replace
from functools import cached_property
from typing import Any

from django.db.models import Exists, OuterRef
from django.http import HttpResponse
from drf_spectacular.helpers import forced_singular_serializer
from drf_spectacular.utils import extend_schema
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.serializers import BooleanField, CharField, ChoiceField, DateField, IntegerField, Serializer
from rest_framework.utils.urls import replace_query_param

from spotweb.accounts.access import Right
from spotweb.accounts.models import Project
from spotweb.api.base import ViewSet
from spotweb.core import money, timebase
from spotweb.core.timebase import rfc3339
from spotweb.metering import export
from spotweb.metering.models import Span
from spotweb.metering.months import Month
from spotweb.metering.statements import CLASSES, Line, Statement, Total, decimal
from spotweb.servers import lookup
from spotweb.servers.models import Server
from spotweb.wire.bodies import Moment


class Question(Serializer):
    month = CharField(required=False, help_text="YYYY-MM, in UTC. The default is the current month.")
    server = CharField(required=False, help_text="Only this server, by id or name.")
    as_of = Moment(required=False, help_text="The statement as it stood at this earlier time.")


class Sums(Serializer):
    seconds = IntegerField()
    amount = CharField(help_text="A decimal with six places, as are all amounts.")
    standard_amount = CharField(help_text="What the same time would have cost at standard prices.")
    saving = CharField()


class Priced(Serializer):
    def get_fields(self) -> dict[str, Any]:
        prices = {"hourly_price": CharField(), "standard_price": CharField()}
        return {"class": ChoiceField(CLASSES), **prices, **super().get_fields()}


class UsageLine(Priced, Sums):
    """One server's time in one class at one price."""


class ServerUsage(Sums):
    server = CharField()
    name = CharField()
    project = CharField()
    plan = CharField()
    lines = UsageLine(many=True)


class ProjectUsage(Sums):
    project = CharField()


class ClassUsage(Serializer):
    spot = Sums()
    standard = Sums()


class DayUsage(Serializer):
    date = DateField()
    spot = CharField()
    standard = CharField()
    saving = CharField()


class StatementReply(Sums):
    month = CharField()
    currency = CharField()
    as_of = Moment()
    final = BooleanField(help_text="The month is over, and this statement will not change.")
    saving_percent = IntegerField()
    by_class = ClassUsage()
    by_project = ProjectUsage(many=True)
    by_day = DayUsage(many=True)
    results = ServerUsage(many=True, help_text="The first page of `/usage/servers`.")
    next = CharField(allow_null=True)


class SpanReply(Priced):
    id = IntegerField()
    server = CharField()
    name = CharField()
    run = IntegerField(allow_null=True)
    plan = CharField()
    started_at = Moment()
    ended_at = Moment(allow_null=True, help_text="Null while no end is known. A notice sets it ahead of time.")


def sums(total: Total) -> dict[str, Any]:
    return {**total._asdict(), "saving": total.saving}


def show_line(line: Line) -> dict[str, Any]:
    prices = {"hourly_price": decimal(line.hourly_price), "standard_price": decimal(line.standard_price)}
    return {"class": CLASSES[line.spot], **prices, **sums(Total.of([line]))}


def show_span(span: Span) -> dict[str, Any]:
    return {
        "id": span.pk,
        "server": span.server_id,
        "name": span.server_name,
        "class": CLASSES[span.spot],
        **{key: getattr(span, key) for key in ("run", "plan", "hourly_price", "standard_price")},
        **{key: rfc3339(getattr(span, key)) for key in ("started_at", "ended_at")},
    }


class Usage(ViewSet):
    queryset = Span.objects.none()
    rights = dict.fromkeys(["list", "servers", "spans", "csv"], Right.READ)

    @extend_schema(responses=forced_singular_serializer(StatementReply), parameters=[Question])
    def list(self, request: Request) -> Response:
        """A month's statement. Staff who name no project get every project's."""
        statement = self.statement
        page = self.servers(request).data
        if page["next"]:
            query = page["next"].partition("?")[2]
            page["next"] = f"{self.reverse_action('servers')}?{query}"
        return Response(
            {
                "month": str(statement.month),
                "currency": money.currency(),
                "as_of": rfc3339(statement.as_of),
                "final": statement.final,
                **sums(statement.total),
                "saving_percent": statement.total.saving_percent,
                "by_class": {name: sums(total) for name, total in statement.by_class.items()},
                "by_project": [{"project": name, **sums(total)} for name, total in statement.by_project.items()],
                "by_day": [day._asdict() for day in statement.days],
                **page,
            }
        )

    @extend_schema(responses=ServerUsage(many=True), parameters=[Question])
    @action(detail=False)
    def servers(self, request: Request) -> Response:
        """The statement by server, oldest first."""
        # With the project named as well, SQLite would read all of its spans for each server.
        billed = replace(self.statement, spans=Span.objects.filter(server_id=OuterRef("id"))).billed
        candidates = Server.objects.filter(id=self.server_id) if self.server_id else Server.objects.all()
        servers = self.paginate_queryset(self.access.scope(candidates).filter(Exists(billed)).only("id")) or []
        part = replace(self.statement, spans=Span.objects.filter(server_id__among=[server.id for server in servers]))
        return self._page(
            {
                "server": lines[0].server_id,
                "name": lines[0].server_name,
                "project": part.project_names[lines[0].project_id],
                "plan": lines[0].plan,
                **sums(Total.of(lines)),
                "lines": [show_line(line) for line in lines],
            }
            for lines in part.by_server
        )

    @extend_schema(responses=SpanReply(many=True), parameters=[Question])
    @action(detail=False)
    def spans(self, request: Request) -> Response:
        """The spans that reach into the month, from which the statement can be worked out again."""
        return self._page(map(show_span, self.paginate_queryset(self.statement.in_order) or []))

    @extend_schema(responses={(200, "text/csv"): str}, parameters=[Question])
    @action(detail=False)
    def csv(self, request: Request) -> HttpResponse:
        """The whole statement, with one row for each server, class and price."""
        project_id = self.access.project_id
        scope = Project.objects.get(id=project_id).name if project_id else export.EVERY_PROJECT
        return export.download(self.statement, scope)

    @cached_property
    def asked(self) -> dict[str, Any]:
        question = Question(data=self.request.query_params)
        question.is_valid(raise_exception=True)
        return dict(question.validated_data)

    @cached_property
    def server_id(self) -> str | None:
        return lookup.find(self.access, self.asked["server"]).id if "server" in self.asked else None

    @cached_property
    def statement(self) -> Statement:
        now = timebase.now()
        spans = (
            Span.objects.filter(server_id=self.server_id) if self.server_id else self.access.scope(Span.objects.all())
        )
        return Statement(spans, Month.parse(self.asked.get("month"), now), min(self.asked.get("as_of", now), now))

    def _page(self, results: Iterable[dict[str, Any]]) -> Response:
        """Later pages are as of the same moment, so that they add up to the total."""
        response = self.get_paginated_response([*results])
        if link := response.data["next"]:
            link = replace_query_param(link, "month", str(self.statement.month))
            response.data["next"] = replace_query_param(link, "as_of", rfc3339(self.statement.as_of))
        return response
