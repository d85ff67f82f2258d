"""Changes to a server that leave its state alone."""

from collections.abc import Collection
from typing import Any

from django.utils.translation import gettext as _

from spotweb.accounts.access import Actor
from spotweb.core import timebase
from spotweb.core.database import exclusive
from spotweb.core.refusals import Invalid
from spotweb.events.types import Type
from spotweb.servers import journal, lifecycle
from spotweb.servers.models import Run, Server
from spotweb.servers.states import PREEMPTIONS, Action, State, Status
from spotweb.servers.verdicts import Outcome, judge

#: Settings that only mean something for a spot server, with their public names.
SPOT_ONLY = {
    "preemption": "availability_policy.preemption",
    "auto_restart": "availability_policy.auto_restart",
    "fallback_seconds": "availability_policy.fallback_seconds",
}


def check_policy(policy: dict[str, Any], *, spot: bool) -> None:
    """Refuse settings that would have no effect."""
    given = [name for name in SPOT_ONLY if policy.get(name) is not None and policy[name] is not False]
    if given and not spot:
        raise Invalid({SPOT_ONLY[name]: _("Only a spot server has this setting.") for name in given})
    if policy.get("auto_restart") and policy.get("preemption") == "delete":
        raise Invalid({SPOT_ONLY["auto_restart"]: _("A server can only come back if its policy is stop.")})
    if policy.get("fallback_seconds") is not None and not policy.get("auto_restart"):
        raise Invalid({SPOT_ONLY["fallback_seconds"]: _("Falling back to standard needs auto_restart.")})


@exclusive()
def edit(server_id: str, actor: Actor, availability_class: str | None = None, **wanted: Any) -> None:
    """Set `notes` or any of `SPOT_ONLY`. A run under notice keeps its policy, so the new one applies next time."""
    if availability_class == "standard":
        lifecycle.convert([server_id], actor).check()
    judge([server_id], Action.EDIT).check()
    server = Server.objects.get(id=server_id)
    if availability_class == "spot" and not server.spot:
        raise Invalid({"availability.class": _("A standard server cannot become a spot server.")})
    if wanted.get("auto_restart") is False:
        wanted.setdefault("fallback_seconds", None)
    current = {name: getattr(server, name) for name in SPOT_ONLY} if server.spot else {}
    check_policy(current | wanted, spot=server.spot)
    changes = {name: value for name, value in wanted.items() if getattr(server, name) != value}
    if not changes:
        return
    opted_in = {"opted_in_at": timebase.now()} if changes.get("auto_restart") else {}
    Server.objects.filter(id=server_id).update(**changes, **opted_in)
    Server.objects.filter(id=server_id, auto_restart=False).update(restart_at=None)
    if changes.keys() & {"auto_restart", "fallback_seconds"}:  # one that is already preempted tries at once
        preempted = Server.objects.filter(id=server_id, state=State.STOPPED, run__cause__in=PREEMPTIONS)
        preempted.filter(auto_restart=True, parked=False).update(restart_at=timebase.now())
    if "preemption" in changes:
        Run.objects.filter(server=server, status=Status.OK).update(preemption=changes["preemption"])
    journal.record([server_id], Type.UPDATED, timebase.now(), actor, changes=changes)


@exclusive()
def checkpoint(ids: Collection[str]) -> Outcome:
    """The guest's work is saved as of now. Not logged, since a guest may say so every few seconds."""
    outcome = judge(ids, Action.CHECKPOINT)
    Run.objects.live().filter(server__among=outcome.changed).update(checkpoint_at=timebase.now())
    return outcome
