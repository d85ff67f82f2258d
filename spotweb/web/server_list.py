from collections import Counter
from collections.abc import Iterable
from typing import Any

from django.db.models import QuerySet
from django.http import HttpResponse
from django.shortcuts import render
from django.utils.translation import gettext as _

from spotweb.accounts.models import Project
from spotweb.core.refusals import Invalid
from spotweb.fleet.models import Plan, Pool
from spotweb.servers import lookup, verdicts
from spotweb.servers.filters import ServerFilter
from spotweb.servers.models import Server
from spotweb.servers.states import Action, State, Status
from spotweb.ui import paging
from spotweb.web import actions, census
from spotweb.web.pages import ProjectRequest, checked, project_page

#: Ids sort by time.
SORTS = {"name": ("name", "id"), "state": ("state", "id"), "plan": ("plan__name", "id"), "created": ("id",)}
NEWEST_FIRST = "-created"


@project_page()
def servers(request: ProjectRequest) -> HttpResponse:
    own = Server.objects.filter(project=request.project)
    filters = checked(ServerFilter(request.GET, own))
    chosen, sort = filters.form.cleaned_data, request.GET.get("sort") or NEWEST_FIRST
    counts, ordering = census.take(request.project, _narrowed(filters)), _ordering(sort)
    total = counts.total(chosen)
    listed = _guided(filters.qs, request.project, chosen, sort) if total else own.none()
    page = paging.page(request, listed.order_by(*ordering).values_list("id", flat=True), total=total)

    # A ticked row stays in view when a change or a filter would take it away.
    ticked = [tick for tick in request.headers.get("X-Ticked", "").split() if lookup.SERVER_ID.match(tick)]
    ids = list(dict.fromkeys([*page.rows, *ticked[: actions.MOST]]))
    found = {
        server.id: server for server in lookup.listed().filter(id__in=ids) if server.project_id == request.project.pk
    }
    context = {
        "page": page,
        "rows": [_row(request, found[server_id]) for server_id in ids if server_id in found],
        "chosen": chosen,
        "filtered": any(chosen.values()),
        "sort": sort,
        "statuses": _choices(Status.choices, counts.by("status", chosen)),
        "any_status": counts.total({**chosen, "status": ""}),
        "states": _choices(State.choices, counts.by("state", chosen)),
        "classes": _choices([("spot", _("Spot")), ("standard", _("Standard"))], counts.by("class", chosen)),
        "pools": _choices(Pool.objects.values_list("name", "name"), counts.by("pool", chosen)),
        "plans": _choices(Plan.objects.order_by("name").values_list("name", "name"), counts.by("plan", chosen)),
        "bulk": [(action, request.access.why_not(verdicts.RIGHT_TO[action])) for action in actions.BULK],
    }
    return render(request, "web/servers.html", context)


def _narrowed(filters: ServerFilter) -> QuerySet[Server]:
    """By every filter but those that are shown with counts."""
    servers = filters.queryset
    for name, value in filters.form.cleaned_data.items():
        if name not in census.FACETS:
            servers = filters.filters[name].filter(servers, value)
    return servers


def _guided(servers: QuerySet[Server], project: Project, chosen: dict[str, str], sort: str) -> QuerySet[Server]:
    """The same rows, with conditions that lead the database to a small index."""
    if chosen["status"] == Status.TERMINATING:
        return servers.filter(id__in=census.under_notice(project).values("server"))
    return servers.filter(deleted_at=None) if sort.endswith("name") and chosen["state"] != State.DELETED else servers


def _ordering(sort: str) -> list[str]:
    if (columns := SORTS.get(sort.removeprefix("-"))) is None:
        raise Invalid({"sort": _("Choose one of: %(choices)s.") % {"choices": ", ".join(SORTS)}})
    return [f"-{column}" if sort.startswith("-") else column for column in columns]


def _choices(labels: Iterable[tuple[str, Any]], counts: Counter[str]) -> list[tuple[str, Any, int]]:
    return [(value, label, counts[value]) for value, label in labels]


def _row(request: ProjectRequest, server: Server) -> dict[str, Any]:
    url = f"{request.path}/{server.id}"
    return {
        "server": server,
        "url": url,
        "promote_url": f"{url}/{Action.PROMOTE}",
        "why_not": verdicts.why_not(server, Action.PROMOTE, request.access),
        "label": server.host.label if server.host else "",
    }
