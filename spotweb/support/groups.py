"""Groups, and servers that wait to come back. Staff read them; only a project's members change them."""

from typing import Any

from django.contrib import admin
from django.db.models import QuerySet
from django.http import HttpRequest
from django.template.loader import render_to_string
from django.urls import reverse
from django.utils.translation import gettext_lazy as _

from spotweb.groups import comeback, members, standing
from spotweb.groups.models import Group, Returning
from spotweb.support.base import ReadOnlyAdmin
from spotweb.support.site import site
from spotweb.ui.templatetags.ui import local_time

MEMBERS_SHOWN = 20


@admin.register(Group, site=site)
class GroupAdmin(ReadOnlyAdmin):
    title, section = _("Groups"), "customers"
    list_display = ("name", "project", "status", "size", "running", "under_notice", "plan", "shortage", "next_try")
    fields = (
        *("project", "status", "size", "running", "under_notice", "plan", "image", "pool_names"),
        *("spot", "preemption", "fallback_seconds", "notes"),
    )
    list_filter = ("shortage",)
    lookups = ("project",)
    search_fields = ("name", "project__name")
    change_form_template = "groups/admin_group.html"

    def get_queryset(self, request: HttpRequest) -> QuerySet[Group]:
        return standing.listed()

    def prepare(self, rows: list[Any]) -> None:
        for group, state in zip(rows, standing.of_each(rows), strict=True):
            group.standing = state

    def page_context(self, request: HttpRequest, row: Any) -> dict[str, Any]:
        servers = members.listed(row)[:MEMBERS_SHOWN]
        return {"standing": row.standing, "members": servers, "history": standing.history(row)}

    @admin.display(description=_("Status"))
    def status(self, group: Any) -> str:
        return render_to_string("groups/health.html", {"standing": group.standing})

    @admin.display(description=_("Running"))
    def running(self, group: Any) -> int:
        return int(group.standing.census.running)

    @admin.display(description=_("Under notice"))
    def under_notice(self, group: Any) -> int:
        return int(group.standing.census.under_notice)

    @admin.display(description=_("Next try"))
    def next_try(self, group: Any) -> str:
        return local_time(group.standing.next_try_at)

    @admin.display(description=_("Pools"))
    def pool_names(self, group: Group) -> str:
        return ", ".join(group.pools)


@admin.register(Returning, site=site)
class ReturningAdmin(ReadOnlyAdmin):
    title, section, symbol = _("Coming back"), "capacity", "refresh"
    list_display = ("name", "project", "host", "plan", "since", "next_try", "falls_back")
    lookups = ("project", "host")
    search_fields = ("name", "=id", "host__name")

    def get_ordering(self, request: HttpRequest) -> Any:
        return "host", *comeback.ORDER

    def get_queryset(self, request: HttpRequest) -> QuerySet[Returning]:
        return Returning.objects.filter(restart_at__isnull=False).select_related("run", "project", "host", "plan")

    def url(self, row: Any = None) -> str:
        return reverse("admin:servers_server_change", args=[row.pk]) if row else self.list_url

    @admin.display(description=_("Waiting since"))
    def since(self, server: Returning) -> str:
        return local_time(comeback.waiting_since(server))

    @admin.display(description=_("Next try"))
    def next_try(self, server: Returning) -> str:
        return local_time(server.restart_at)

    @admin.display(description=_("Falls back"))
    def falls_back(self, server: Returning) -> str:
        return local_time(comeback.fallback_at(server))
