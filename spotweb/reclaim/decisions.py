"""Writes down a reclaim and gives its notices."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from typing import Any

from django.db.models import Max

from spotweb.accounts.access import PLATFORM, Actor
from spotweb.core import ids
from spotweb.fleet.models import Host
from spotweb.reclaim.models import Reclaim
from spotweb.reclaim.planner import Placement
from spotweb.servers import lifecycle
from spotweb.servers.models import Run, Server


def entries(server_ids: Collection[str], **extra: Any) -> list[dict[str, Any]]:
    rows = Server.objects.filter(id__among=server_ids).order_by("id").values_list("id", "name", "host__name")
    return [{"id": server_id, "name": name, "host": host, **extra} for server_id, name, host in rows]


def weighed(placements: Sequence[Placement]) -> dict[str, Any]:
    """The `victims` and `alternatives` of a reclaim that makes these placements possible."""
    victims = {victim.candidate.server: victim for placement in placements for victim in placement.victims}
    options = next((placement.options for placement in placements if placement.victims), ())
    names = dict(Host.objects.filter(id__among=[option.host for option in options]).values_list("id", "name"))
    return {
        "victims": [
            entry | {"why": victims[entry["id"]].reason, "cost": round(victims[entry["id"]].cost, 1)}
            for entry in entries(victims)
        ],
        "alternatives": [
            {
                "host": names[option.host],
                "servers": [victim.candidate.server for victim in option.victims],
                "cost": round(option.cost, 1),
            }
            for option in options
        ],
    }


def carry_out(reclaim: Reclaim, actor: Actor) -> None:
    """Call in the `exclusive` transaction that made the decision, so that no promotion can slip in between."""
    reclaim.id, reclaim.actor, reclaim.reason = ids.new_id("rcl", reclaim.at), actor.staff or actor.name, actor.reason
    by_reason = defaultdict(list)
    for victim in reclaim.victims:
        by_reason[victim["why"]].append(victim["id"])
    for why, server_ids in by_reason.items():
        platform = Actor(PLATFORM.name, actor.staff, actor.reason)
        lifecycle.reclaim(server_ids, platform, why=why, reclaim_id=reclaim.id).check()
    # The notices began a moment after the decision.
    noticed = Run.objects.live().filter(server__among=[victim["id"] for victim in reclaim.victims])
    reclaim.ready_at = max(reclaim.ready_at, noticed.aggregate(last=Max("force_at"))["last"] or reclaim.ready_at)
    reclaim.save(force_insert=True)
