"""The notice email, as it is true at the moment it is sent."""

from collections import defaultdict
from datetime import datetime
from typing import Any, NamedTuple

from django.conf import settings
from django.template.loader import render_to_string
from django.urls import reverse
from django.utils import translation
from django.utils.translation import gettext as _
from django.utils.translation import ngettext

from spotweb.core import timebase
from spotweb.notify.models import Letter
from spotweb.servers import reasons
from spotweb.servers.models import Run
from spotweb.servers.states import Cause, Policy, State

#: Keeps the HTML under the 100 kB or so at which mail programs cut a message short.
MOST_LISTED = 400


class Fate(NamedTuple):
    """What is said once about all the servers that share it."""

    project: str
    when: str
    disk: str
    why: str | None


def notice(letter: Letter) -> dict[str, Any]:
    now, count = timebase.now(), letter.runs.count()
    runs = list(letter.runs.select_related("server", "project").order_by("terminate_at", "server__name")[:MOST_LISTED])
    living = letter.runs.filter(ended_at=None)
    warned = living.filter(order="", terminate_at__gt=now).order_by("terminate_at").first()
    with translation.override(letter.language or settings.LANGUAGE_CODE):
        subject = _subject(runs[0].server.name, count, warned, gone=not living.exists())
        if not letter.runs.exclude(cause=Cause.DRILL).exists():
            subject = _("Drill: %(subject)s") % {"subject": subject}
        by_fate = defaultdict(list)
        for run in runs:
            link = settings.BASE_URL + reverse("server", args=[run.project.name, run.server_id])
            by_fate[_fate(run, now)].append((run.server.name, link))
        context = {
            "subject": subject,
            "groups": list(by_fate.items()),
            "unlisted": count - len(runs),
            "in_time": bool(warned),
            "dashboard": f"{settings.BASE_URL}/",
        }
        return {
            "subject": f"[spotweb] {subject}",
            "body": render_to_string("mail/notice.txt", context),
            "alternatives": [(render_to_string("mail/notice.html", context), "text/html")],
        }


def _subject(name: str, count: int, warned: Run | None, *, gone: bool) -> str:
    if warned:
        one = _("%(name)s is being reclaimed at %(time)s")
        many = ngettext(
            "%(count)d server is being reclaimed from %(time)s",
            "%(count)d servers are being reclaimed from %(time)s",
            count,
        )
    elif gone:
        one = _("%(name)s was reclaimed and is already gone")
        many = ngettext(
            "%(count)d server was reclaimed and is already gone",
            "%(count)d servers were reclaimed and are already gone",
            count,
        )
    else:
        one = _("%(name)s was reclaimed and is shutting down")
        many = ngettext(
            "%(count)d server was reclaimed and is shutting down",
            "%(count)d servers were reclaimed and are shutting down",
            count,
        )
    words = {"name": name, "count": count, "time": warned and f"{warned.terminate_at:%H:%M:%S} UTC"}
    return (one if count == 1 else many) % words


def _fate(run: Run, now: datetime) -> Fate:
    if run.ended_at:
        when = _("Reclaimed and already gone. The notice was given at %(notified)s.")
    elif run.expected_off_at and run.expected_off_at <= now:
        when = _("The time ran out at %(off)s, and the power is being cut.")
    elif not run.grace_seconds:
        when = _("The power is cut at %(shutdown)s, with no shutdown signal.")
    elif run.order or (run.terminate_at and run.terminate_at <= now):
        when = _("The notice is over and the shutdown is under way. The power is cut at %(off)s.")
    else:
        when = _("The OS shutdown is sent at %(shutdown)s, and the power is cut at %(off)s.")
    if run.preemption == Policy.DELETE or run.server.state in (State.DELETING, State.DELETED):
        disk = _("Each server is deleted, with its disk.")
    else:
        disk = _("Each server keeps its disk, and can be started again.")
    times = {"notified": run.notified_at, "shutdown": run.terminate_at, "off": run.expected_off_at}
    when %= {name: f"{at:%Y-%m-%d %H:%M:%S} UTC" for name, at in times.items()}
    return Fate(run.project.name, when, disk, reasons.sentence(run.why))
