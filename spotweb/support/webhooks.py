"""Webhooks, for staff. They see hosts and statuses, never a URL, a secret or a reply's body."""

from typing import Any

from django.contrib import admin
from django.db.models import QuerySet, prefetch_related_objects
from django.http import HttpRequest
from django.template.loader import render_to_string
from django.utils.translation import gettext_lazy as _
from django.utils.translation import ngettext

from spotweb.accounts.access import Actor, Right
from spotweb.accounts.models import Project
from spotweb.notify import proof
from spotweb.support.base import ReadOnlyAdmin
from spotweb.support.site import site
from spotweb.support.verbs import ReasonForm, verb
from spotweb.webhooks import verbs
from spotweb.webhooks.models import Delivery, Webhook


@verb(
    _("Redeliver failed events"),
    Right.SUPPORT,
    _("Every event that has not got through is sent again, with the same id."),
    obstacle=verbs.obstacle,
)
def redeliver_failed(webhook: Webhook, actor: Actor, form: ReasonForm) -> str:
    count = verbs.redeliver_failed(webhook.pk, actor)
    message = ngettext("%(count)d event is being sent again.", "%(count)d events are being sent again.", count)
    return message % {"count": count}


@verb(
    _("Send again"),
    Right.SUPPORT,
    _("The receiver gets this message again now, with the same id."),
    obstacle=lambda delivery: verbs.obstacle(delivery.webhook),
)
def redeliver(delivery: Delivery, actor: Actor, form: ReasonForm) -> str:
    verbs.redeliver(delivery, actor)
    return str(_("It is being sent again."))


@admin.register(Webhook, site=site)
class WebhookAdmin(ReadOnlyAdmin):
    title, section, symbol = _("Webhooks"), "customers", "webhook"
    list_display = ("host", "project", "health", "wanted", "failing_since", "created_at")
    fields = ("id", *list_display)
    list_filter = ("state",)
    list_select_related = ("project",)
    search_fields = ("host", "=id", "project__name")
    lookups = ("project",)
    verbs = (redeliver_failed,)
    change_form_template = "webhooks/admin_webhook.html"

    @admin.display(description=_("state"))
    def health(self, webhook: Webhook) -> str:
        return render_to_string("webhooks/health.html", {"webhook": webhook})

    @admin.display(description=_("events"))
    def wanted(self, webhook: Webhook) -> str:
        return ", ".join(webhook.events) or str(_("All events"))


class Failing(admin.SimpleListFilter):
    title, parameter_name = _("trouble"), "failing"

    def lookups(self, request: HttpRequest, model_admin: Any) -> list[tuple[str, Any]]:
        return [("yes", _("Failing in the last two days"))]

    def queryset(self, request: HttpRequest, queryset: QuerySet[Delivery]) -> QuerySet[Delivery]:
        return queryset & proof.failing_deliveries() if self.value() else queryset


class OfProject(admin.SimpleListFilter):
    """For links from a project's page. A delivery has its project through its webhook."""

    title, parameter_name = _("project"), "project"

    def lookups(self, request: HttpRequest, model_admin: Any) -> list[tuple[str, str]]:
        return [(str(project.pk), project.name) for project in Project.objects.filter(id=self.value() or 0)]

    def queryset(self, request: HttpRequest, queryset: QuerySet[Delivery]) -> QuerySet[Delivery]:
        # With a join, SQLite would sort all of the project's deliveries to show the newest.
        webhooks = Webhook.objects.filter(project__id=self.value() or 0).values_list("id", flat=True)
        return queryset.filter(webhook__in=list(webhooks))

    def has_output(self) -> bool:
        return bool(self.value())


@admin.register(Delivery, site=site)
class DeliveryAdmin(ReadOnlyAdmin):
    title, symbol = _("Deliveries"), "bolt"
    list_display = ("kind", "server", "webhook", "project", "outcome", "last_answer", "created_at")
    fields = (*list_display, "delivered_at", "next_attempt")
    list_filter = (Failing, "result", OfProject)
    list_select_related = ()
    lookups = ("webhook", "project")
    verbs = (redeliver,)
    change_form_template = "webhooks/admin_delivery.html"

    def prepare(self, rows: list[Delivery]) -> None:
        prefetch_related_objects(rows, "event", "webhook__project")

    def name_of(self, row: Delivery) -> str:
        return row.message_id

    @admin.display(description=_("event"))
    def kind(self, delivery: Delivery) -> str:
        return delivery.type

    @admin.display(description=_("server"))
    def server(self, delivery: Delivery) -> str | None:
        return delivery.event.server_name or None if delivery.event else None

    @admin.display(description=_("project"))
    def project(self, delivery: Delivery) -> Project:
        return delivery.webhook.project

    @admin.display(description=_("result"))
    def outcome(self, delivery: Delivery) -> str:
        return render_to_string("webhooks/result.html", {"delivery": delivery})

    @admin.display(description=_("answer"))
    def last_answer(self, delivery: Delivery) -> str | None:
        return delivery.answer or None

    @admin.display(description=_("next attempt"))
    def next_attempt(self, delivery: Delivery) -> Any:
        return delivery.next_attempt_at
