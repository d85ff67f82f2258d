from datetime import datetime, timedelta

from django.db import models
from django.db.models import Q
from django.utils.translation import gettext_lazy as _

from spotweb.accounts.models import Project
from spotweb.core import sealing
from spotweb.fleet.models import Image, Plan
from spotweb.servers.models import Server
from spotweb.servers.states import Policy


class Shortage(models.TextChoices):
    """Why a group is short. Where admission refused, this is the refusal's code."""

    NO_CAPACITY = "no_capacity", _("No room")
    QUOTA = "quota_exceeded", _("Quota reached")
    SUSPENDED = "project_suspended", _("Project suspended")
    TEMPLATE = "invalid", _("Template out of date")
    RECLAIMED = "reclaimed_repeatedly", _("Replacements keep being reclaimed")
    FAILING = "failing_repeatedly", _("Replacements keep failing")
    ERROR = "error", _("Internal error")


#: The shortages that a standard server would cure, and so the only ones that lead to falling back.
WANT_OF_ROOM = (Shortage.NO_CAPACITY, Shortage.RECLAIMED)


class Group(models.Model):
    """A template and a size. Its members are the project's servers that carry its name: see `members`."""

    project = models.ForeignKey(Project, models.PROTECT, db_index=False, related_name="+", verbose_name=_("project"))
    name = models.CharField(_("name"), max_length=63)
    size = models.PositiveIntegerField(_("size"))
    created_at = models.DateTimeField(_("created"))

    # The template
    plan = models.ForeignKey(Plan, models.PROTECT, db_index=False, related_name="+", verbose_name=_("plan"))
    image = models.ForeignKey(Image, models.PROTECT, db_index=False, related_name="+", verbose_name=_("image"))
    #: Names, the preferred one first.
    pools = models.JSONField(_("pools"), default=list)
    spot = models.BooleanField(_("spot"), default=False)
    preemption = models.CharField(_("policy"), max_length=6, choices=Policy, blank=True)
    fallback_seconds = models.PositiveIntegerField(_("fall back after (s)"), null=True)
    notes = models.TextField(_("notes"), blank=True)
    ssh_keys = models.JSONField(default=list)
    sealed_user_data = models.TextField(blank=True)

    #: When the clock next looks at it. None while it is settled.
    due_at = models.DateTimeField(_("next try"), null=True)
    looked_at = models.DateTimeField()
    shortage = models.CharField(_("shortage"), max_length=30, choices=Shortage, blank=True)
    why_short = models.TextField(_("why it is short"), blank=True)
    short_since = models.DateTimeField(_("short since"), null=True)

    # Members that were lost young: how many generations in a row, and the places left empty for a while because of it.
    strikes = models.PositiveIntegerField(default=0)
    struck_at = models.DateTimeField(null=True)
    held = models.PositiveIntegerField(default=0)
    held_until = models.DateTimeField(null=True)
    held_for = models.CharField(max_length=30, choices=Shortage, blank=True)

    class Meta:
        verbose_name, verbose_name_plural = _("instance group"), _("instance groups")
        indexes = [models.Index(fields=["due_at"], condition=Q(due_at__isnull=False), name="group_due")]
        constraints = [models.UniqueConstraint(fields=["project", "name"], name="one_group_per_name")]

    def __str__(self) -> str:
        return self.name

    @property
    def availability_class(self) -> str:
        return "spot" if self.spot else "standard"

    @property
    def user_data(self) -> str:
        return self.sealed_user_data and sealing.unseal(self.sealed_user_data)

    @property
    def fallback_at(self) -> datetime | None:
        """When its empty places may be filled with standard servers."""
        if self.fallback_seconds is None or self.short_since is None or self.shortage not in WANT_OF_ROOM:
            return None
        return self.short_since + timedelta(seconds=self.fallback_seconds)


class Bookmark(models.Model):
    """How far the clock has read the event log for news of members. One row, made with the first group."""

    event_id = models.BigIntegerField()


class Returning(Server):
    """Servers that wait to come back, as a list of their own for staff."""

    class Meta:
        proxy = True
        verbose_name, verbose_name_plural = _("server coming back"), _("servers coming back")
