from datetime import timedelta

from django.db import models
from django.db.models import F, Q

from spotweb.accounts.models import Project

#: Evicting is never free: a server that caused evictions is billed, and holds its quota, at least this long.
MINIMUM = timedelta(minutes=10)


class Span(models.Model):
    """A stretch of one server's time at one price. It copies what a statement shows, so the past never changes."""

    project = models.ForeignKey(Project, models.PROTECT, db_index=False, related_name="+")
    server_id = models.CharField(max_length=20)
    server_name = models.CharField(max_length=63)
    run = models.PositiveIntegerField(null=True)
    plan = models.CharField(max_length=63)
    spot = models.BooleanField()
    hourly_price = models.DecimalField(max_digits=14, decimal_places=6)
    standard_price = models.DecimalField(max_digits=14, decimal_places=6)
    started_at = models.DateTimeField()
    #: None while no end is known. It can lie ahead: a notice sets it to `terminate_at`.
    ended_at = models.DateTimeField(null=True)

    class Meta:
        indexes = [
            models.Index(fields=["project", "ended_at", "started_at"], name="span_by_project"),
            models.Index(fields=["server_id"], name="span_by_server"),
        ]
        constraints = [
            models.UniqueConstraint(fields=["server_id"], condition=Q(ended_at=None), name="one_open_span_per_server"),
            models.CheckConstraint(condition=Q(ended_at__gte=F("started_at")), name="span_runs_forward"),
        ]
