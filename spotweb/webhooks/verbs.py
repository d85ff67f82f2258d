"""What people do with webhooks. Each verb reads its webhook afresh, under the writer's lock."""

from collections.abc import Collection
from datetime import timedelta

from django.db.models import Q, QuerySet
from django.utils.translation import gettext as _

from spotweb.accounts.access import Actor
from spotweb.core import ids, sealing, timebase
from spotweb.core.database import exclusive
from spotweb.core.refusals import NotFound, Refusal
from spotweb.events import log
from spotweb.events.types import Type
from spotweb.webhooks import addresses, deliveries, filters, messages
from spotweb.webhooks.models import Delivery, Webhook

State = Webhook.State

MOST_PER_PROJECT = 10
#: How long a replaced secret still signs, beside the new one.
OVERLAP = timedelta(days=1)


def existing() -> QuerySet[Webhook]:
    return Webhook.objects.exclude(state=State.DELETED)


def find(webhooks: QuerySet[Webhook], webhook_id: str) -> Webhook:
    found = webhooks.filter(id=webhook_id).first() if webhook_id.isidentifier() else None
    if found is None:
        raise NotFound("not_found", _("There is no such webhook."))
    return found


def find_delivery(webhook: Webhook, message_id: str) -> Delivery:
    number = message_id.rpartition("_")[2]
    rows = webhook.deliveries.select_related("event")
    found = rows.filter(id=int(number)).first() if number.isdecimal() and len(number) <= 18 else None
    if found is None or found.message_id != message_id:
        raise NotFound("not_found", _("There is no such delivery."))
    return found


@exclusive()
def create(project_id: int, actor: Actor, url: str, events: Collection[str] = ()) -> tuple[Webhook, str]:
    """Also returns its secret, which is never shown again. It gets the events from now on."""
    host, events = addresses.host_of(url), filters.checked(events)
    if existing().filter(project=project_id).count() >= MOST_PER_PROJECT:
        message = _("A project can have %(most)d webhooks. Delete one first.") % {"most": MOST_PER_PROJECT}
        raise Refusal("quota_exceeded", message)
    now, secret = timebase.now(), messages.new_secret()
    webhook_id = ids.new_id("wh", now)
    log.record(Type.WEBHOOK_CREATED, project_id, actor, host=host, webhook=webhook_id)
    webhook = Webhook.objects.create(
        id=webhook_id,
        project_id=project_id,
        sealed_url=sealing.seal(url),
        host=host,
        events=events,
        sealed_secret=sealing.seal(secret),
        cursor=log.newest(),
        created_at=now,
    )
    return webhook, secret


@exclusive()
def edit(
    webhook_id: str, actor: Actor, url: str | None = None, events: list[str] | None = None, enabled: bool | None = None
) -> Webhook:
    """Events that happen while it is disabled are never sent to it."""
    webhook = find(existing(), webhook_id)
    changes: dict[str, object] = {}
    if url is not None and url != webhook.url:
        webhook.host, webhook.sealed_url = addresses.host_of(url), sealing.seal(url)
        webhook.paused_until = webhook.failing_since = None
        changes["host"] = webhook.host
        deliveries.owed(webhook).update(next_at=timebase.now())
        deliveries.wake([webhook_id], urgent=[])
    if events is not None and filters.checked(events) != webhook.events:
        webhook.events = filters.checked(events)
        changes["events"] = " ".join(webhook.events) or "*"
    if enabled is not None and enabled != webhook.enabled:
        changes["enabled"] = enabled
    if changes:
        _log(Type.WEBHOOK_UPDATED, webhook, actor, changes=changes)
    if changes.get("enabled"):
        webhook.state, webhook.cursor = State.ENABLED, log.newest()
    webhook.save()
    if changes.get("enabled") is False:
        deliveries.switch_off(webhook, State.DISABLED)
    return find(existing(), webhook_id)


@exclusive()
def rotate_secret(webhook_id: str, actor: Actor) -> str:
    webhook, secret = find(existing(), webhook_id), messages.new_secret()
    webhook.sealed_old_secret, webhook.old_secret_until = webhook.sealed_secret, timebase.now() + OVERLAP
    webhook.sealed_secret = sealing.seal(secret)
    webhook.save()
    _log(Type.WEBHOOK_UPDATED, webhook, actor, changes={"secret": "replaced"})
    return secret


@exclusive()
def delete(webhook_id: str, actor: Actor) -> None:
    webhook = find(existing(), webhook_id)
    deliveries.switch_off(webhook, State.DELETED)
    Webhook.objects.filter(id=webhook_id).update(sealed_url="", sealed_secret="", sealed_old_secret="")
    _log(Type.WEBHOOK_DELETED, webhook, actor)


@exclusive()
def send_test(webhook_id: str) -> Delivery:
    """Asking again while a test is still on its way gives that test."""
    webhook, now = _ready(webhook_id), timebase.now()
    test = deliveries.owed(webhook).filter(event=None).first()
    deliveries.wake([webhook_id], urgent=[webhook_id])
    return test or webhook.deliveries.create(urgent=True, created_at=now, queued_at=now, next_at=now)


@exclusive()
def redeliver(delivery: Delivery, actor: Actor) -> None:
    """Send it again now, with the same id, and give it a new day of retries."""
    _requeue(_ready(delivery.webhook_id), Delivery.objects.filter(id=delivery.pk), actor, urgent=True)


@exclusive()
def redeliver_failed(webhook_id: str, actor: Actor) -> int:
    """Returns how many there are. They go behind any new notice."""
    webhook = _ready(webhook_id)
    return _requeue(webhook, undelivered(webhook), actor, urgent=Q(urgent=True, next_at__isnull=False))


def undelivered(webhook: Webhook) -> QuerySet[Delivery]:
    return webhook.deliveries.filter(result__in=Delivery.FAILING, event__isnull=False)


def obstacle(webhook: Webhook) -> str | None:
    """Why nothing can be sent to it."""
    if webhook.state == State.DELETED:
        return _("This webhook was deleted.")
    return None if webhook.enabled else _("This webhook is disabled. An owner must enable it first.")


def _ready(webhook_id: str) -> Webhook:
    webhook = find(existing(), webhook_id)
    if reason := obstacle(webhook):
        raise Refusal("invalid_state", reason)
    return webhook


def _requeue(webhook: Webhook, rows: QuerySet[Delivery], actor: Actor, *, urgent: bool | Q) -> int:
    now = timebase.now()
    count = rows.update(result=Delivery.Result.WAITING, queued_at=now, next_at=now, urgent=urgent)
    deliveries.wake([webhook.pk], urgent=[webhook.pk])
    if actor.staff:  # what staff do to a project is always on record
        _log(Type.WEBHOOK_UPDATED, webhook, actor, changes={"redelivered": count})
    return count


def _log(type: Type, webhook: Webhook, actor: Actor, **data: object) -> None:
    log.record(type, webhook.project_id, actor, host=webhook.host, webhook=webhook.pk, **data)
