"""Gathers notices into one letter per person, so that a wave of 200 servers is one email."""

from collections import defaultdict
from collections.abc import Collection
from datetime import timedelta

from django.db.models import F, Max, Min
from django.utils.translation import gettext as _

from spotweb.accounts.access import Actor
from spotweb.accounts.models import Membership, Role, User
from spotweb.core import sql, timebase
from spotweb.core.database import exclusive
from spotweb.core.refusals import Refusal
from spotweb.events.types import Type
from spotweb.notify import post
from spotweb.notify.models import Letter
from spotweb.servers import journal
from spotweb.servers.models import Run, Server

#: A wave is over when no notice has come for this long, but nobody waits longer than `LONGEST` for it.
QUIET, LONGEST = timedelta(seconds=0.5), timedelta(seconds=3)


def announce(_subject: str) -> float | None:
    due = Run.objects.filter(mail_due=True)
    wave = due.aggregate(first=Min("notified_at"), last=Max("notified_at"))
    if wave["first"] is None:
        return None
    left: timedelta = min(wave["last"] + QUIET, wave["first"] + LONGEST) - timebase.now()
    if left > timedelta(0):
        return left.total_seconds()
    with exclusive():
        _write(list(due.values_list("id", flat=True)))
        due.update(mail_due=False)
    return None


@exclusive()
def resend(server_id: str, actor: Actor) -> None:
    """Mail the notice of the server's current run again."""
    run = Server.objects.select_related("run").get(id=server_id).run
    if run is None or run.notified_at is None:
        raise Refusal("invalid_state", _("Its current run has had no notice."))
    _write([run.pk])
    journal.record([server_id], Type.NOTICE_RESENT, timebase.now(), actor)


def _write(run_ids: Collection[int]) -> None:
    """To each project's owners, and to whoever created the server if they are still in the project."""
    groups = sql.alike(Run.objects.filter(id__among=run_ids), "id", "project", "server__created_by")
    members = defaultdict(list)
    memberships = Membership.objects.filter(
        project__among={project for project, _creator in groups}, user__is_active=True
    )
    for membership in memberships.select_related("user"):
        members[membership.project_id].append(membership)
    runs_of: dict[User, list[int]] = defaultdict(list)
    for (project, creator), runs in groups.items():
        for membership in members[project]:
            if membership.role == Role.OWNER or membership.user_id == creator:
                runs_of[membership.user] += runs
    now = timebase.now()
    letters = [Letter(recipient=user.email, language=user.language, created_at=now) for user in runs_of]
    post.submit(letters)
    for letter, runs in zip(letters, runs_of.values(), strict=True):
        sql.insert_from(Letter.runs.through, Run.objects.filter(id__among=runs), letter=letter.pk, run=F("id"))
