"""The words for where a server stands, and the one table of what may be done there.

`State` is the machine's own. `Status` belongs to its current run, and is blank if it was never spot:

    ok ──reclaim──▶ terminating ──confirmed off──▶ terminated
     └──promote───▶ promoted ─────deleted────────▶ terminated
"""

from collections.abc import Callable
from enum import Enum, auto
from typing import NamedTuple

from django.db.models import TextChoices
from django.utils.translation import gettext_lazy as _
from django_stubs_ext import StrOrPromise


class State(TextChoices):
    PENDING = "pending", _("Pending")
    STARTING = "starting", _("Starting")
    RUNNING = "running", _("Running")
    STOPPING = "stopping", _("Stopping")
    STOPPED = "stopped", _("Stopped")
    DELETING = "deleting", _("Deleting")
    DELETED = "deleted", _("Deleted")
    FAILED = "failed", _("Failed")


class Status(TextChoices):
    OK = "ok", _("OK")
    TERMINATING = "terminating", _("Terminating")
    TERMINATED = "terminated", _("Terminated")
    PROMOTED = "promoted", _("Promoted")


class Policy(TextChoices):
    STOP = "stop", _("Stop")
    DELETE = "delete", _("Delete")


class Cause(TextChoices):
    RECLAIM = "reclaim", _("Reclaim")
    DRILL = "drill", _("Drill")
    DELETED = "deleted", _("Deleted")
    STOPPED = "stopped", _("Stopped")
    SCALE_IN = "scale_in", _("Scale-in")
    FAILURE = "failure", _("Failure")


class Order(TextChoices):
    """What the driver has been told to do to a run's guest. Blank means: leave it alone."""

    SHUTDOWN = "shutdown"
    FORCE = "force"


class Ending(TextChoices):
    CLEAN = "clean", _("Clean")
    FORCED = "forced", _("Forced")
    CRASHED = "crashed", _("Crashed")
    BOOT_FAILED = "boot_failed", _("Did not boot")
    HOST_LOST = "host_lost", _("Host lost")


class Action(TextChoices):
    PROMOTE = "promote", _("Promote")
    RECLAIM = "reclaim", _("Reclaim")
    DRILL = "drill", _("Drill")
    RELEASE = "release", _("Release")
    CHECKPOINT = "checkpoint", _("Report a checkpoint")
    START = "start", _("Start")
    STOP = "stop", _("Stop")
    DELETE = "delete", _("Delete")
    CONVERT = "convert", _("Convert to standard")
    EDIT = "edit", _("Edit")


UP = (State.STARTING, State.RUNNING)
DOWN = (State.STOPPED, State.FAILED)
GONE = (State.DELETING, State.DELETED)
PREEMPTIONS = (Cause.RECLAIM, Cause.DRILL)


class Situation(NamedTuple):
    state: str
    status: str
    #: Stopped by a preemption, and waiting to start again by itself.
    returning: bool = False

    @property
    def reclaimable(self) -> bool:
        return self.state in UP and self.status == Status.OK

    @property
    def under_notice(self) -> bool:
        return self.status == Status.TERMINATING


class Verdict(Enum):
    ALLOWED = auto()
    #: The wish is already granted, so asking again succeeds and changes nothing.
    ALREADY = auto()
    REFUSED = auto()


class Rule(NamedTuple):
    allowed: Callable[[Situation], bool]
    already: Callable[[Situation], bool] = lambda now: False


RULES = {
    Action.PROMOTE: Rule(lambda now: now.reclaimable, lambda now: now.status == Status.PROMOTED),
    Action.RECLAIM: Rule(lambda now: now.reclaimable, lambda now: now.under_notice),
    Action.DRILL: Rule(lambda now: now.reclaimable, lambda now: now.under_notice),
    Action.RELEASE: Rule(lambda now: now.under_notice and now.state in UP, lambda now: now.under_notice),
    Action.CHECKPOINT: Rule(lambda now: now.state in (*UP, State.STOPPING, State.DELETING)),
    Action.START: Rule(lambda now: now.state in DOWN),
    Action.STOP: Rule(
        lambda now: now.state in (*UP, State.PENDING) or now.returning, lambda now: now.state == State.STOPPING
    ),
    Action.DELETE: Rule(lambda now: now.state not in GONE, lambda now: now.state in GONE),
    Action.CONVERT: Rule(
        lambda now: now.state in DOWN and now.status == Status.TERMINATED,
        lambda now: now.state not in GONE and now.status in ("", Status.PROMOTED),
    ),
    Action.EDIT: Rule(lambda now: now.state != State.DELETED),
}

BY_STATE = {
    State.PENDING: _("It is still waiting for room."),
    State.STARTING: _("It is already starting."),
    State.RUNNING: _("It is already running."),
    State.STOPPING: _("It is shutting down."),
    State.STOPPED: _("It is stopped."),
    State.DELETING: _("It is being deleted."),
    State.DELETED: _("It is deleted."),
    State.FAILED: _("It has failed and is off."),
}


def verdict(action: Action, now: Situation) -> Verdict:
    rule = RULES[action]
    return Verdict.ALLOWED if rule.allowed(now) else Verdict.ALREADY if rule.already(now) else Verdict.REFUSED


def why_not(action: Action, now: Situation) -> StrOrPromise:
    """Why an action is not `ALLOWED`. `%(since)s` stands for when the run's status began."""
    needs_spot = action in (Action.PROMOTE, Action.RECLAIM, Action.DRILL, Action.RELEASE, Action.CONVERT)
    if needs_spot and not now.status:
        return _("It is a standard server, not a spot server.")
    if needs_spot and now.status == Status.PROMOTED:
        return _("It has been a standard server since its promotion at %(since)s.")
    if action == Action.RELEASE:
        return BY_STATE[State(now.state)] if now.under_notice else _("It is not under notice.")
    if action == Action.CONVERT and now.reclaimable:
        return _("Only a stopped server can be converted. Promote it instead.")
    if needs_spot and now.under_notice:
        return _("It has been under notice since %(since)s, and a notice cannot be undone.")
    if needs_spot and now.status == Status.TERMINATED:
        return _("Its run was terminated at %(since)s.")
    return BY_STATE[State(now.state)]
