"""Stored decisions, and the room that some of them hold."""

from typing import Any

from django import forms
from django.contrib import admin
from django.db.models import Count, Func, IntegerField, Max, QuerySet
from django.http import HttpRequest
from django.utils.translation import gettext_lazy as _

from spotweb.accounts.access import Actor, Right
from spotweb.accounts.models import Project
from spotweb.core import timebase
from spotweb.fleet.models import Plan, Pool
from spotweb.reclaim import operations
from spotweb.reclaim.models import Hold, Reclaim
from spotweb.reclaim.operations import Intent
from spotweb.support import asking
from spotweb.support.base import ReadOnlyAdmin
from spotweb.support.site import site
from spotweb.support.verbs import ReasonForm, verb


class ArrayLength(Func):
    function, output_field = "json_array_length", IntegerField()

    def as_postgresql(self, compiler: Any, connection: Any, **extra: Any) -> Any:
        return self.as_sql(compiler, connection, function="jsonb_array_length", **extra)


def held_room() -> QuerySet[Any]:
    """What each decision still holds."""
    holds = Hold.objects.filter(expires_at__gt=timebase.now()).values("reclaim", "plan__name", "project__name")
    return holds.annotate(count=Count("id"), until=Max("expires_at")).order_by("until")


class Room(forms.Form):
    pool = forms.ModelChoiceField(
        Pool.objects.filter(retired=False), label=_("Pool"), to_field_name="name", empty_label=None
    )
    plan = forms.ModelChoiceField(
        Plan.objects.filter(retired=False).order_by("name"), label=_("Plan"), to_field_name="name", empty_label=None
    )
    count = forms.IntegerField(label=_("Servers"), min_value=1, max_value=operations.MAX_ROOM_COUNT, initial=1)
    project = forms.ModelChoiceField(
        Project.objects.all(),
        label=_("For the project"),
        to_field_name="name",
        widget=forms.TextInput,
        required=False,
        help_text=_("Its name. Left empty, any project may use the room."),
        error_messages={"invalid_choice": _("There is no project of that name.")},
    )
    minutes = forms.IntegerField(
        label=_("Minutes to hold it"),
        min_value=1,
        max_value=operations.MAX_HOLD_SECONDS // 60,
        initial=operations.HOLD_SECONDS // 60,
    )


@asking.reclaiming(
    _("Make room"),
    _("Spot servers are reclaimed as needed. The room is held for standard servers until it is used or expires."),
    terms=Room,
)
def make_room(_row: None, intent: Intent, minutes: int, **terms: Any) -> Reclaim:
    return operations.make_room(intent=intent, hold_seconds=minutes * 60, **terms)


@verb(
    _("Release the room"),
    Right.OPERATE,
    _("The room that is still held becomes free for any server. Notices that were given stand."),
    obstacle=lambda reclaim: None if reclaim.held else _("It holds no room."),
    anonymous=True,
)
def release(reclaim: Reclaim, actor: Actor, form: ReasonForm) -> str:
    operations.release_room(reclaim, actor)
    return str(_("The room is no longer held."))


@admin.register(Reclaim, site=site)
class ReclaimAdmin(ReadOnlyAdmin):
    title, section, symbol, position = _("Reclaims"), "capacity", "bolt", 1
    list_display = ("at", "trigger", "victim_count", "holding", "actor", "reason")
    list_filter = ("trigger",)
    lookups = ("host",)
    fields = ("trigger", "at", "actor", "reason", "ready_at", "server", "host", "pool", "plan", "count", "project")
    verbs, list_verbs = (release,), (make_room,)
    change_form_template = "support/reclaim.html"

    def get_queryset(self, request: HttpRequest) -> QuerySet[Reclaim]:
        """One decision can name 20,000 servers, which a list must not load."""
        light = Reclaim.objects.defer("victims", "already_under_notice", "skipped", "alternatives")
        return light.annotate(victim_count=ArrayLength("victims"))

    def prepare(self, rows: list[Any]) -> None:
        held = {room["reclaim"]: room for room in held_room().filter(reclaim__in=rows)}
        for reclaim in rows:
            reclaim.held = held.get(reclaim.id)

    def name_of(self, row: Reclaim) -> str:
        return row.id

    def page_context(self, request: HttpRequest, row: Reclaim) -> dict[str, Any]:
        return asking.described(row)

    @admin.display(description=_("Victims"))
    def victim_count(self, reclaim: Any) -> int:
        return reclaim.victim_count

    @admin.display(description=_("Still held"))
    def holding(self, reclaim: Any) -> str | None:
        return reclaim.held and f"{reclaim.held['count']} \N{MULTIPLICATION SIGN} {reclaim.held['plan__name']}"
