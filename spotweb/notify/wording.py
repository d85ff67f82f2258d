"""The notice email, as it is true at the moment it is sent."""

from datetime import datetime
from typing import Any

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

MOST_LISTED = 500


def notice(letter: Letter) -> dict[str, Any]:
    now, count = timebase.now(), letter.runs.count()
    runs = list(letter.runs.select_related("server", "project").order_by("terminate_at", "server__name")[:MOST_LISTED])
    with translation.override(letter.language or settings.LANGUAGE_CODE):
        subject = _subject(runs, count, now)
        context = {
            "subject": subject,
            "servers": [_entry(run, now) for run in runs],
            "unlisted": count - len(runs),
            "in_time": not all(_is_past(run, now) for run in runs),
            "dashboard": f"{settings.BASE_URL}/",
        }
        return {
            "subject": f"[spotweb] {subject}",
            "body": render_to_string("mail/notice.txt", context),
            "alternatives": [(render_to_string("mail/notice.html", context), "text/html")],
        }


def _is_past(run: Run, now: datetime) -> bool:
    return bool(run.ended_at) or bool(run.expected_off_at and run.expected_off_at <= now)


def _subject(runs: list[Run], count: int, now: datetime) -> str:
    ahead = [run for run in runs if not _is_past(run, now)]
    words = {"name": runs[0].server.name, "count": count, "time": f"{(ahead or runs)[0].terminate_at:%H:%M:%S} UTC"}
    if ahead:
        text = ngettext(
            "%(name)s is being reclaimed at %(time)s", "%(count)d servers are being reclaimed from %(time)s", count
        )
    else:
        text = ngettext(
            "%(name)s was reclaimed and is already gone", "%(count)d servers were reclaimed and are already gone", count
        )
    return (_("Drill: ") if all(run.cause == Cause.DRILL for run in runs) else "") + text % words


def _entry(run: Run, now: datetime) -> dict[str, Any]:
    times = {"shutdown": f"{run.terminate_at:%Y-%m-%d %H:%M:%S} UTC", "off": f"{run.expected_off_at:%H:%M:%S} UTC"}
    if run.ended_at:
        when = _("It is already gone: it went off at %(ended)s.") % {"ended": f"{run.ended_at:%Y-%m-%d %H:%M:%S} UTC"}
    elif _is_past(run, now):
        when = _("Its notice already ended, at %(shutdown)s.") % times
    elif not run.grace_seconds:
        when = _("It is powered off at %(shutdown)s, with no shutdown signal.") % times
    elif run.order:
        when = _("Its notice ended at %(shutdown)s. It is shutting down, and is forced off at %(off)s.") % times
    else:
        when = _("The OS shutdown is sent at %(shutdown)s, and it is forced off at %(off)s.") % times
    if run.preemption == Policy.DELETE or run.server.state in (State.DELETING, State.DELETED):
        disk = _("The server and its disk are deleted.")
    else:
        disk = _("The server is stopped and its disk is kept, so you can start it again.")
    return {
        "name": run.server.name,
        "id": run.server_id,
        "project": run.project.name,
        "when": when,
        "disk": disk,
        "why": reasons.sentence(run.why),
        "link": settings.BASE_URL + reverse("server", args=[run.project.name, run.server_id]),
    }
