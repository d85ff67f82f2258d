import re
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

from django.utils.translation import gettext as _

from spotweb.core.refusals import Invalid

PATTERN = r"^2[0-9]{3}-(0[1-9]|1[0-2])$"


class Month(NamedTuple):
    """A calendar month in UTC."""

    year: int
    number: int

    @classmethod
    def of(cls, moment: datetime) -> Month:
        moment = moment.astimezone(UTC)
        return cls(moment.year, moment.month)

    @classmethod
    def parse(cls, text: str | None, now: datetime) -> Month:
        """As people ask for one. Nothing means the current month."""
        if not text:
            return cls.of(now)
        if not re.fullmatch(PATTERN, text):
            raise Invalid({"month": _("Give a month as YYYY-MM, such as %(month)s.") % {"month": str(cls.of(now))}})
        return cls(int(text[:4]), int(text[5:]))

    def __str__(self) -> str:
        return f"{self.year}-{self.number:02d}"

    @property
    def start(self) -> datetime:
        return datetime(self.year, self.number, 1, tzinfo=UTC)

    @property
    def end(self) -> datetime:
        return self.next.start

    @property
    def next(self) -> Month:
        return Month.of(self.start + timedelta(days=31))

    @property
    def previous(self) -> Month:
        return Month.of(self.start - timedelta(days=1))
