from typing import Any

from django import forms
from django.contrib import admin
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.utils.translation import gettext_lazy as _

from spotweb.accounts.access import Access, Actor, Right
from spotweb.accounts.models import StaffRole
from spotweb.core import money, timebase
from spotweb.events.models import Event
from spotweb.notify import proof, waves
from spotweb.reclaim import operations
from spotweb.reclaim.models import Reclaim
from spotweb.reclaim.operations import Intent
from spotweb.servers import lifecycle, lookup, verdicts
from spotweb.servers.models import Run, Server
from spotweb.servers.states import PREEMPTIONS, Action, Status
from spotweb.support import cells, search, stories
from spotweb.support.asking import reclaiming
from spotweb.support.base import ReadOnlyAdmin
from spotweb.support.site import site
from spotweb.support.verbs import ReasonForm, verb

RUNS_SHOWN, EVENTS_SHOWN = 10, 50
#: The ids travel in the preview's URL. The API takes more.
MOST_NAMED = 200
#: Asks the table about the server alone, since a verb checks the caller's right by itself.
_ANY_STAFF = Access(None, "", StaffRole.OPERATOR)


def _price_change(server: Server) -> str:
    prices = {"spot": money.price(server.plan.spot_hourly_price), "standard": money.price(server.plan.hourly_price)}
    text = _("Its hourly price goes from %(spot)s to %(standard)s %(currency)s.")
    return text % (prices | {"currency": money.currency()})


@verb(
    _("Promote"),
    Right.PROMOTE,
    _("The server keeps running as a standard server, and can never be reclaimed. This cannot be undone."),
    obstacle=lambda server: verdicts.why_not(server, Action.PROMOTE, _ANY_STAFF),
    consequence=_price_change,
)
def promote(server: Server, actor: Actor, form: ReasonForm) -> str:
    lifecycle.promote([server.id], actor).check()
    return _("%(server)s is now a standard server.") % {"server": server}


@verb(
    _("Resend the notice"),
    Right.SUPPORT,
    _("The notice is mailed again to the project's owners and to whoever created the server. No deadline moves."),
    obstacle=lambda server: None if server.run and server.run.notified_at else _("Its current run has had no notice."),
)
def resend(server: Server, actor: Actor, form: ReasonForm) -> str:
    waves.resend(server.id, actor)
    return _("The notice for %(server)s is being sent again.") % {"server": server}


_IRREVERSIBLE = _("Each server gets its notice at once. Nobody can take a notice back.")


@reclaiming(_("Reclaim"), _IRREVERSIBLE, obstacle=lambda server: verdicts.why_not(server, Action.RECLAIM, _ANY_STAFF))
def reclaim(server: Server, intent: Intent) -> Reclaim:
    return operations.reclaim_servers([server.id], intent)


class IdList(forms.Textarea):
    def value_from_datadict(self, data: Any, files: Any, name: str) -> str:
        """Typed, or ticked in the list."""
        return "\n".join(data.getlist(name))


class NamedServers(forms.Form):
    servers = forms.CharField(
        label=_("Server ids"), widget=IdList({"rows": 3}), help_text=_("Separated by spaces, commas or lines.")
    )

    def clean_servers(self) -> set[str]:
        ids = set(self.cleaned_data["servers"].lower().replace(",", " ").split())
        if not 1 <= len(ids) <= MOST_NAMED:
            raise forms.ValidationError(_("Name from 1 to %(most)d servers.") % {"most": MOST_NAMED})
        if wrong := sorted(each for each in ids if not lookup.SERVER_ID.match(each)):
            raise forms.ValidationError(_("%(value).70s is not a server id.") % {"value": wrong[0]})
        return ids


@reclaiming(_("Reclaim servers"), _IRREVERSIBLE, terms=NamedServers)
def reclaim_named(_row: None, intent: Intent, servers: set[str]) -> Reclaim:
    return operations.reclaim_servers(servers, intent)


class Notice(admin.SimpleListFilter):
    title, parameter_name = _("notice"), "notice"

    def lookups(self, request: HttpRequest, model_admin: Any) -> list[tuple[str, Any]]:
        return [("running", _("Under notice")), ("overdue", _("Overdue")), ("preempted", _("Preempted"))]

    def queryset(self, request: HttpRequest, queryset: QuerySet[Server]) -> QuerySet[Server]:
        if self.value() == "preempted":
            return queryset.filter(run__status=Status.TERMINATED, run__cause__in=PREEMPTIONS).order_by("-run_id")
        runs = {
            "running": Run.objects.live().filter(status=Status.TERMINATING),
            "overdue": Run.objects.overdue(timebase.now()),
        }.get(self.value() or "")
        # Read first, so that the database need not guess how few they are.
        return queryset if runs is None else queryset.filter(run__among=list(runs.values_list("id", flat=True)))


class Class(admin.SimpleListFilter):
    title, parameter_name = _("class"), "class"

    def lookups(self, request: HttpRequest, model_admin: Any) -> list[tuple[str, Any]]:
        return [("spot", _("Spot")), ("standard", _("Standard"))]

    def queryset(self, request: HttpRequest, queryset: QuerySet[Server]) -> QuerySet[Server]:
        return queryset.filter(spot=self.value() == "spot") if self.value() else queryset


@admin.register(Server, site=site)
class ServerAdmin(ReadOnlyAdmin):
    title, section, symbol, position = _("Servers"), "customers", "server", 1
    list_display = ("name",)  # its template draws the columns
    list_filter = ("state", Notice, Class, "pool")
    lookups = ("project", "host", "pool", "plan", "image")
    search_fields = ("name",)
    ordering = ()  # newest first, unless a filter has an order of its own
    fields = (
        "id", "project", "creator", "policy", "plan", "image", "pool", "host", "group", "created_at", "notes",
    )  # fmt: skip
    verbs, list_verbs = (promote, resend, reclaim), (reclaim_named,)
    change_list_template, change_form_template = "support/servers.html", "support/server.html"

    def get_queryset(self, request: HttpRequest) -> QuerySet[Server]:
        return Server.objects.select_related("run").prefetch_related("project", "plan", "host")

    def get_search_results(self, request: HttpRequest, queryset: Any, search_term: str) -> tuple[Any, bool]:
        return search.servers(queryset, search_term) if search_term.strip() else queryset, False

    def changelist_view(self, request: HttpRequest, extra_context: dict[str, Any] | None = None) -> HttpResponse:
        """A search with one answer goes straight to it."""
        page: Any = super().changelist_view(request, extra_context)
        listed = page.context_data["cl"]
        if listed.query.strip():
            others = search.others(listed.query)
            if (
                len(found := [*listed.result_list, *others]) == 1
                and len(request.GET) == 1
                and "X-Live" not in request.headers
            ):
                return redirect(cells.url(found[0]))
            page.context_data["others"] = others
        return page

    def prepare(self, rows: list[Any]) -> None:
        told = stories.of_servers(rows)
        for server in rows:
            server.stories = told.get(server.id, [])

    def page_context(self, request: HttpRequest, row: Server) -> dict[str, Any]:
        runs = list(row.runs.order_by("-number")[:RUNS_SHOWN])
        ends, proofs = stories.of_runs(runs), proof.of(runs, for_staff=True)
        return {
            "server": row,
            "caution": row.host.label if row.host else "",
            "runs": [{"run": run, "story": ends.get(run.pk), "proof": proofs.get(run.pk)} for run in runs],
            "events": Event.objects.filter(server_id=row.id).order_by("-id")[:EVENTS_SHOWN],
        }

    @admin.display(description=_("Created by"))
    def creator(self, server: Server) -> Any:
        return server.created_by

    @admin.display(description=_("On preemption"))
    def policy(self, server: Server) -> str | None:
        return server.get_preemption_display() if server.spot else None
