"""The event log with its real actors, and what became of each email."""

from typing import Any

from django.contrib import admin
from django.db.models import Count, Q, QuerySet
from django.http import HttpRequest
from django.utils.translation import gettext_lazy as _
from django.utils.translation import ngettext

from spotweb.accounts.models import Project
from spotweb.events.models import Event
from spotweb.events.types import Type
from spotweb.notify import proof
from spotweb.notify.models import Letter
from spotweb.servers.models import Server
from spotweb.support import cells
from spotweb.support.base import ReadOnlyAdmin
from spotweb.support.site import site
from spotweb.ui.templatetags.ui import badge

RUNS_SHOWN = 200
TONES = {Letter.Result.SENT: "good", Letter.Result.KEPT: "warn", Letter.Result.WAITING: "quiet"}


class OfType(admin.SimpleListFilter):
    title, parameter_name = _("type"), "type"

    def lookups(self, request: HttpRequest, model_admin: Any) -> list[tuple[str, Any]]:
        return [(type, type) for type in Type.values]

    def queryset(self, request: HttpRequest, queryset: QuerySet[Event]) -> QuerySet[Event]:
        """Naming every project lets the index on project and type serve, which spares each write another index."""
        if not self.value():
            return queryset
        anywhere = Q(project__among=list(Project.objects.values_list("id", flat=True)))
        if Event.objects.filter(project=None, type=self.value()).exists():
            anywhere |= Q(project=None)
        return queryset.filter(anywhere, type=self.value())


class Origin(admin.SimpleListFilter):
    title, parameter_name = _("show"), "show"

    def lookups(self, request: HttpRequest, model_admin: Any) -> list[tuple[str, Any]]:
        return [("staff", _("Staff actions and reclaims")), ("platform", _("Outside any project"))]

    def queryset(self, request: HttpRequest, queryset: QuerySet[Event]) -> QuerySet[Event]:
        if self.value() == "staff":
            return queryset.filter(staff__gt="")
        return queryset.filter(project=None) if self.value() == "platform" else queryset


@admin.register(Event, site=site)
class EventAdmin(ReadOnlyAdmin):
    title, symbol, position = _("Events"), "history", 1
    list_display = ("at", "what", "server", "project", "who", "why")
    list_filter = (OfType, Origin)
    lookups = ("project", "server_id")
    fields = ("at", "what", "kind", "server", "run", "project", "who", "shown_as", "why", "data")
    list_select_related = ()

    def get_queryset(self, request: HttpRequest) -> QuerySet[Event]:
        return Event.objects.prefetch_related("project")

    def name_of(self, row: Event) -> str:
        return row.get_type_display()

    @admin.display(description=_("What happened"))
    def what(self, event: Event) -> str:
        return event.message

    @admin.display(description=_("Type"))
    def kind(self, event: Event) -> str:
        return f"{event.type} ({event.code})" if event.code else event.type

    @admin.display(description=_("Server"))
    def server(self, event: Event) -> str | None:
        return cells.link(Server(id=event.server_id), event.server_name) if event.server_id else None

    @admin.display(description=_("Who"))
    def who(self, event: Event) -> str:
        return event.staff or event.actor

    @admin.display(description=_("Who, as customers see it"))
    def shown_as(self, event: Event) -> str | None:
        return event.actor if event.project_id else None

    @admin.display(description=_("Reason"))
    def why(self, event: Event) -> str:
        return cells.blanked(event.reason)


class Failing(admin.SimpleListFilter):
    title, parameter_name = _("trouble"), "failing"

    def lookups(self, request: HttpRequest, model_admin: Any) -> list[tuple[str, Any]]:
        return [("yes", _("Failing in the last two days"))]

    def queryset(self, request: HttpRequest, queryset: QuerySet[Letter]) -> QuerySet[Letter]:
        return queryset & proof.failing_letters() if self.value() else queryset


@admin.register(Letter, site=site)
class LetterAdmin(ReadOnlyAdmin):
    """Never a letter's text: any but a notice can hold a link that signs its reader in."""

    title, symbol, position = _("Letters"), "mail", 2
    list_display = ("recipient", "about", "outcome", "created_at", "problem")
    fields = ("about", "outcome", "created_at", "accepted_at", "attempts", "problem")
    list_filter = ("result", Failing)
    lookups = ("recipient",)
    search_fields = ("recipient",)
    change_form_template = "support/letter.html"

    def prepare(self, rows: list[Any]) -> None:
        named = Letter.runs.through.objects.filter(letter__in=rows).values_list("letter").annotate(Count("run"))
        counts = dict(named)
        for letter in rows:
            letter.run_count = counts.get(letter.pk, 0)

    def name_of(self, row: Letter) -> str:
        return _("Letter to %(recipient)s") % {"recipient": row.recipient}

    def page_context(self, request: HttpRequest, row: Any) -> dict[str, Any]:
        runs = row.runs.select_related("server", "project").order_by("id")[:RUNS_SHOWN]
        return {"runs": runs, "unlisted": max(0, row.run_count - RUNS_SHOWN)}

    @admin.display(description=_("About"))
    def about(self, letter: Any) -> str:
        if count := letter.run_count:
            return ngettext("Notice for %(count)d server", "Notice for %(count)d servers", count) % {"count": count}
        return str(_("Account or project mail"))

    @admin.display(description=_("Result"))
    def outcome(self, letter: Letter) -> str:
        return badge(letter.get_result_display(), TONES.get(Letter.Result(letter.result), "bad"))

    @admin.display(description=_("Error"))
    def problem(self, letter: Letter) -> str:
        return cells.blanked(letter.error)
