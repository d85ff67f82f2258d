"""What operators do to take capacity back.

Each reclaim is all or nothing. A dry run returns the same decision unsaved. Confirming with the victims
that a preview showed refuses, with the new preview, if the decision would now hit any others.
"""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

from django.db.models import F, Max
from django.db.models.functions import Coalesce
from django.utils.translation import gettext as _

from spotweb.accounts.access import Actor
from spotweb.accounts.models import Project
from spotweb.core import timebase
from spotweb.core.database import exclusive
from spotweb.core.refusals import Invalid, Refusal
from spotweb.events import log
from spotweb.events.types import Type
from spotweb.fleet import hosts
from spotweb.fleet.models import Host, Plan, Pool
from spotweb.reclaim import decisions
from spotweb.reclaim.models import Hold, Reclaim
from spotweb.reclaim.planner import Planner
from spotweb.servers import lifecycle, reasons
from spotweb.servers.models import Run
from spotweb.servers.states import Action, Ending
from spotweb.servers.verdicts import judge

MAX_ROOM_COUNT = 1000
HOLD_SECONDS, MAX_HOLD_SECONDS = 3600, 7 * 86_400


@dataclass(frozen=True)
class Intent:
    """Who asks, with their reason, and whether they mean it yet."""

    actor: Actor
    dry_run: bool = False
    expected_victims: Collection[str] | None = None


class StalePreview(Refusal):
    def __init__(self, preview: Reclaim) -> None:
        message = _("Things have changed since the preview, so nothing was reclaimed. Check the new one.")
        super().__init__("stale_preview", message, preview=as_json(preview))
        self.preview = preview


@exclusive()
def reclaim_servers(server_ids: Collection[str], intent: Intent) -> Reclaim:
    reclaim = _of_servers(Reclaim.Trigger.SERVERS, server_ids, reasons.NAMED)
    _settle(reclaim, intent)
    return reclaim


@exclusive()
def drain(host: Host, intent: Intent) -> Reclaim:
    """Cordon a host and reclaim its spot servers."""
    running = list(Run.objects.live().filter(host=host).values_list("server", flat=True))
    reclaim = _of_servers(Reclaim.Trigger.DRAIN, running, reasons.DRAIN)
    reclaim.host = host
    if _settle(reclaim, intent):
        cordon(host, intent.actor)
    return reclaim


@exclusive()
def make_room(
    pool: Pool, plan: Plan, count: int, intent: Intent, project: Project | None = None, hold_seconds: int = HOLD_SECONDS
) -> Reclaim:
    """Free and hold room for standard servers. It is held for `hold_seconds` from when it is ready."""
    now = timebase.now()
    planner = Planner(pool.hosts.filter(retired=False), now)
    placements = []
    for made in range(count):
        placement = planner.place(plan.size, plan.disk_gib, spot=False)
        if placement is None:
            message = _("Pool %(pool)s can make room for only %(made)d of plan %(plan)s, so nothing was reclaimed.")
            raise Refusal("no_capacity", message % {"pool": pool.name, "plan": plan.name, "made": made})
        placements.append(placement)
    placements = planner.spare(placements)
    ready_at = max(placement.ready_at or now for placement in placements)
    asked = {"pool": pool, "plan": plan, "count": count, "project": project}
    reclaim = Reclaim(trigger=Reclaim.Trigger.ROOM, at=now, ready_at=ready_at, **asked, **decisions.weighed(placements))
    if _settle(reclaim, intent):
        terms: dict[str, Any] = {"created_at": now, "expires_at": reclaim.ready_at + timedelta(seconds=hold_seconds)}
        terms |= plan.size._asdict()
        Hold.objects.bulk_create(
            Hold(reclaim=reclaim, host=placement.host, plan=plan, project=project, disk_gib=plan.disk_gib, **terms)
            for placement in placements
        )
    return reclaim


@exclusive()
def release_room(reclaim: Reclaim, actor: Actor) -> None:
    """Let go of what a reclaim still holds. Its notices stand."""
    if reclaim.holds.all().delete()[0]:
        log.record(Type.HOLD_RELEASED, None, actor, reclaim=reclaim.id)


@exclusive()
def cordon(host: Host, actor: Actor) -> None:
    host.holds.all().delete()
    _mark(host, actor, cordoned=True)


@exclusive()
def uncordon(host: Host, actor: Actor) -> None:
    """Also takes back a host that was declared lost."""
    _mark(host, actor, cordoned=False, lost=False)
    hosts.summon(hosts.TEND, [host.pk])


@exclusive()
def declare_lost(host: Host, actor: Actor) -> None:
    """An operator's word stands in for the driver's: the host's guests are off, and its disks are gone."""
    if not Host.objects.get(id=host.pk).unreachable:
        raise Refusal("invalid_state", _("This host still answers, so its guests may be running. Drain it instead."))
    cordon(host, actor)
    _mark(host, actor, lost=True)
    lifecycle.confirm_off(list(host.runs.filter(ended_at=None).values_list("id", flat=True)), Ending.HOST_LOST, actor)
    lifecycle.confirm_removed(list(host.servers.values_list("id", flat=True)))


def as_json(reclaim: Reclaim) -> dict[str, Any]:
    return {
        "id": reclaim.id or None,
        "trigger": reclaim.trigger,
        "at": timebase.rfc3339(reclaim.at),
        "ready_at": timebase.rfc3339(reclaim.ready_at),
        **{name: getattr(reclaim, name) for name in ("victims", "already_under_notice", "skipped", "alternatives")},
        "actor": reclaim.actor,
        "reason": reclaim.reason,
    }


def _of_servers(trigger: Reclaim.Trigger, server_ids: Collection[str], why: str) -> Reclaim:
    now, outcome = timebase.now(), judge(server_ids, Action.RECLAIM)
    skipped = [entry | {"reason": outcome.refused[entry["id"]].message} for entry in decisions.entries(outcome.refused)]
    if unknown := sorted(set(outcome.refused) - {entry["id"] for entry in skipped}):
        raise Invalid({"servers": _("There is no server with the id %(ids)s.") % {"ids": ", ".join(unknown[:5])}})
    return Reclaim(
        trigger=trigger,
        at=now,
        ready_at=_all_off_at(outcome.changed, outcome.unchanged, now),
        victims=decisions.entries(outcome.changed, why=why),
        already_under_notice=decisions.entries(outcome.unchanged),
        skipped=skipped,
    )


def _all_off_at(victims: Collection[str], noticed: Collection[str], now: datetime) -> datetime:
    runs = Run.objects.live()
    seconds = runs.filter(server__among=victims).aggregate(most=Max(F("notice_seconds") + F("grace_seconds")))["most"]
    latest = runs.filter(server__among=noticed).aggregate(last=Max(Coalesce("off_by", "force_at")))["last"]
    return max(now + timedelta(seconds=seconds or 0), latest or now)


def _settle(reclaim: Reclaim, intent: Intent) -> bool:
    """Carry the reclaim out, unless this is a preview. Returns whether it was."""
    if intent.dry_run:
        return False
    if not intent.actor.reason.strip():
        raise Invalid({"reason": _("A reclaim needs a reason.")})
    expected = intent.expected_victims
    if expected is not None and set(expected) != {victim["id"] for victim in reclaim.victims}:
        raise StalePreview(reclaim)
    decisions.carry_out(reclaim, intent.actor)
    return True


def _mark(host: Host, actor: Actor, **flags: bool) -> None:
    if Host.objects.filter(id=host.pk).exclude(**flags).update(**flags):
        log.record(Type.INVENTORY_UPDATED, None, actor, entry=f"host {host.name}", changes=flags)
