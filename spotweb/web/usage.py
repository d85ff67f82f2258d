from operator import attrgetter
from typing import Any

from django.http import HttpResponse, HttpResponseBase
from django.shortcuts import render
from django.urls import path
from django.utils.dateformat import format as format_date
from django.utils.translation import gettext as _

from spotweb.core import timebase
from spotweb.metering import export
from spotweb.metering.models import Span
from spotweb.metering.months import Month
from spotweb.metering.statements import Statement
from spotweb.servers import lookup
from spotweb.servers.models import Server
from spotweb.ui import charts, paging
from spotweb.web.pages import ProjectRequest, project_page


@project_page()
def usage(request: ProjectRequest) -> HttpResponse:
    statement, server = _asked(request)
    lines: Any = sorted(statement.lines, key=attrgetter("amount"), reverse=True)
    page, month = paging.page(request, lines, total=len(lines)), statement.month
    context = {
        "statement": statement,
        "server": server,
        "page": page,
        "lines": statement.show(page.rows),
        "chart": _chart(statement),
        "previous": str(month.previous),
        "next": str(month.next) if month < Month.of(statement.as_of) else None,
    }
    return render(request, "usage/statement.html", context)


@project_page()
def download(request: ProjectRequest) -> HttpResponseBase:
    statement, server = _asked(request)
    return export.download(statement, server.name if server else request.project.name)


def _asked(request: ProjectRequest) -> tuple[Statement, Server | None]:
    now, reference = timebase.now(), request.GET.get("server")
    server = lookup.find(request.access, reference) if reference else None
    spans = Span.objects.filter(server_id=server.id) if server else Span.objects.filter(project=request.project)
    return Statement(spans, Month.parse(request.GET.get("month"), now), now), server


def _chart(statement: Statement) -> charts.Chart:
    days = statement.days
    series: dict[Any, Any] = {
        _("Spot"): [day.spot for day in days],
        _("Standard"): [day.standard for day in days],
        _("Saved"): [max(day.saving, 0) for day in days],
    }
    return charts.bars(_("Cost by day"), [format_date(day.date, "j M") for day in days], series)


urlpatterns = [
    path("p/<slug:project>/usage", usage, name="usage"),
    path("p/<slug:project>/usage.csv", download, name="usage-csv"),
]
