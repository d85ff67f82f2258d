"""Lays out a stacked bar chart. Positions are percentages, so it fits any width while its text keeps its size."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal
from math import ceil, floor, log10
from typing import Any

from django_stubs_ext import StrOrPromise

Number = int | float | Decimal


@dataclass(frozen=True)
class Block:
    series: int
    y: float
    height: float


@dataclass(frozen=True)
class Bar:
    x: float
    blocks: list[Block]
    summary: str


@dataclass(frozen=True)
class Chart:
    title: StrOrPromise
    legend: list[StrOrPromise]
    bars: list[Bar]
    bar_width: float
    #: The value at the top of the scale, and halfway up.
    scale: tuple[str, str]
    #: The first, middle and last label.
    ticks: list[str]


def bars(title: StrOrPromise, labels: Sequence[str], series: Mapping[Any, Sequence[Number]]) -> Chart:
    """One bar for each label, with up to four series stacked in it."""
    columns = list(zip(*series.values(), strict=True))
    top = _round_up(max((float(sum(column)) for column in columns), default=0))
    slot, drawn = 100 / max(len(labels), 1), []
    for place, (label, column) in enumerate(zip(labels, columns, strict=True)):
        blocks, y = [], 100.0
        for index, value in enumerate(column):
            if height := float(value) / top * 100:
                y -= height
                blocks.append(Block(index, round(y, 2), round(height, 2)))
        values = ", ".join(f"{name} {value}" for name, value in zip(series, column, strict=True))
        drawn.append(Bar(round((place + 0.15) * slot, 2), blocks, f"{label}: {values}"))
    ticks = [labels[place] for place in sorted({0, len(labels) // 2, len(labels) - 1})] if labels else []
    return Chart(title, list(series), drawn, round(slot * 0.7, 2), (f"{top:.10g}", f"{top / 2:.10g}"), ticks)


def _round_up(value: float) -> float:
    """To a round number whose half is round too."""
    if value <= 0:
        return 2
    step = 2 * 10.0 ** floor(log10(value))
    return ceil(value / step) * step
