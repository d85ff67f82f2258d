"""Which events a webhook wants: types such as "spot.notice", and families such as "spot.*"."""

from collections.abc import Collection

from django.utils.translation import gettext as _

from spotweb.core.refusals import Invalid
from spotweb.events.types import Type

STAFF_ONLY = ("inventory.", "user.")
TYPES = [type for type in Type if not type.startswith(STAFF_ONLY)]


def family(type: str) -> str:
    return f"{type.partition('.')[0]}.*"


FAMILIES = list(dict.fromkeys(map(family, TYPES)))
NAMES = [*FAMILIES, *(type.value for type in TYPES)]


def checked(events: Collection[str]) -> list[str]:
    if unknown := [name for name in events if name not in NAMES]:
        problem = _("%(name)s is not an event type. The choices are: %(choices)s.")
        raise Invalid({"events": problem % {"name": ascii(unknown[0][:60]), "choices": ", ".join(NAMES)}})
    return [name for name in NAMES if name in events]


def types(events: Collection[str]) -> list[Type]:
    return [type for type in TYPES if not events or type in events or family(type) in events]
