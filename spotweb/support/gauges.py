"""Capacity by class, as bars."""

from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

from django.utils.translation import gettext_lazy as _
from django_stubs_ext import StrOrPromise

from spotweb.reclaim.capacity import Load

CLASSES = {
    "standard": _("Standard"),
    "spot": _("Spot"),
    "leaving": _("Being freed"),
    "held": _("Promised"),
    "free": _("Free"),
    "closed": _("Out of service"),
}
#: The fields of `Size`, each with its unit.
RESOURCES = ((_("vCPUs"), 1), (_("Memory (GiB)"), 1024), (_("GPUs"), 1))


class Part(NamedTuple):
    kind: str
    label: StrOrPromise
    amount: float
    #: In percent of the bar.
    start: float
    width: float


class Gauge(NamedTuple):
    label: StrOrPromise
    total: float
    parts: list[Part]


def of(loads: Iterable[Load]) -> list[Gauge]:
    """One for each resource that these hosts have. Its parts add up to its total."""
    amounts: list[Counter[str]] = [Counter() for _resource in RESOURCES]
    for load in loads:
        sizes = zip(load.host.size, load.used, load.spot, load.room().leaving, load.promised, strict=True)
        idle = "free" if load.host.takes_servers and not load.host.retired else "closed"
        for amount, (total, used, spot, leaving, promised) in zip(amounts, sizes, strict=True):
            # The rest of what is promised is still in use, by those who are leaving.
            held = min(promised, total - used)
            amount.update(standard=used - spot - leaving, spot=spot, leaving=leaving, held=held)
            amount[idle] += total - used - held
    return [_gauge(*resource, amount) for resource, amount in zip(RESOURCES, amounts, strict=True) if amount.total()]


def _gauge(label: StrOrPromise, unit: int, amounts: Counter[str]) -> Gauge:
    parts, start = [], 0.0
    for kind, name in CLASSES.items():
        if amounts[kind] > 0:
            parts.append(Part(kind, name, amounts[kind] / unit, start, 100 * amounts[kind] / amounts.total()))
            start += parts[-1].width
    return Gauge(label, amounts.total() / unit, parts)
