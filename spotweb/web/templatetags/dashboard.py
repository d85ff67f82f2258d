"""What the dashboard's frame shows around every page."""

from typing import Any

from django import template
from django.db.models.functions import Coalesce
from django.http import HttpRequest
from django.urls import NoReverseMatch, reverse
from django.utils.translation import gettext_lazy as _

from spotweb.accounts.access import Access, Right
from spotweb.accounts.models import Project
from spotweb.servers.models import Run
from spotweb.web.pages import ProjectRequest

register = template.Library()

SECTIONS = [
    [
        ("overview", _("Overview"), "layout-dashboard"),
        ("servers", _("Servers"), "server"),
        ("groups", _("Groups"), "stack-2"),
        ("preemptions", _("Preemptions"), "history"),
        ("usage", _("Usage"), "receipt"),
    ],
    [("members", _("Members"), "users"), ("tokens", _("Tokens"), "key"), ("webhooks", _("Webhooks"), "webhook")],
]


@register.simple_tag
def sections(request: ProjectRequest) -> list[list[dict[str, Any]]]:
    def link(name: str, label: str, symbol: str) -> dict[str, Any]:
        try:
            url = reverse(name, args=[request.project.name])
        except NoReverseMatch:
            url = "#"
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
    noticed = Run.objects.live().filter(project=project, notified_at__isnull=False)
    return noticed.order_by(Coalesce("off_by", "terminate_at")).first()


@register.filter
def why_not(access: Access, right: str) -> str | None:
    """`request.access|why_not:"MANAGE"` is None if the viewer has that right."""
    return access.why_not(Right[right])
