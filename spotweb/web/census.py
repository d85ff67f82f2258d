"""How many of a project's servers stand where."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from django.db.models import Count, QuerySet
from django.db.models.functions import Coalesce

from spotweb.accounts.models import Project
from spotweb.fleet.models import Plan, Pool
from spotweb.servers.models import Run, Server
from spotweb.servers.states import DOWN, UP, State, Status

FACETS = ("state", "class", "status", "pool", "plan")
#: The status of a spot server in these states, unless it is up and under notice.
IMPLIED = dict.fromkeys(UP, Status.OK) | dict.fromkeys((*DOWN, State.DELETED), Status.TERMINATED)


@dataclass(frozen=True)
class Census:
    #: By the values of `FACETS`.
    counts: Counter[tuple[str, ...]]

    def total(self, chosen: Mapping[str, str]) -> int:
        """As many as `ServerFilter` lists for these choices."""
        return sum(count for key, count in self.counts.items() if _matches(key, chosen))

    def by(self, facet: str, chosen: Mapping[str, str] | None = None) -> Counter[str]:
        """What each value of one facet would list, given the choices made in the others."""
        position, totals = FACETS.index(facet), Counter[str]()
        for key, count in self.counts.items():
            if _matches(key, {**(chosen or {}), facet: key[position]}):
                totals[key[position]] += count
        return totals


def take(project: Project, servers: QuerySet[Server]) -> Census:
    """Joining every server to its run is slow, so only those whose state does not imply their status are joined."""
    pools, plans = dict(Pool.objects.values_list("id", "name")), dict(Plan.objects.values_list("id", "name"))
    counts: Counter[tuple[str, ...]] = Counter()

    def count(spot: bool, states: Iterable[str], *columns: str, **more: object) -> Iterator[tuple[Any, ...]]:
        rows = servers.filter(state__in=states, spot__in=[spot], **more)  # SQLite seeks by `IN`, but not by `NOT spot`
        for state, pool, plan, *rest in rows.values_list("state", "pool", "plan", *columns).annotate(Count("spot")):
            yield state, (pools.get(pool, ""), plans.get(plan, "")), *rest

    for state, where, number in count(True, IMPLIED):
        counts[state, "spot", IMPLIED[state], *where] = number
    if (noticed := under_notice(project).order_by()).exists():
        for state, where, number in count(True, UP, run__in=noticed):
            counts[state, "spot", Status.OK, *where] -= number
            counts[state, "spot", Status.TERMINATING, *where] = number
    for spot, states in (True, set(State) - set(IMPLIED)), (False, set(State)):
        for state, where, status, number in count(spot, states, "run__status"):
            counts[state, "spot" if spot else "standard", status or "", *where] += number
    return Census(+counts)


def under_notice(project: Project) -> QuerySet[Run]:
    """Soonest first."""
    # The times lead to the index. The status tells PostgreSQL how few rows to expect.
    noticed = Run.objects.live().filter(project=project, notified_at__isnull=False, status=Status.TERMINATING)
    return noticed.order_by(Coalesce("off_by", "terminate_at"), "id")


def _matches(key: tuple[str, ...], chosen: Mapping[str, str]) -> bool:
    if key[0] == State.DELETED and not chosen.get("state"):
        return False
    return all(chosen.get(facet) in (None, "", value) for facet, value in zip(FACETS, key, strict=True))
