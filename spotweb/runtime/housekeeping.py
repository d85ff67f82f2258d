"""Clears away finished work. Jobs need none of this: each is removed as it succeeds."""

from datetime import datetime, timedelta

from django.conf import settings
from django.contrib.sessions.backends.db import SessionStore

from spotweb.core import timebase
from spotweb.events.models import Heartbeat
from spotweb.notify.models import Letter

KEPT = timedelta(days=30)
#: Rows per turn, so that a deadline never waits long behind them.
BATCH = 500


def clear_sessions() -> None:
    SessionStore.clear_expired()


def prune_letters() -> datetime | None:
    """A notice's letter stays, as proof, for as long as its run."""
    now = timebase.now()
    owed = [Letter.Result.WAITING, Letter.Result.RETRYING]
    old = Letter.objects.filter(created_at__lt=now - KEPT, runs=None).exclude(result__in=owed)
    ids = list(old.values_list("id", flat=True)[:BATCH])
    Letter.objects.filter(id__among=ids).delete()
    return now if len(ids) == BATCH else None


def prune_kept_mail() -> None:
    if folder := settings.KEPT_MAIL_DIR:
        oldest = (timebase.now() - KEPT).timestamp()
        for path in folder.glob("*.log"):
            if path.stat().st_mtime < oldest:
                path.unlink(missing_ok=True)


def prune_heartbeats() -> None:
    """Of machines that are gone, such as replaced containers."""
    Heartbeat.objects.filter(at__lt=timebase.now() - timedelta(days=1)).delete()
