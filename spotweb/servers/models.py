from datetime import datetime, timedelta

from django.db import models
from django.db.models import Q
from django.db.models.functions import Coalesce
from django.utils.translation import gettext_lazy as _

from spotweb.accounts.models import Project, User
from spotweb.fleet.models import Host, Image, Plan, Pool, Sized
from spotweb.servers.states import PREEMPTIONS, Cause, Ending, Order, Policy, Situation, State, Status

#: How long a force-off may take before the guest counts as overdue.
OVERDUE_AFTER = timedelta(seconds=2)


class Server(Sized):
    """Its size is copied from its plan, so editing a plan resizes nothing. Only `lifecycle` changes its state."""

    id = models.CharField(primary_key=True, max_length=20)
    project = models.ForeignKey(Project, models.PROTECT, db_index=False, related_name="servers")
    name = models.CharField(_("name"), max_length=63, db_index=True)
    #: "project id/name", held by the project's newest server of that name, so a name is one index probe.
    handle = models.CharField(max_length=90, null=True, unique=True)  # noqa: DJ001
    state = models.CharField(_("state"), max_length=8, choices=State)
    #: Why it is `failed`: an `Ending`, or "no_capacity".
    failure = models.CharField(max_length=12, blank=True)
    #: The current run, or the last. None until it first has room.
    run = models.OneToOneField("Run", models.PROTECT, null=True, related_name="+")

    pool = models.ForeignKey(Pool, models.PROTECT, db_index=False, related_name="+")
    plan = models.ForeignKey(Plan, models.PROTECT, db_index=False, related_name="+")
    image = models.ForeignKey(Image, models.PROTECT, db_index=False, related_name="+")
    #: Holds its disk, or the room promised to it.
    host = models.ForeignKey(Host, models.PROTECT, null=True, db_index=False, related_name="servers")
    disk_gib = models.PositiveIntegerField(_("disk (GiB)"))
    spot = models.BooleanField(_("spot"))
    #: For the next notice. A run under notice keeps its own.
    preemption = models.CharField(_("policy"), max_length=6, choices=Policy, default=Policy.STOP)
    notes = models.TextField(_("notes"), blank=True)
    ssh_keys = models.JSONField(default=list)
    sealed_user_data = models.TextField(blank=True)
    group = models.CharField(_("group"), max_length=63, blank=True)

    # While pending: its place in the host's queue, when it should start, and when it stops waiting.
    waiting_since = models.DateTimeField(null=True)
    ready_at = models.DateTimeField(null=True)
    give_up_at = models.DateTimeField(null=True)
    #: Set if it caused evictions. It holds its quota, and is billed, until then.
    committed_until = models.DateTimeField(null=True)

    # Coming back after a preemption. `parked` means that its owner stopped it, which ends that.
    auto_restart = models.BooleanField(default=False)
    fallback_seconds = models.PositiveIntegerField(null=True)
    parked = models.BooleanField(default=False)
    restart_at = models.DateTimeField(null=True)
    #: When `auto_restart` was last switched on. Time before that is not time spent waiting.
    opted_in_at = models.DateTimeField(null=True)
    restart_attempts = models.PositiveIntegerField(default=0)

    created_by = models.ForeignKey(User, models.PROTECT, null=True, related_name="+")
    created_at = models.DateTimeField(_("created"))
    deleted_at = models.DateTimeField(_("deleted"), null=True)

    class Meta:
        indexes = [
            # Their last columns spare searches, quotas and counts from reading the rows.
            models.Index(fields=["project", "id", "name"], name="server_by_project"),
            models.Index(
                fields=["project", "state", "spot", "pool", "plan", "vcpus", "gpus", "name", "run"],
                name="server_by_state",
            ),
            models.Index(fields=["host", "state", "disk_gib"], name="server_by_host"),
            models.Index(fields=["project", "group"], condition=Q(group__gt=""), name="server_by_group"),
            models.Index(fields=["waiting_since"], condition=Q(waiting_since__isnull=False), name="server_waiting"),
            models.Index(fields=["restart_at"], condition=Q(restart_at__isnull=False), name="server_returning"),
            models.Index(
                fields=["committed_until"], condition=Q(committed_until__isnull=False), name="server_committed"
            ),
        ]
        constraints = [
            models.UniqueConstraint(
                fields=["project", "name"], condition=Q(deleted_at=None), name="one_server_per_name"
            ),
            models.CheckConstraint(
                condition=Q(state=State.DELETED, deleted_at__isnull=False)
                | ~Q(state=State.DELETED) & Q(deleted_at=None),
                name="deleted_servers_are_dated",
            ),
        ]

    def __str__(self) -> str:
        return self.name

    @property
    def availability_class(self) -> str:
        return "spot" if self.spot else "standard"

    @property
    def situation(self) -> Situation:
        return Situation(self.state, self.run.status if self.run else "", self.restart_at is not None)


class RunQuerySet(models.QuerySet["Run"]):
    def live(self) -> RunQuerySet:
        """Not yet confirmed off, and so holding room."""
        return self.filter(ended_at=None)

    def overdue(self, now: datetime) -> RunQuerySet:
        return (
            self.live()
            .filter(order__gt="")
            .alias(off=Coalesce("off_by", "force_at"))
            .filter(off__lt=now - OVERDUE_AFTER)
        )


class Run(Sized):
    """One boot of a server, and its status record. It keeps the timings that its pool had then."""

    server = models.ForeignKey(Server, models.PROTECT, db_index=False, related_name="runs")
    number = models.PositiveIntegerField()
    # Copied from the server, so that capacity and the preemption log need no join.
    project = models.ForeignKey(Project, models.PROTECT, db_index=False, related_name="+")
    host = models.ForeignKey(Host, models.PROTECT, db_index=False, related_name="runs")
    notice_seconds = models.PositiveIntegerField()
    grace_seconds = models.PositiveIntegerField()
    stop_seconds = models.PositiveIntegerField()

    status = models.CharField(_("status"), max_length=11, choices=Status, blank=True)
    preemption = models.CharField(_("policy"), max_length=6, choices=Policy)
    cause = models.CharField(_("cause"), max_length=8, choices=Cause, blank=True)
    #: Who set its end in motion, as owners see them.
    actor = models.CharField(max_length=300, blank=True)
    #: Why this server was chosen: a key of `reasons.SENTENCES`.
    why = models.CharField(max_length=20, blank=True)
    reclaim_id = models.CharField(max_length=20, blank=True)
    order = models.CharField(max_length=8, choices=Order, blank=True)
    ending = models.CharField(_("ending"), max_length=11, choices=Ending, blank=True)
    address = models.CharField(_("address"), max_length=45, blank=True)
    mail_due = models.BooleanField(default=False)

    #: The clock's next step: order the shutdown, or order the force-off.
    due_at = models.DateTimeField(null=True)
    opened_at = models.DateTimeField()
    booted_at = models.DateTimeField(null=True)
    checkpoint_at = models.DateTimeField(null=True)
    promoted_at = models.DateTimeField(null=True)
    notified_at = models.DateTimeField(null=True)
    #: When the guest first read its notice.
    seen_at = models.DateTimeField(null=True)
    terminate_at = models.DateTimeField(null=True)
    force_at = models.DateTimeField(null=True)
    shutdown_sent_at = models.DateTimeField(null=True)
    off_by = models.DateTimeField(null=True)
    forced_at = models.DateTimeField(null=True)
    ended_at = models.DateTimeField(null=True)
    #: The same as `ended_at`, except for a promoted server, which is terminated only when it is deleted.
    terminated_at = models.DateTimeField(null=True)

    objects = RunQuerySet.as_manager()

    class Meta:
        indexes = [
            models.Index(fields=["due_at"], condition=Q(due_at__isnull=False), name="run_due"),
            models.Index(
                fields=["host", "status", "order", "off_by", "force_at", "forced_at", "vcpus", "memory_mib", "gpus"],
                condition=Q(ended_at=None),
                name="run_load",
            ),
            models.Index(fields=["project", "notified_at"], condition=Q(notified_at__isnull=False), name="run_noticed"),
            models.Index(
                fields=["project", "ended_at", "notified_at"],
                condition=Q(notified_at__isnull=False, ended_at=None),
                name="run_under_notice",
            ),
            models.Index(
                "project", Coalesce("notified_at", "ended_at"), "id", "cause", condition=Q(cause__gt=""), name="run_log"
            ),
            models.Index(fields=["id"], condition=Q(mail_due=True), name="run_mail_due"),
        ]
        constraints = [
            models.UniqueConstraint(fields=["server", "number"], name="runs_are_numbered"),
            models.UniqueConstraint(fields=["server"], condition=Q(ended_at=None), name="one_live_run_per_server"),
            models.CheckConstraint(
                condition=Q(notified_at=None) & ~Q(status=Status.TERMINATING)
                | Q(
                    notified_at__isnull=False,
                    promoted_at=None,
                    status__in=[Status.TERMINATING.value, Status.TERMINATED.value],
                    cause__in=[cause.value for cause in PREEMPTIONS],
                ),
                name="a_notice_is_irreversible",
            ),
            models.CheckConstraint(
                condition=~Q(status=Status.TERMINATED) | Q(ended_at__isnull=False, cause__gt=""),
                name="terminated_means_off",
            ),
        ]

    @property
    def expected_off_at(self) -> datetime | None:
        return self.off_by or self.force_at

    @property
    def seconds_used(self) -> float | None:
        """How long the guest had between the shutdown signal and being off."""
        if self.shutdown_sent_at and self.ended_at:
            return ((self.forced_at or self.ended_at) - self.shutdown_sent_at).total_seconds()
        return None

    def is_overdue(self, now: datetime) -> bool:
        return not self.ended_at and bool(self.expected_off_at and self.expected_off_at < now - OVERDUE_AFTER)


class Console(models.Model):
    """The end of a guest's output, copied here because the web process may be far from the host."""

    server = models.OneToOneField(Server, models.CASCADE, primary_key=True, related_name="+")
    text = models.TextField(blank=True)
    asked_at = models.DateTimeField(null=True)
