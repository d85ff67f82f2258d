"""Applies the table in `states` to real servers, and words its refusals."""

from collections.abc import Collection
from dataclasses import dataclass, field
from datetime import datetime

from django.utils.translation import gettext as _

from spotweb.accounts.access import Access, Right
from spotweb.core import timebase
from spotweb.core.refusals import NotFound, Refusal
from spotweb.servers import states
from spotweb.servers.models import Server
from spotweb.servers.states import Action, Situation, Verdict

RIGHT_TO = dict.fromkeys(Action, Right.ACT) | {
    Action.PROMOTE: Right.PROMOTE,
    Action.RECLAIM: Right.OPERATE,
    Action.RELEASE: Right.RELEASE,
    Action.CHECKPOINT: Right.CHECKPOINT,
}


@dataclass
class Outcome:
    """What a verb did with each server of its set."""

    changed: list[str] = field(default_factory=list)
    unchanged: list[str] = field(default_factory=list)
    refused: dict[str, Refusal] = field(default_factory=dict)

    def refuse(self, server_id: str, refusal: Refusal) -> None:
        self.changed.remove(server_id)
        self.refused[server_id] = refusal

    def check(self) -> None:
        """For a set of one: raise its refusal, if any."""
        for refusal in self.refused.values():
            raise refusal


def judge(ids: Collection[str], action: Action) -> Outcome:
    """Sort servers by the table, leaving in `changed` those that the verb should go on to change."""
    outcome = Outcome()
    rows = Server.objects.filter(id__among=ids).order_by("id").values_list("id", "state", "run__status", "restart_at")
    refused: list[str] = []
    piles = {Verdict.ALLOWED: outcome.changed, Verdict.ALREADY: outcome.unchanged, Verdict.REFUSED: refused}
    for server_id, state, status, restart_at in rows:
        piles[states.verdict(action, Situation(state, status or "", restart_at is not None))].append(server_id)
    if refused:
        code = "not_promotable" if action == Action.PROMOTE else "invalid_state"
        for server in Server.objects.filter(id__among=refused).select_related("run"):
            outcome.refused[server.id] = Refusal(code, _explain(server, action))
    for unknown in set(ids).difference(outcome.changed, outcome.unchanged, refused):
        outcome.refused[unknown] = NotFound("not_found", _("There is no such server."))
    return outcome


def is_open(server: Server, action: Action, access: Access) -> bool:
    return access.can(RIGHT_TO[action]) and states.verdict(action, server.situation) == Verdict.ALLOWED


def allowed_actions(server: Server, access: Access) -> list[str]:
    return [action.value for action in Action if is_open(server, action, access)]


def why_not(server: Server, action: Action, access: Access) -> str | None:
    """What a disabled button says. None if it should be enabled."""
    return None if is_open(server, action, access) else access.why_not(RIGHT_TO[action]) or _explain(server, action)


def _explain(server: Server, action: Action) -> str:
    run = server.run
    since: datetime | None = (run.terminated_at or run.notified_at or run.promoted_at) if run else None
    return states.why_not(action, server.situation) % {"since": timebase.rfc3339(since)}
