"""How a run's way down is drawn and worded. The browser only counts: which phase it is in is decided here."""

from dataclasses import dataclass
from datetime import datetime

from django.utils.translation import gettext as _

from spotweb.servers.models import Run
from spotweb.servers.states import Order, Policy


@dataclass(frozen=True)
class Phase:
    """What is happening to a run now. With `until`, a countdown follows the words."""

    words: str
    until: datetime | None = None
    tone: str = "warn"


@dataclass(frozen=True)
class Stretch:
    kind: str
    title: str
    seconds: int
    #: What opens it.
    opening: str
    start: datetime | None = None
    end: datetime | None = None
    #: "ahead", "now" or "past".
    stage: str = "ahead"
    progress: float = 0


def current(run: Run | None, now: datetime) -> Phase | None:
    """None unless it is under notice or on its way down."""
    if run is None or run.ended_at or not (run.notified_at or run.order):
        return None
    if run.is_overdue(now):
        return Phase(_("Overdue: the guest is not off yet"), tone="bad")
    if run.order == Order.FORCE:
        return Phase(_("Being forced off"), tone="bad")
    if run.off_by:
        return Phase(_("Shutting down, forced off in"), run.off_by, "bad" if run.notified_at else "quiet")
    if run.order:
        return Phase(_("Sending the shutdown"), tone="warn" if run.notified_at else "quiet")
    return Phase(_("Shutdown in") if run.grace_seconds else _("Forced off in"), run.terminate_at)


def planned(notice_seconds: int, grace_seconds: int) -> list[Stretch]:
    stretches = [
        Stretch("notice", _("Notice"), notice_seconds, _("You are warned. The guest keeps running.")),
        Stretch("grace", _("Grace"), grace_seconds, _("The OS shutdown is sent.")),
    ]
    return [stretch for stretch in stretches if stretch.seconds]


def lived(run: Run, now: datetime) -> list[Stretch]:
    """The stretches of a run, with the times that a notice gave them."""
    times = {
        "notice": (run.notified_at, run.terminate_at, run.shutdown_sent_at or run.forced_at or run.ended_at),
        "grace": (run.shutdown_sent_at, run.off_by, run.forced_at or run.ended_at),
    }
    stretches = []
    for plan in planned(run.notice_seconds, run.grace_seconds):
        start, end, left_at = times[plan.kind]
        if run.notified_at and start and end:
            progress = min(1, max(0, ((left_at or now) - start).total_seconds() / plan.seconds))
            stage = "past" if left_at else "now"
            stretches.append(Stretch(plan.kind, plan.title, plan.seconds, plan.opening, start, end, stage, progress))
        else:
            expected = None if run.ended_at or plan.kind == "notice" else run.terminate_at
            stretches.append(Stretch(plan.kind, plan.title, plan.seconds, plan.opening, expected))
    return stretches


def fate(preemption: str) -> str:
    if not preemption:
        return _("It is forced off if it is still on.")
    return _("It is deleted, with its disk.") if preemption == Policy.DELETE else _("It is stopped. Its disk is kept.")
