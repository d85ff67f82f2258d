"""Proof of notice: who was told of a preemption, and when."""

from collections.abc import Iterable
from datetime import datetime, timedelta
from typing import NamedTuple

from django.db.models import Count, Min, Prefetch, QuerySet, prefetch_related_objects
from django_stubs_ext import StrOrPromise

from spotweb.core import timebase
from spotweb.notify.models import Letter
from spotweb.servers.models import Run
from spotweb.webhooks.models import Delivery, Webhook

#: How long a message that failed for good still counts as trouble.
RECENT = timedelta(days=2)


class Receipt(NamedTuple):
    """One email or one webhook."""

    #: An email address, or a webhook's host. Never its URL, which can hold a secret.
    to: str
    result: str
    label: StrOrPromise
    #: When it was accepted, and how long after the notice that was.
    at: datetime | None
    seconds: float | None
    #: A receiver's latest answer. For mail, the error, which only staff get.
    detail: str
    webhook_id: str = ""

    @property
    def failing(self) -> bool:
        return self.result in Delivery.FAILING


class Proof(NamedTuple):
    emails: list[Receipt]
    webhooks: list[Receipt]
    guest_saw_at: datetime | None
    guest_seconds: float | None
    #: The notice is still being gathered into its wave's email.
    mail_due: bool


def of(runs: Iterable[Run], *, for_staff: bool = False) -> dict[int, Proof]:
    """By run id, for those that had a notice. Two queries, however many runs there are."""
    noticed = [run for run in runs if run.notified_at]
    prefetch_related_objects(noticed, *_related())
    return {run.pk: _proof(run, for_staff) for run in noticed}


def prefetched[Runs: QuerySet[Run]](runs: Runs) -> Runs:
    """Runs for which `of` needs no further query."""
    return runs.prefetch_related(*_related())


def failing_letters() -> QuerySet[Letter]:
    results = [Letter.Result.RETRYING, Letter.Result.FAILED]
    return Letter.objects.filter(result__in=results, created_at__gt=timebase.now() - RECENT).order_by("-id")


def failing_deliveries() -> QuerySet[Delivery]:
    """Of events. A failed test, or a webhook that its owner switched off, is the owner's own business."""
    recent = Delivery.objects.filter(result__in=Delivery.FAILING, queued_at__gt=timebase.now() - RECENT)
    failing = recent.filter(event__isnull=False, webhook__state__in=[Webhook.State.ENABLED, Webhook.State.GONE])
    return failing.select_related("webhook__project", "event").order_by("-id")


def failing_webhooks() -> QuerySet:
    """`failing_deliveries`, summed up for each webhook."""
    by_webhook = failing_deliveries().values("webhook", "webhook__host", "webhook__project__name")
    return by_webhook.annotate(count=Count("id"), since=Min("queued_at")).order_by("-count", "webhook")


def _related() -> list[Prefetch]:
    return [
        Prefetch("letters", Letter.objects.order_by("id")),
        Prefetch("deliveries", Delivery.objects.select_related("webhook").order_by("id")),
    ]


def _proof(run: Run, for_staff: bool) -> Proof:
    def after_notice(moment: datetime | None) -> float | None:
        return (moment - run.notified_at).total_seconds() if moment and run.notified_at else None

    def receipt(row: Letter | Delivery, to: str, at: datetime | None, detail: str, webhook_id: str = "") -> Receipt:
        return Receipt(to, row.result, row.get_result_display(), at, after_notice(at), detail, webhook_id)

    emails = [
        receipt(letter, letter.recipient, letter.accepted_at, letter.error if for_staff else "")
        for letter in run.letters.all()
    ]
    webhooks = [
        receipt(delivery, delivery.webhook.host, delivery.delivered_at, delivery.answer, delivery.webhook_id)
        for delivery in run.deliveries.all()
    ]
    return Proof(emails, webhooks, run.seen_at, after_notice(run.seen_at), run.mail_due)
