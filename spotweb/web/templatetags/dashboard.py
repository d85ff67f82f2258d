"""What the dashboard's frame shows around every page."""

from typing import Any

from django import template
from django.http import HttpRequest
from django.urls import reverse
from django.utils.translation import gettext_lazy as _
from django_stubs_ext import StrOrPromise

from spotweb.accounts.access import Access, Right
from spotweb.accounts.models import Project
from spotweb.servers.models import Run
from spotweb.servers.states import Action
from spotweb.web import census
from spotweb.web.pages import ProjectRequest

register = template.Library()

SECTIONS = [
    [
        ("overview", _("Overview"), "layout-dashboard"),
        ("servers", _("Servers"), "server"),
        ("groups", _("Groups"), "stack-2"),
        ("preemptions", _("Preemptions"), "history"),
        ("usage", _("Usage"), "receipt"),
        ("activity", _("Activity"), "clock"),
    ],
    [("members", _("Members"), "users"), ("tokens", _("Tokens"), "key"), ("webhooks", _("Webhooks"), "webhook")],
]


@register.simple_tag
def sections(request: ProjectRequest) -> list[list[dict[str, Any]]]:
    def link(name: str, label: StrOrPromise, symbol: str) -> dict[str, Any]:
        url = reverse(name, args=[request.project.name])
        current = request.path == url or (name != "overview" and request.path.startswith(url))
        return {"url": url, "label": label, "symbol": symbol, "current": current}

    return [[link(*entry) for entry in section] for section in SECTIONS]


@register.simple_tag
def own_projects(request: HttpRequest) -> list[str]:
    return list(
        Project.objects.filter(memberships__user=request.user.pk).order_by("name").values_list("name", flat=True)
    )


@register.simple_tag
def next_deadline(project: Project) -> Run | None:
    return census.under_notice(project).prefetch_related("server").first()


@register.filter
def why_not(access: Access, right: str) -> str | None:
    """`request.access|why_not:"MANAGE"` is None if the viewer has that right."""
    return access.why_not(Right[right])


@register.filter
def button_style(action: str) -> str:
    return "sw-danger" if action == Action.DELETE else ""


@register.inclusion_tag("web/sort_header.html", takes_context=True)
def sort_header(context: template.Context, key: str, label: str, sort: str) -> dict[str, Any]:
    order = {key: "ascending", f"-{key}": "descending"}.get(sort)
    return {"label": label, "order": order, "next": f"-{key}" if sort == key else key, "query": context["request"].GET}
