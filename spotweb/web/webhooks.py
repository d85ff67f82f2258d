"""A project's webhooks, for its owners."""

import json
from typing import Any

from django import forms
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.urls import path
from django.utils.translation import gettext_lazy as _
from django.utils.translation import ngettext
from django.views.decorators.http import require_POST

from spotweb.accounts.access import Right
from spotweb.ui import paging
from spotweb.web.pages import ProjectRequest, done, posted, project_page, refusals_into, show_form
from spotweb.webhooks import addresses, filters, messages, verbs
from spotweb.webhooks.models import Delivery, Webhook

owners_page = project_page(Right.MANAGE, post=Right.MANAGE)

#: The API can also pick single types. Those that a webhook has are offered too, so that saving keeps them.
OFFERED = {
    "spot.notice": _("Notices alone"),
    "spot.*": _("Every step of a preemption, and promotions"),
    "server.*": _("Servers starting, stopping and changing"),
    "group.*": _("Groups"),
    "project.*": _("The project"),
    "member.*": _("Members"),
    "webhook.*": _("Webhooks"),
}


class WebhookForm(forms.Form):
    url = forms.CharField(
        label=_("URL"),
        max_length=addresses.MAX_URL,
        widget=forms.URLInput({"placeholder": "https://example.com/spotweb"}),
        help_text=_("It must answer a POST with a 2xx status within 10 seconds."),
    )
    events = forms.MultipleChoiceField(
        label=_("Events"),
        required=False,
        widget=forms.CheckboxSelectMultiple,
        help_text=_("With none ticked, every event is sent."),
    )

    def __init__(self, data: Any, **initial: Any) -> None:
        super().__init__(data, initial=initial)
        events: Any = self.fields["events"]
        events.choices = [
            (name, f"{OFFERED[name]} ({name})" if name in OFFERED else name)
            for name in dict.fromkeys([*OFFERED, *filters.FAMILIES, *initial["events"]])
        ]


class EditForm(WebhookForm):
    enabled = forms.BooleanField(
        label=_("Enabled"), required=False, help_text=_("Events that happen while it is disabled are never sent.")
    )


@owners_page
def webhooks(request: ProjectRequest) -> HttpResponse:
    return render(request, "webhooks/list.html", {"webhooks": request.access.scope(verbs.existing()).order_by("id")})


@owners_page
def create(request: ProjectRequest) -> HttpResponse:
    form = WebhookForm(posted(request), events=["spot.*"])
    if form.is_valid():
        with refusals_into(form):
            return _show_secret(request, *verbs.create(request.project.pk, request.access.actor(), **form.cleaned_data))
    return show_form(request, "webhooks/form.html", form)


@owners_page
def detail(request: ProjectRequest, name: str) -> HttpResponse:
    webhook, only_failing = verbs.find(request.access.scope(Webhook.objects.all()), name), "failing" in request.GET
    if webhook.state == Webhook.State.DELETED:  # an open page refreshes on that very event
        return redirect("webhooks", request.project.name)
    rows = webhook.deliveries.prefetch_related("event").order_by("-id")
    context = {
        "webhook": webhook,
        "obstacle": verbs.obstacle(webhook),
        "only_failing": only_failing,
        "page": paging.page(request, rows.filter(result__in=Delivery.FAILING) if only_failing else rows),
    }
    return render(request, "webhooks/detail.html", context)


@owners_page
def edit(request: ProjectRequest, name: str) -> HttpResponse:
    webhook = _find(request, name)
    form = EditForm(posted(request), url=webhook.url, events=webhook.events, enabled=webhook.enabled)
    if form.is_valid():
        with refusals_into(form):
            verbs.edit(webhook.pk, request.access.actor(), **form.cleaned_data)
            return done(request, str(_("The webhook is saved.")), "webhook", webhook.pk)
    return show_form(request, "webhooks/form.html", form, webhook=webhook)


@owners_page
def rotate_secret(request: ProjectRequest, name: str) -> HttpResponse:
    webhook = _find(request, name)
    if request.method == "POST":
        return _show_secret(request, webhook, verbs.rotate_secret(webhook.pk, request.access.actor()))
    return render(request, "webhooks/rotate.html")


@owners_page
def delete(request: ProjectRequest, name: str) -> HttpResponse:
    webhook = _find(request, name)
    if request.method == "POST":
        verbs.delete(webhook.pk, request.access.actor())
        return done(request, str(_("The webhook is deleted.")), "webhooks", leave=True)
    return render(request, "webhooks/delete.html", {"webhook": webhook})


@owners_page
@require_POST
def send_test(request: ProjectRequest, name: str) -> HttpResponse:
    test = verbs.send_test(_find(request, name).pk)
    return done(request, str(_("A test is on its way.")), "webhook-delivery", name, test.message_id)


@owners_page
def redeliver_failed(request: ProjectRequest, name: str) -> HttpResponse:
    webhook = _find(request, name)
    if request.method == "POST":
        count = verbs.redeliver_failed(webhook.pk, request.access.actor())
        message = ngettext("%(count)d event is being sent again.", "%(count)d events are being sent again.", count)
        return done(request, message % {"count": count}, "webhook", name)
    return render(request, "webhooks/redeliver.html", {"count": verbs.undelivered(webhook).count()})


@owners_page
def delivery(request: ProjectRequest, name: str, message: str) -> HttpResponse:
    """A POST sends it again."""
    found = verbs.find_delivery(_find(request, name), message)
    if request.method == "POST":
        verbs.redeliver(found, request.access.actor())
        return done(request, str(_("It is being sent again.")), "webhook-delivery", name, message)
    context = {
        "webhook": found.webhook,
        "obstacle": verbs.obstacle(found.webhook),
        "delivery": found,
        "payload": json.dumps(messages.payload(found, request.project.name), indent=2, ensure_ascii=False),
    }
    return render(request, "webhooks/delivery.html", context)


def _find(request: ProjectRequest, name: str) -> Webhook:
    return verbs.find(request.access.scope(verbs.existing()), name)


def _show_secret(request: ProjectRequest, webhook: Webhook, secret: str) -> HttpResponse:
    return render(request, "webhooks/secret.html", {"webhook": webhook, "secret": secret})


ALL = "p/<slug:project>/webhooks"
ONE = f"{ALL}/<slug:name>"
urlpatterns = [
    path(ALL, webhooks, name="webhooks"),
    path(f"{ALL}/new", create, name="webhook-create"),
    path(ONE, detail, name="webhook"),
    path(f"{ONE}/edit", edit, name="webhook-edit"),
    path(f"{ONE}/rotate-secret", rotate_secret, name="webhook-rotate"),
    path(f"{ONE}/delete", delete, name="webhook-delete"),
    path(f"{ONE}/test", send_test, name="webhook-test"),
    path(f"{ONE}/redeliver-failed", redeliver_failed, name="webhook-redeliver"),
    path(f"{ONE}/deliveries/<slug:message>", delivery, name="webhook-delivery"),
]
