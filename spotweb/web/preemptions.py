"""The preemption log. Drills and scale-in are in it too, marked apart."""

from collections import Counter
from datetime import UTC, date, datetime, time, timedelta

import django_filters as filters
from django.core.validators import MaxValueValidator, MinValueValidator
from django.db.models import Count, DateField, Q, QuerySet
from django.db.models.functions import Cast, Coalesce
from django.http import HttpResponse, StreamingHttpResponse
from django.shortcuts import render
from django.utils.formats import date_format
from django.utils.translation import gettext as _

from spotweb.accounts.models import Project
from spotweb.core import timebase
from spotweb.fleet.models import Pool
from spotweb.servers import lookup
from spotweb.servers.filters import NameFilter
from spotweb.servers.models import Run
from spotweb.servers.states import Cause, Ending
from spotweb.ui import charts, paging, sheets
from spotweb.web.pages import ProjectRequest, checked, project_page

CAUSES = (Cause.RECLAIM, Cause.DRILL, Cause.SCALE_IN)
CHART_DAYS, MOST_CHART_DAYS = 30, 92
PLAUSIBLE = [MinValueValidator(date(2000, 1, 1)), MaxValueValidator(date(2999, 12, 31))]
COLUMNS = {
    "server_id": "server_id",
    "server": "server__name",
    "run": "number",
    "plan": "server__plan__name",
    "pool": "server__pool__name",
    **{name: name for name in ("cause", "actor", "preemption", "notice_seconds", "grace_seconds", "ending")},
    **{name: name for name in ("notified_at", "seen_at", "terminate_at", "shutdown_sent_at", "forced_at", "ended_at")},
    "notes": "server__notes",
}


def log(project: Project) -> QuerySet[Run]:
    """Newest first. A scale-in has no notice, so it enters the log when its server is off."""
    dated = Run.objects.annotate(at=Coalesce("notified_at", "ended_at"))
    # `cause > ""` is the condition of the index.
    return dated.filter(project=project, cause__gt="", cause__in=CAUSES, at__isnull=False).order_by("-at", "-id")


class LogFilter(filters.FilterSet):
    q = filters.CharFilter(method="search")
    cause = filters.ChoiceFilter(choices=[(cause.value, cause.label) for cause in CAUSES])
    ending = filters.ChoiceFilter(choices=Ending.choices)
    pool = NameFilter("server__pool__name")
    since = filters.DateFilter(method="from_day", validators=PLAUSIBLE)
    until = filters.DateFilter(method="to_day", validators=PLAUSIBLE)

    def search(self, runs: QuerySet[Run], name: str, text: str) -> QuerySet[Run]:
        text = text.lower()
        return runs.filter(Q(server=text) if lookup.SERVER_ID.match(text) else Q(server__name__contains=text))

    def from_day(self, runs: QuerySet[Run], name: str, day: date) -> QuerySet[Run]:
        return runs.filter(Q(at__gte=_midnight(day)))

    def to_day(self, runs: QuerySet[Run], name: str, day: date) -> QuerySet[Run]:
        return runs.filter(Q(at__lt=_midnight(day + timedelta(days=1))))


@project_page()
def show(request: ProjectRequest) -> HttpResponse:
    found = checked(LogFilter(request.GET, log(request.project)))
    chosen = found.form.cleaned_data
    context = {
        "page": paging.page(request, found.qs.prefetch_related("server")),
        "chart": _chart(found.qs, chosen["since"], chosen["until"]),
        "chosen": chosen,
        "filtered": any(chosen.values()),
        "causes": CAUSES,
        "endings": Ending.choices,
        "pools": Pool.objects.values_list("name", flat=True),
    }
    return render(request, "web/preemptions.html", context)


@project_page()
def export(request: ProjectRequest) -> StreamingHttpResponse:
    rows = checked(LogFilter(request.GET, log(request.project))).qs.values_list(*COLUMNS.values())
    return sheets.download(f"{request.project.name}-preemptions.csv", list(COLUMNS), rows.iterator())


def _chart(runs: QuerySet[Run], since: date | None, until: date | None) -> charts.Chart:
    last = until or timebase.now().date()
    length = min(max((last - since).days + 1, 1), MOST_CHART_DAYS) if since else CHART_DAYS
    days = [last - timedelta(days=back) for back in reversed(range(length))]
    shown = runs.filter(Q(at__gte=_midnight(days[0]))).order_by()
    totals = shown.values_list(Cast("at", DateField()), "cause").annotate(count=Count("*"))
    counts = Counter({(day, cause): count for day, cause, count in totals})
    series = {cause.label: [counts[day, cause] for day in days] for cause in CAUSES}
    return charts.bars(_("Preemptions by day (UTC)"), [date_format(day, "j M") for day in days], series)


def _midnight(day: date) -> datetime:
    return datetime.combine(day, time(), UTC)
