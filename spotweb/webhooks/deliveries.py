"""From the event log to receivers.

- The clock copies new events into deliveries. A webhook's cursor moves in the same transaction, so each
  event is queued for it exactly once, and giving a notice costs the same however many webhooks there are.
- Each webhook is one channel of the outbox, so one that hangs holds one thread and delays only itself.
- An answer is recorded after it came. A worker that dies in between sends the message again, with the same id.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable
from datetime import datetime, timedelta

from django.db.models import Case, F, Min, OuterRef, Q, QuerySet, Subquery, When

from spotweb.accounts.access import PLATFORM
from spotweb.core import sql, timebase
from spotweb.core.database import exclusive, release_connection
from spotweb.events import log, outbox
from spotweb.events.models import Event
from spotweb.events.types import Type
from spotweb.servers.models import Run
from spotweb.webhooks import courier, filters, messages, retries
from spotweb.webhooks.courier import Answer
from spotweb.webhooks.models import Attempt, Delivery, Webhook

Result = Delivery.Result

SEND = "webhook.send"
EVENTS_PER_TURN = 10_000
#: How far the cursors of webhooks with nothing to send may trail, which spares a write at every event.
SLACK = 500
MESSAGES_PER_ROUND = 200
KEPT = timedelta(days=30)
PRUNED_PER_TURN = 1000


# What the clock does


def fan_out() -> datetime | None:
    floor = _enabled().aggregate(floor=Min("cursor"))["floor"]
    if floor is None:
        return None
    fresh = list(Event.objects.filter(id__gt=floor).order_by("id").values_list("project", "id")[:EVENTS_PER_TURN])
    newest = dict(fresh)
    concerned = _enabled().filter(project__among=newest.keys() - {None}).values_list("id", "project", "cursor")
    behind = [webhook for webhook, project, cursor in concerned if cursor < newest[project]]
    if behind or len(fresh) >= SLACK:
        last = fresh[-1][1]
        with exclusive():
            moving = _enabled().filter(cursor__lt=last)
            _queue(moving.filter(id__among=behind), floor, last)
            (moving if len(fresh) >= SLACK else moving.filter(id__among=behind)).update(cursor=last)
    return timebase.now() if len(fresh) == EVENTS_PER_TURN else None


def prune() -> datetime | None:
    """A notice's delivery stays as proof, but without its attempts."""
    now = timebase.now()
    attempts = Attempt.objects.filter(at__lt=now - KEPT)
    settled = Delivery.objects.filter(run=None, queued_at__lt=now - KEPT, next_at=None)
    with exclusive():
        for rows in (attempts, settled):
            ids = list(rows.values_list("id", flat=True).order_by()[:PRUNED_PER_TURN])
            rows.filter(id__among=ids).delete()
            if len(ids) == PRUNED_PER_TURN:
                return now + timedelta(seconds=1)
    return None


def _queue(webhooks: QuerySet[Webhook], floor: int, last: int) -> None:
    now, by_filter = timebase.now(), defaultdict(list)
    for webhook, events in webhooks.values_list("id", "events"):
        by_filter[tuple(events)].append(webhook)
    notice = Q(type=Type.NOTICE)
    run = Run.objects.filter(server=OuterRef("server_id"), number=OuterRef("run")).values("id")
    for events, ids in by_filter.items():
        wanted = Event.objects.filter(
            Q(id__range=(floor, last), type__in=filters.types(events)),
            project__webhooks__id__among=ids,
            id__gt=F("project__webhooks__cursor"),
        )
        receivers = wanted.values_list("project__webhooks__id", flat=True)
        columns = {
            "webhook": F("project__webhooks__id"),
            "event": F("id"),
            "run": Case(When(notice, then=Subquery(run))),
            "urgent": Case(When(notice, then=True), default=False),
        }
        if sql.insert_from(Delivery, wanted, created_at=now, queued_at=now, next_at=now, **columns):
            wake(set(receivers.distinct()), urgent=set(receivers.filter(notice).distinct()))


def wake(webhook_ids: Iterable[str], *, urgent: Collection[str]) -> None:
    """Have a worker look at these webhooks. What is urgent is tried even if its receiver was resting."""
    Webhook.objects.filter(id__among=urgent).exclude(paused_until=None).update(paused_until=None)
    outbox.enqueue(outbox.Order(SEND, webhook, f"webhook:{webhook}", outbox.NOTIFICATIONS) for webhook in webhook_ids)


# What a worker does


def send(webhook_id: str) -> float | None:
    """One round, if one is due. Returns the seconds until the next."""
    webhook = _enabled().select_related("project").filter(id=webhook_id).first()
    if webhook is None:
        return None
    now = timebase.now()
    if webhook.paused_until and webhook.paused_until > now:
        return (webhook.paused_until - now).total_seconds()
    due = _due(webhook, now)
    if not due:
        upcoming = owed(webhook).aggregate(first=Min("next_at"))["first"]
        return (upcoming - now).total_seconds() if upcoming else None
    release_connection()
    answers = courier.carry(webhook.url, messages.signed(webhook, due, now))
    _record(webhook, due[: len(answers)], answers, now)
    return 0


def owed(webhook: Webhook) -> QuerySet[Delivery]:
    return Delivery.objects.filter(webhook=webhook, next_at__isnull=False)


def switch_off(webhook: Webhook, state: Webhook.State) -> None:
    """What it was still owed has failed, and can be redelivered later. Call under `exclusive`."""
    Webhook.objects.filter(id=webhook.pk).update(state=state, paused_until=None, failing_since=None)
    _give_up(owed(webhook))


def _due(webhook: Webhook, now: datetime) -> list[Delivery]:
    due = owed(webhook).filter(next_at__lte=now).order_by("-urgent", "next_at", "id")
    return list(due.prefetch_related("event")[:MESSAGES_PER_ROUND])


@exclusive()
def _record(sent_to: Webhook, sent: list[Delivery], answers: list[Answer], began: datetime) -> None:
    now, webhook = timebase.now(), Webhook.objects.get(id=sent_to.pk)
    for delivery, answer in zip(sent, answers, strict=True):
        delivery.status, delivery.problem = answer.status, answer.problem
        if delivery.succeeded:
            delivery.result, delivery.next_at = Result.DELIVERED, None
            delivery.delivered_at = delivery.delivered_at or began + timedelta(seconds=answer.answered)
        else:
            delivery.next_at = retries.next_attempt(delivery, now) if webhook.enabled else None
            delivery.result = Result.RETRYING if delivery.next_at else Result.FAILED
    changed = ["status", "problem", "result", "next_at", "delivered_at"]
    Delivery.objects.bulk_create(sent, update_conflicts=True, unique_fields=["id"], update_fields=changed)
    Attempt.objects.bulk_create(_attempt(*pair, began) for pair in zip(sent, answers, strict=True))

    if not webhook.enabled or webhook.sealed_url != sent_to.sealed_url:
        return  # its owner changed it meanwhile, so these answers say nothing about it
    if any(answer.status == courier.GONE for answer in answers):
        switch_off(webhook, Webhook.State.GONE)
        log.record(Type.WEBHOOK_DISABLED, webhook.project_id, PLATFORM, host=webhook.host, webhook=webhook.pk)
        return
    webhook.failing_since = None if any(delivery.succeeded for delivery in sent) else webhook.failing_since or now
    webhook.paused_until = None
    if not all(delivery.succeeded for delivery in sent):
        _fall_behind(webhook, answers, now)
    webhook.save(update_fields=["failing_since", "paused_until"])


def _fall_behind(webhook: Webhook, answers: list[Answer], now: datetime) -> None:
    _give_up(owed(webhook).filter(queued_at__lte=now - retries.PATIENCE))
    urgent = owed(webhook).filter(urgent=True)
    urgent.filter(queued_at__lt=now - retries.HURRY).exclude(run__force_at__gt=now).update(urgent=False)
    if any(answer.stops_round for answer in answers):
        owed(webhook).filter(result=Result.WAITING).update(result=Result.HELD)
        asked_for = max(answer.retry_after for answer in answers)
        webhook.paused_until = now + retries.rest(now - (webhook.failing_since or now), asked_for, urgent.exists())


def _attempt(delivery: Delivery, answer: Answer, began: datetime) -> Attempt:
    return Attempt(
        delivery=delivery,
        at=began + timedelta(seconds=answer.asked),
        milliseconds=round((answer.answered - answer.asked) * 1000),
        status=answer.status,
        problem=answer.problem,
        reply=answer.reply.decode(errors="replace").replace("\0", "\N{REPLACEMENT CHARACTER}"),
    )


def _give_up(deliveries: QuerySet[Delivery]) -> None:
    deliveries.update(result=Result.FAILED, next_at=None)


def _enabled() -> QuerySet[Webhook]:
    return Webhook.objects.filter(state=Webhook.State.ENABLED)
