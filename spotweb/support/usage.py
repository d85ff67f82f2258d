"""A month's spans across projects, with their statement above them."""

from collections.abc import Iterator
from itertools import islice
from typing import Any

from django.contrib import admin
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse, HttpResponseBase
from django.urls import URLPattern, path
from django.utils.dateformat import format as format_date
from django.utils.translation import gettext_lazy as _

from spotweb.core import timebase
from spotweb.metering import export
from spotweb.metering.models import Span
from spotweb.metering.months import Month
from spotweb.metering.statements import Statement
from spotweb.support.base import ReadOnlyAdmin
from spotweb.support.site import site
from spotweb.ui.templatetags.ui import local_time, price

MONTHS_OFFERED = 13
PROJECTS_SHOWN = 50


def _statement(request: HttpRequest, spans: QuerySet[Span]) -> Statement:
    now = timebase.now()
    return Statement(spans, Month.parse(request.GET.get("month"), now), now)


class MonthFilter(admin.SimpleListFilter):
    title, parameter_name = _("month"), "month"

    def lookups(self, request: HttpRequest, model_admin: Any) -> list[tuple[str, str]]:
        months = [Month.of(timebase.now())]
        while len(months) < MONTHS_OFFERED:
            months.append(months[-1].previous)
        return [(str(month), format_date(month.start, "F Y")) for month in months]

    def value(self) -> str:
        return super().value() or str(self.lookup_choices[0][0])

    def choices(self, changelist: Any) -> Iterator[Any]:
        """Without "All": a statement is always of one month."""
        return islice(super().choices(changelist), 1, None)

    def queryset(self, request: HttpRequest, queryset: QuerySet[Span]) -> QuerySet[Span]:
        return _statement(request, queryset).billed


@admin.register(Span, site=site)
class SpanAdmin(ReadOnlyAdmin):
    title, section, symbol = _("Usage"), "records", "receipt"
    list_display = ("server", "project", "plan", "availability_class", "hourly", "started", "ended")
    fields = (*list_display, "server_id", "run", "standard_hourly")
    list_select_related = ("project",)
    list_filter = (MonthFilter,)
    lookups = ("project",)
    search_fields = ("=server_id", "=server_name", "=project__name")
    change_list_template = "usage/admin_list.html"

    def get_urls(self) -> list[URLPattern]:
        return [path("export/", self.admin_site.admin_view(self.download), name="usage_csv"), *super().get_urls()]

    def changelist_view(self, request: HttpRequest, extra_context: dict[str, Any] | None = None) -> HttpResponse:
        response: Any = super().changelist_view(request, extra_context)
        if "X-Live" not in request.headers:
            statement = _statement(request, response.context_data["cl"].queryset)
            dearest = sorted(statement.by_project.items(), key=lambda each: -each[1].amount)
            response.context_data |= {"statement": statement, "projects": dearest[:PROJECTS_SHOWN]}
        return response

    def download(self, request: HttpRequest) -> HttpResponseBase:
        """What the list's filters select."""
        statement = _statement(request, self.get_changelist_instance(request).queryset)
        return export.download(
            statement, "selection" if request.GET.keys() & {"q", "project"} else export.EVERY_PROJECT
        )

    def name_of(self, row: Span) -> str:
        return row.server_name

    @admin.display(description=_("Server"))
    def server(self, span: Span) -> str:
        return span.server_name

    @admin.display(description=_("Class"))
    def availability_class(self, span: Span) -> str:
        return str(_("Spot") if span.spot else _("Standard"))

    @admin.display(description=_("Hourly price"))
    def hourly(self, span: Span) -> str:
        return price(span.hourly_price)

    @admin.display(description=_("Standard price"))
    def standard_hourly(self, span: Span) -> str:
        return price(span.standard_price)

    @admin.display(description=_("From"))
    def started(self, span: Span) -> str:
        return local_time(span.started_at)

    @admin.display(description=_("Until"))
    def ended(self, span: Span) -> str:
        return local_time(span.ended_at)
