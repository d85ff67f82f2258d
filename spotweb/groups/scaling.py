"""The clock's step for groups: bring each one that needs it to its size.

A look counts the serving members and acts on the difference in one `exclusive` transaction, so two clocks
cannot overshoot. Standard servers are made only for a standard template, or once `fallback_at` has passed.
"""

from datetime import datetime, timedelta
from functools import partial

from django.db.models.functions import Coalesce
from django.utils.translation import gettext as _

from spotweb.accounts.access import PLATFORM
from spotweb.core import timebase
from spotweb.core.database import exclusive
from spotweb.core.refusals import Refusal
from spotweb.events import log
from spotweb.events.types import Type
from spotweb.groups import backoff, launching, members, news
from spotweb.groups.models import WANT_OF_ROOM, Group, Shortage
from spotweb.servers.models import Run
from spotweb.servers.states import Cause

#: One turn ends after this many groups or servers, so that the clock gets back to its deadlines.
GROUPS_PER_TURN, SERVERS_PER_TURN = 10, 250
#: Strikes are forgotten after this long without one.
MEMORY = timedelta(minutes=30)


def reconcile() -> datetime | None:
    """Returns when it next has something to do."""
    due_at = news.next_due()
    if due_at is None or due_at > (now := timebase.now()):
        return due_at
    budget = SERVERS_PER_TURN
    due = Group.objects.filter(due_at__lte=now).order_by("due_at", "id").values_list("id", flat=True)
    for group_id in due[:GROUPS_PER_TURN]:
        with backoff.on_error(f"group {group_id}", partial(_put_off, group_id)):
            budget -= _look_after(group_id)
        if budget <= 0:
            break
    return now


@exclusive()
def _look_after(group_id: int) -> int:
    """Returns how many servers it set out to make or remove."""
    now = timebase.now()
    group = Group.objects.select_related("plan", "image").filter(id=group_id, due_at__lte=now).first()
    if group is None:
        return 0  # another clock was first
    _note_losses(group, Shortage.RECLAIMED, _reclaimed_since_last_look(group), now)
    _note_losses(group, Shortage.FAILING, members.see_off(group), now)
    missing = group.size - members.of(group).filter(members.SERVING).count()
    batch = min(abs(missing), SERVERS_PER_TURN)
    if missing > 0:
        _fill(group, missing, now)
    else:
        if batch:
            members.scale_in(group, batch, PLATFORM)
        _not_short(group, now if batch < -missing else None)
    group.looked_at = now
    group.save()
    return batch


def _fill(group: Group, missing: int, now: datetime) -> None:
    held = min(group.held, missing) if group.held_until and group.held_until > now else 0
    made, refusal = 0, None
    if missing > held:
        made, refusal = launching.launch(group, min(missing - held, SERVERS_PER_TURN), spot=group.spot)
    missing -= made
    if not refusal and (missing > held or not missing):
        return _not_short(group, now if missing else None)

    reported = group.shortage
    _short(group, refusal or _holding_back(group), now)
    due_at = group.held_until if held and not refusal else backoff.next_try(group.short_since or now, now)
    if group.fallback_at and group.fallback_at <= now:
        # Places held because their servers keep failing would only fail at standard prices.
        wanted = missing - (held if group.held_for == Shortage.FAILING else 0)
        made, refusal = launching.launch(group, min(wanted, SERVERS_PER_TURN), spot=False)
        missing, group.held = missing - made, min(group.held, missing - made)
        if not missing:
            return _not_short(group, None)
        if refusal:
            group.why_short += " " + _("Falling back to standard was refused: %(why)s") % {"why": refusal.message}
        due_at = backoff.next_try(group.fallback_at, now) if refusal or made == wanted else now
    elif group.fallback_at and due_at:
        due_at = min(due_at, group.fallback_at)
    group.due_at = due_at
    if group.shortage != reported:
        facts = {"missing": missing, "code": group.shortage, "why": group.why_short}
        log.record(Type.GROUP_SHORT, group.project_id, PLATFORM, group=group.name, **facts)
    return None


def _short(group: Group, refusal: Refusal, now: datetime) -> None:
    # Only time spent waiting for room counts towards falling back.
    if not group.short_since or (refusal.code in WANT_OF_ROOM and group.shortage not in WANT_OF_ROOM):
        group.short_since = now
    group.shortage, group.why_short = refusal.code, refusal.message


def _not_short(group: Group, due_at: datetime | None) -> None:
    group.shortage, group.why_short, group.short_since, group.due_at = "", "", None, due_at


def _holding_back(group: Group) -> Refusal:
    if group.held_for == Shortage.RECLAIMED:
        why = _("New members were reclaimed soon after they started, %(times)d times in a row.")
    else:
        why = _("New members failed or powered off soon after they started, %(times)d times in a row.")
    return Refusal(group.held_for, why % {"times": group.strikes})


def _reclaimed_since_last_look(group: Group) -> list[datetime]:
    """When each of them was created. A drill says nothing about the pool, so it is left out."""
    runs = Run.objects.filter(project=group.project_id, notified_at__gt=group.looked_at, cause=Cause.RECLAIM)
    return list(runs.filter(server__group=group.name).values_list("server__created_at", flat=True))


def _note_losses(group: Group, kind: Shortage, created: list[datetime], now: datetime) -> None:
    """Hold back the places of members that were lost young. The others are always replaced at once."""
    young = [moment for moment in created if now - moment < backoff.YOUNG]
    if not young:
        return
    if not group.held_until or group.held_until <= now:
        if not group.struck_at or now - group.struck_at > MEMORY:
            group.strikes, group.struck_at = 1, now
        elif max(young) >= group.struck_at:  # a replacement, not one more of the same generation
            group.strikes, group.struck_at = group.strikes + 1, now
        group.held, group.held_until, group.held_for = 0, now + backoff.pause(group.strikes), kind
    group.held += len(young)


def _put_off(group_id: int, until: datetime) -> None:
    why = _("spotweb could not look after this group. Its operator finds the cause in the log.")
    since = Coalesce("short_since", timebase.now())
    Group.objects.filter(id=group_id).update(due_at=until, shortage=Shortage.ERROR, why_short=why, short_since=since)
