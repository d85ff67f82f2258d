"""Who is in a group, and how they leave it.

A member is a server that carries the group's name and is not being deleted. It serves while it is on or
on its way up and has no notice. Only serving members count towards the size. A deleted server keeps the
name as a record, which a later group of the same name ignores.
"""

from collections.abc import Collection, Sequence
from datetime import datetime
from typing import NamedTuple

from django.db.models import Case, Count, Q, QuerySet, When

from spotweb.accounts.access import PLATFORM, Actor
from spotweb.core import timebase
from spotweb.events.types import Type
from spotweb.groups.models import Group
from spotweb.servers import journal, lifecycle
from spotweb.servers.models import Server
from spotweb.servers.states import DOWN, GONE, PREEMPTIONS, UP, Cause, State, Status

PRESENT = Q(state__in=[state for state in State if state not in GONE], group__gt="")
UNDER_NOTICE = Q(run__status=Status.TERMINATING)
SERVING = Q(state__in=(*UP, State.PENDING)) & ~UNDER_NOTICE
PROMOTED = Q(run__promoted_at__isnull=False)


class Census(NamedTuple):
    running: int = 0
    #: Booting, or waiting for room that is being freed.
    starting: int = 0
    under_notice: int = 0
    #: The serving members that pay standard prices.
    standard: int = 0

    @property
    def serving(self) -> int:
        return self.running + self.starting

    @property
    def spot(self) -> int:
        return self.serving - self.standard


def of(group: Group) -> QuerySet[Server]:
    return Server.objects.filter(PRESENT, project=group.project_id, group=group.name)


def listed(group: Group) -> QuerySet[Server]:
    """Those under notice first, then the oldest."""
    servers = of(group).select_related("run").prefetch_related("pool", "host")
    return servers.order_by(Case(When(UNDER_NOTICE, then=0), default=1), "id")


def count(groups: Sequence[Group]) -> dict[int, Census]:
    """By group id, in one query."""
    servers = Server.objects.filter(
        PRESENT, project__among={group.project_id for group in groups}, group__among={group.name for group in groups}
    )
    running = Q(state=State.RUNNING)
    kinds = SERVING & running, SERVING & ~running, UNDER_NOTICE, SERVING & Q(spot=False)
    counts = {name: Count("id", filter=kind) for name, kind in zip(Census._fields, kinds, strict=True)}
    found = {row[:2]: Census(*row[2:]) for row in servers.values_list("project", "group").annotate(**counts)}
    return {group.pk: found.get((group.project_id, group.name), Census()) for group in groups}


def see_off(group: Group) -> list[datetime]:
    """Let go of members that are off, or that their owner has taken in hand.

    Returns when each was created of those that went off unasked. The policy applies only to a notice, so
    they keep their disks. One that never booted has nothing to keep, and is deleted.
    """
    leavers = of(group).filter(Q(state__in=DOWN) | Q(parked=True) | Q(run__number__gt=1))
    if not leavers.exists():
        return []
    casualties = leavers.filter(Q(run=None) | Q(run__number=1) & ~Q(run__cause__in=PREEMPTIONS), parked=False)
    created = list(casualties.values_list("created_at", flat=True))
    lifecycle.delete(ids(casualties.filter(run__booted_at=None).exclude(PROMOTED)), PLATFORM)
    detach(group, ids(leavers), PLATFORM)
    return created


def scale_in(group: Group, surplus: int | None, actor: Actor) -> None:
    """Delete the oldest serving members, or all. Promoted ones go last, and are only detached."""
    serving = of(group).filter(SERVING).order_by("id")
    doomed = ids(serving.exclude(PROMOTED)[:surplus])
    lifecycle.delete(doomed, actor, cause=Cause.SCALE_IN)
    detach(group, ids(serving.filter(PROMOTED)[: surplus and surplus - len(doomed)]), actor)


def detach(group: Group, server_ids: Collection[str], actor: Actor) -> None:
    Server.objects.filter(id__among=server_ids).update(group="")
    journal.record(server_ids, Type.GROUP_LEFT, timebase.now(), actor, group=group.name)


def ids(servers: QuerySet[Server]) -> list[str]:
    return list(servers.values_list("id", flat=True))
