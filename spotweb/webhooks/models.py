from datetime import datetime

from django.db import models
from django.db.models import Q
from django.utils.translation import gettext_lazy as _

from spotweb.accounts.models import Project
from spotweb.core import sealing
from spotweb.events.models import Event
from spotweb.servers.models import Run

TEST = "webhook.test"


class Webhook(models.Model):
    """A receiver of a project's events. A deleted one stays, without its secrets, for the proof of past notices."""

    class State(models.TextChoices):
        ENABLED = "enabled", _("Enabled")
        DISABLED = "disabled", _("Disabled")
        GONE = "gone", _("Disabled: it answered 410 Gone")
        DELETED = "deleted", _("Deleted")

    id = models.CharField(primary_key=True, max_length=20)
    project = models.ForeignKey(Project, models.PROTECT, related_name="webhooks")
    state = models.CharField(_("state"), max_length=8, choices=State, default=State.ENABLED)
    #: A URL can hold a password or a token, so all but the project's owners see only the host.
    sealed_url = models.TextField()
    host = models.CharField(_("host"), max_length=253)
    #: Event types, or families such as "spot.*". Empty for all.
    events = models.JSONField(_("events"), default=list)
    sealed_secret = models.TextField()
    sealed_old_secret = models.TextField(blank=True)
    old_secret_until = models.DateTimeField(null=True)

    #: The last event that was considered for it.
    cursor = models.BigIntegerField(default=0)
    #: Nothing is sent until then, because the receiver is down or asked for a rest.
    paused_until = models.DateTimeField(null=True)
    failing_since = models.DateTimeField(_("failing since"), null=True)
    created_at = models.DateTimeField(_("created"))

    def __str__(self) -> str:
        return self.host

    @property
    def enabled(self) -> bool:
        return self.state == self.State.ENABLED

    @property
    def url(self) -> str:
        return sealing.unseal(self.sealed_url)


class Answered(models.Model):
    """What came of a request: an HTTP status, or the problem that kept it from getting one."""

    class Problem(models.TextChoices):
        NOT_PUBLIC = "not_public", _("The host has no public address")
        DNS = "dns", _("The host name does not resolve")
        CONNECTION = "connection", _("The connection was refused or broke")
        TLS = "tls", _("TLS failed: check the certificate")
        TIMEOUT = "timeout", _("No answer in time")
        NOT_HTTP = "not_http", _("It hung up, or its answer was not HTTP")

    status = models.PositiveSmallIntegerField(_("status"), null=True)
    problem = models.CharField(_("problem"), max_length=10, choices=Problem, blank=True)

    class Meta:
        abstract = True

    @property
    def answer(self) -> str:
        return f"HTTP {self.status}" if self.status else self.get_problem_display()

    @property
    def succeeded(self) -> bool:
        return self.status in range(200, 300)


class Delivery(Answered):
    """One event for one webhook, with the answer to its latest attempt."""

    class Result(models.TextChoices):
        WAITING = "waiting", _("Waiting")
        HELD = "held", _("Waiting for the receiver to recover")
        DELIVERED = "delivered", _("Delivered")
        RETRYING = "retrying", _("Failed, retrying")
        FAILED = "failed", _("Failed")

    FAILING = (Result.HELD, Result.RETRYING, Result.FAILED)

    webhook = models.ForeignKey(Webhook, models.CASCADE, db_index=False, related_name="deliveries")
    #: None for a test.
    event = models.ForeignKey(Event, models.DO_NOTHING, null=True, db_index=False, db_constraint=False)
    #: Set for a notice, which is kept as proof.
    run = models.ForeignKey(Run, models.CASCADE, null=True, db_index=False, related_name="deliveries")
    #: Goes first and is retried fast: a notice while it runs, and what an owner has just asked for.
    urgent = models.BooleanField(default=False)

    result = models.CharField(_("result"), max_length=9, choices=Result, default=Result.WAITING)
    created_at = models.DateTimeField(_("created"))
    #: When this round of attempts began. A redelivery begins another.
    queued_at = models.DateTimeField()
    #: None once it is settled.
    next_at = models.DateTimeField(_("next attempt"), null=True)
    #: The first success.
    delivered_at = models.DateTimeField(_("delivered"), null=True)

    class Meta:
        verbose_name_plural = _("deliveries")
        indexes = [
            models.Index(fields=["webhook", "id"], name="delivery_by_webhook"),
            models.Index(
                fields=["webhook", "-urgent", "next_at", "id"], condition=Q(next_at__isnull=False), name="delivery_owed"
            ),
            models.Index(fields=["result", "id"], name="delivery_by_result"),
            models.Index(fields=["webhook", "result", "id"], name="delivery_by_webhook_result"),
            models.Index(fields=["run"], condition=Q(run__isnull=False), name="delivery_by_run"),
            models.Index(fields=["queued_at"], condition=Q(run=None), name="delivery_prunable"),
        ]

    @property
    def message_id(self) -> str:
        """The `webhook-id` header, the same on every attempt."""
        return f"msg_{self.webhook_id.removeprefix('wh_')}_{self.pk}"

    @property
    def next_attempt_at(self) -> datetime | None:
        return self.next_at and max(self.next_at, self.webhook.paused_until or self.next_at)

    @property
    def failing(self) -> bool:
        return self.result in self.FAILING

    @property
    def type(self) -> str:
        return self.event.type if self.event else TEST


class Attempt(Answered):
    delivery = models.ForeignKey(Delivery, models.CASCADE, related_name="attempts")
    at = models.DateTimeField(db_index=True)
    milliseconds = models.PositiveIntegerField()
    #: The start of the reply's body. For owners only: it can echo the URL.
    reply = models.TextField(blank=True)

    class Meta:
        ordering = ["id"]
