"""Pages of a list, numbered in the URL. Nothing is counted: one extra row says whether there is more."""

import re
from dataclasses import dataclass
from typing import Any

from django.db.models import QuerySet
from django.http import HttpRequest
from django.utils.translation import gettext as _

from spotweb.core.refusals import Invalid

SIZE = 50
NUMBER = re.compile(r"[1-9][0-9]{0,5}")


@dataclass(frozen=True)
class Page:
    rows: list[Any]
    number: int
    has_next: bool
    #: The place of its first row in the whole list, from 1.
    first: int
    total: int | None

    @property
    def last(self) -> int:
        return self.first + len(self.rows) - 1


def page(request: HttpRequest, rows: QuerySet[Any], *, size: int = SIZE, total: int | None = None) -> Page:
    number = request.GET.get("page") or "1"
    if not NUMBER.fullmatch(number):
        raise Invalid({"page": _("Give a whole number from 1 to 999999.")})
    start = (int(number) - 1) * size
    found = list(rows[start : start + size + 1])
    return Page(found[:size], int(number), len(found) > size, start + 1, total)
