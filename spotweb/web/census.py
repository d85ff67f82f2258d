"""How many of a project's servers stand where."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass

from django.db.models import Count, QuerySet
from django.db.models.functions import Coalesce

from spotweb.accounts.models import Project
from spotweb.servers.models import Run, Server
from spotweb.servers.states import State

FACETS = ("state", "class", "status")


@dataclass(frozen=True)
class Census:
    #: By the values of `FACETS`.
    counts: Counter[tuple[str, ...]]

    def total(self, chosen: Mapping[str, str]) -> int:
        """As many as `ServerFilter` lists for these choices."""
        return sum(count for key, count in self.counts.items() if _matches(key, chosen))

    def by(self, facet: str, chosen: Mapping[str, str] | None = None) -> Counter[str]:
        """What each value of one facet would list, given the choices made in the others."""
        values = {key[FACETS.index(facet)] for key in self.counts}
        return +Counter({value: self.total({**(chosen or {}), facet: value}) for value in values})


def take(servers: QuerySet[Server]) -> Census:
    counts: Counter[tuple[str, ...]] = Counter()
    for state, spot, status, count in servers.values_list("state", "spot", "run__status").annotate(count=Count("*")):
        counts[state, "spot" if spot else "standard", status or ""] += count
    return Census(counts)


def under_notice(project: Project) -> QuerySet[Run]:
    """Soonest first."""
    noticed = Run.objects.live().filter(project=project, notified_at__isnull=False)
    return noticed.order_by(Coalesce("off_by", "terminate_at"), "id")


def _matches(key: tuple[str, ...], chosen: Mapping[str, str]) -> bool:
    if key[0] == State.DELETED and not chosen.get("state"):
        return False
    return all(chosen.get(facet) in (None, "", value) for facet, value in zip(FACETS, key, strict=True))
