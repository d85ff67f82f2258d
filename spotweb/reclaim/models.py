from django.db import models
from django.utils.translation import gettext_lazy as _

from spotweb.accounts.models import Project
from spotweb.fleet.models import Host, Plan, Pool, Sized
from spotweb.servers.models import Server


class Reclaim(models.Model):
    """One decision to take capacity back, as it stood when it was made. For staff only."""

    class Trigger(models.TextChoices):
        DEMAND = "demand", _("A standard server needed room")
        SERVERS = "servers", _("Named servers")
        DRAIN = "drain", _("Host drained")
        ROOM = "room", _("Room made and held")

    id = models.CharField(primary_key=True, max_length=20)
    trigger = models.CharField(_("trigger"), max_length=8, choices=Trigger)
    at = models.DateTimeField(_("when"))
    actor = models.CharField(_("who"), max_length=300)
    reason = models.TextField(_("reason"), blank=True)
    ready_at = models.DateTimeField(_("ready"))

    #: The server that needed the room, or the host, or the pool, plan, count and project.
    server = models.ForeignKey(Server, models.PROTECT, null=True, related_name="+")
    host = models.ForeignKey(Host, models.PROTECT, null=True, related_name="+")
    pool = models.ForeignKey(Pool, models.PROTECT, null=True, related_name="+")
    plan = models.ForeignKey(Plan, models.PROTECT, null=True, related_name="+")
    count = models.PositiveIntegerField(null=True)
    project = models.ForeignKey(Project, models.PROTECT, null=True, related_name="+")

    #: Each {"id", "name", "host"}. Victims add "why" and, if chosen by cost, "cost"; skipped ones add "reason".
    victims = models.JSONField(default=list)
    already_under_notice = models.JSONField(default=list)
    skipped = models.JSONField(default=list)
    #: The ways that were weighed, the one taken first: each {"host", "servers", "cost"}.
    alternatives = models.JSONField(default=list)


class Hold(Sized):
    """Room kept for one standard server of a plan, until it is used or released, or expires."""

    reclaim = models.ForeignKey(Reclaim, models.PROTECT, related_name="holds")
    host = models.ForeignKey(Host, models.PROTECT, related_name="holds")
    plan = models.ForeignKey(Plan, models.PROTECT, related_name="+")
    #: None if any project may use it.
    project = models.ForeignKey(Project, models.PROTECT, null=True, related_name="+")
    disk_gib = models.PositiveIntegerField()
    created_at = models.DateTimeField()
    expires_at = models.DateTimeField(db_index=True)
