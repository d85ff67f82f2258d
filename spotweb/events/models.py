from django.db import models
from django.db.models import Q

from spotweb.accounts.models import Project
from spotweb.events.types import CODES, Type, describe


class Event(models.Model):
    """Append-only. Written under the writer's lock, so `id > cursor` never skips one."""

    type = models.CharField(max_length=40, choices=Type)
    at = models.DateTimeField()
    #: None for what only staff see, such as a change of inventory.
    project = models.ForeignKey(Project, models.PROTECT, null=True, db_index=False, db_constraint=False)
    server_id = models.CharField(max_length=20, blank=True)
    server_name = models.CharField(max_length=63, blank=True)
    run = models.PositiveIntegerField(null=True)
    actor = models.CharField(max_length=300)
    data = models.JSONField(default=dict)
    # Owners never see these two.
    staff = models.CharField(max_length=254, blank=True)
    reason = models.TextField(blank=True)

    class Meta:
        indexes = [
            models.Index(fields=["project", "id"], name="event_by_project"),
            models.Index(fields=["project", "type", "id"], name="event_by_type"),
            models.Index(fields=["server_id", "id"], name="event_by_server"),
            models.Index(fields=["id"], condition=Q(staff__gt=""), name="event_by_staff"),
        ]

    @property
    def code(self) -> str | None:
        return CODES.get(self.type)

    @property
    def message(self) -> str:
        """Worded when read, so that it comes in the reader's language."""
        return describe(self.type, self.server_name, self.data)


class Job(models.Model):
    """A side effect that is still owed. See `outbox`."""

    kind = models.CharField(max_length=40)
    subject = models.CharField(max_length=40)
    channel = models.CharField(max_length=80)
    queue = models.CharField(max_length=100)
    run_at = models.DateTimeField()
    #: Until then the job is with the broker or a worker, and the clock leaves its channel alone.
    lease_until = models.DateTimeField(null=True)
    #: Drawn anew for each claim, so a worker that lost its lease cannot settle another's attempt.
    claim = models.UUIDField(null=True)
    claimed_at = models.DateTimeField(null=True)
    failures = models.PositiveIntegerField(default=0)
    error = models.TextField(blank=True)

    class Meta:
        indexes = [
            models.Index(fields=["run_at"], name="job_by_time"),
            models.Index(fields=["channel", "run_at"], name="job_by_channel"),
        ]
        constraints = [
            models.UniqueConstraint(fields=["channel"], condition=Q(claim__isnull=False), name="one_job_per_channel")
        ]


class Heartbeat(models.Model):
    """When any clock, or any worker of a queue, was last known to be alive."""

    name = models.CharField(max_length=100, primary_key=True)
    at = models.DateTimeField()
