"""A month's spans, added up. Pages, the API and CSV all show this one calculation.

- Both ends of a span are cut down to the whole second, so spans that meet are billed without gap or overlap.
- Money is whole millionths of the currency until it is shown. Each line is rounded once, half up, and every
  total is a sum of lines.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from decimal import Decimal
from functools import cached_property
from itertools import accumulate, groupby
from operator import itemgetter
from typing import Any, NamedTuple

from django.db.models import BigIntegerField, F, Q, QuerySet
from django.db.models.functions import Cast, Coalesce, Greatest, Least, Round

from spotweb.accounts.models import Project
from spotweb.core import money, sql
from spotweb.metering.models import MINIMUM, Span
from spotweb.metering.months import Month

HOUR, DAY = 3600, 86_400
MILLIONTH = Decimal("0.000001")
CLASSES = ("standard", "spot")
COLUMNS = (
    *("month", "project", "server", "name", "plan", "class", "seconds", "hourly_price", "standard_price"),
    *("amount", "standard_amount", "saving", "currency"),
)


def decimal(millionths: int) -> Decimal:
    return MILLIONTH * millionths


class Line(NamedTuple):
    """One server's time in one class at one price."""

    project_id: int
    server_id: str
    server_name: str
    plan: str
    spot: bool
    hourly_price: int
    standard_price: int
    seconds: int
    amount: int
    #: What the same time would have cost as a standard server.
    standard_amount: int


class Total(NamedTuple):
    seconds: int
    amount: Decimal
    standard_amount: Decimal

    @classmethod
    def of(cls, lines: list[Line]) -> Total:
        seconds, amount, standard_amount = (sum(map(itemgetter(column), lines)) for column in (-3, -2, -1))
        return cls(seconds, decimal(amount), decimal(standard_amount))

    @property
    def saving(self) -> Decimal:
        return self.standard_amount - self.amount

    @property
    def saving_percent(self) -> int:
        return round(100 * self.saving / self.standard_amount) if self.standard_amount else 0


class Day(NamedTuple):
    date: date
    spot: Decimal
    standard: Decimal
    saving: Decimal


@dataclass
class Statement:
    spans: QuerySet[Span]
    month: Month
    #: Now, or an earlier moment. Nothing after it is billed, although a span's end can lie ahead.
    as_of: datetime

    @property
    def until(self) -> datetime:
        return min(max(self.as_of.replace(microsecond=0), self.month.start), self.month.end)

    @property
    def final(self) -> bool:
        """A minimum is billed from when the server began to wait, so a month can still grow just after its end."""
        return self.as_of >= self.month.end + MINIMUM

    @property
    def billed(self) -> QuerySet[Span]:
        """The spans that reach into the month."""
        if self.until == self.month.start:
            return self.spans.none()
        return self.spans.filter(Q(ended_at=None) | Q(ended_at__gt=self.month.start), started_at__lt=self.until)

    @property
    def in_order(self) -> QuerySet[Span]:
        """As `billed`, oldest first. With the ids first, SQLite reads the table once through and sorts nothing."""
        return Span.objects.filter(id__in=self.billed.values("id")).order_by("id")

    @cached_property
    def lines(self) -> list[Line]:
        """Oldest server first."""
        seconds: dict[tuple[Any, ...], int] = {}
        for row in self._rows:
            key = row[:-2]
            seconds[key] = seconds.get(key, 0) + row[-1] - row[-2]
        lines = [
            Line._make((*key, time, _cost(key[-2] * time), _cost(key[-1] * time)))
            for key, time in seconds.items()
            if time
        ]
        return sorted(lines, key=itemgetter(1))

    @cached_property
    def total(self) -> Total:
        return Total.of(self.lines)

    @cached_property
    def by_class(self) -> dict[str, Total]:
        return {CLASSES[spot]: Total.of([line for line in self.lines if line.spot == spot]) for spot in (True, False)}

    @cached_property
    def by_server(self) -> list[list[Line]]:
        return [list(lines) for _server, lines in groupby(self.lines, itemgetter(1))]

    @cached_property
    def by_project(self) -> dict[str, Total]:
        lines = defaultdict(list)
        for line in self.lines:
            lines[self.project_names[line.project_id]].append(line)
        return {name: Total.of(lines[name]) for name in sorted(lines)}

    @cached_property
    def days(self) -> list[Day]:
        """Every day of the month. Each is rounded by itself, so their sum can differ from the total by a trifle."""
        count = (self.month.end - self.month.start).days
        by_price = defaultdict(list)
        for row in self._rows:
            by_price[row[-5:-2]].append(row)
        costs = [[0, 0, 0] for _ in range(count)]
        for (spot, price, standard_price), rows in by_price.items():
            for cost, seconds in zip(costs, _seconds_by_day(map(itemgetter(-2, -1), rows), count), strict=False):
                cost[0 if spot else 1] += price * seconds
                cost[2] += (standard_price - price) * seconds
        first = self.month.start.date()
        return [Day(first + timedelta(day), *(decimal(_cost(part)) for part in cost)) for day, cost in enumerate(costs)]

    def rows(self, lines: Iterable[Line]) -> Iterator[tuple[Any, ...]]:
        """Lines as they are shown, in the order of `COLUMNS`."""
        month, currency, projects = str(self.month), money.currency(), self.project_names
        for project, server, name, plan, spot, price, standard_price, seconds, amount, standard_amount in lines:
            figures = map(decimal, (price, standard_price, amount, standard_amount, standard_amount - amount))
            yield month, projects[project], server, name, plan, CLASSES[spot], seconds, *figures, currency

    def show(self, lines: Iterable[Line]) -> list[dict[str, Any]]:
        return [dict(zip(COLUMNS, row, strict=True)) for row in self.rows(lines)]

    @cached_property
    def project_names(self) -> dict[int, str]:
        projects = Project.objects.filter(id__among={line.project_id for line in self.lines})
        return dict(projects.values_list("id", "name"))

    @cached_property
    def _rows(self) -> list[tuple[Any, ...]]:
        """Each span's first seven fields of a `Line`, then its start and end in seconds from the month's start."""
        if self.until == self.month.start:
            return []
        prices = (Cast(Round(F(name) * 10**6), BigIntegerField()) for name in ("hourly_price", "standard_price"))
        first, last = int(self.month.start.timestamp()), int(self.until.timestamp())
        seconds = (
            Greatest(sql.Second("started_at"), first) - first,
            Least(Coalesce(sql.Second("ended_at"), last), last) - first,
        )
        identity = "project", "server_id", "server_name", "plan", "spot"
        return sql.plain_rows(self.in_order.values_list(*identity, *prices, *seconds))


def _cost(price_seconds: int) -> int:
    return (price_seconds + HOUR // 2) // HOUR


def _seconds_by_day(stretches: Iterable[tuple[int, int]], days: int) -> list[int]:
    """A stretch counts as the whole days from its first up to its last, corrected at both ends."""
    running, corrections = [0] * (days + 1), [0] * (days + 1)
    for start, end in stretches:
        running[start // DAY] += 1
        running[end // DAY] -= 1
        corrections[start // DAY] -= start % DAY
        corrections[end // DAY] += end % DAY
    return [count * DAY + correction for count, correction in zip(accumulate(running), corrections, strict=True)]
