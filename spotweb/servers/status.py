"""The spot status: what a guest polls."""

from datetime import datetime
from typing import Any

from django.utils.translation import gettext as _

from spotweb.core.refusals import NotFound
from spotweb.core.timebase import rfc3339
from spotweb.servers.models import Server
from spotweb.servers.states import Status

TIMES = ("notified_at", "terminate_at", "force_at", "shutdown_sent_at", "off_by", "terminated_at", "promoted_at")


def of(server: Server, now: datetime) -> dict[str, Any] | None:
    """None for a server that was never spot."""
    run = server.run
    if run is None or not run.status:
        return None
    return {
        "id": server.id,
        "name": server.name,
        "run": run.number,
        "status": run.status,
        **{name: rfc3339(getattr(run, name)) for name in TIMES},
        "cause": run.cause if run.status in (Status.TERMINATING, Status.TERMINATED) else None,
        "preemption": run.preemption,
        "now": rfc3339(now),
    }


def not_spot() -> NotFound:
    return NotFound("not_spot", _("This server has never been a spot server, so it has no spot status."))
