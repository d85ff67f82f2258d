"""How groups are doing, as the API, the pages and the admin show it."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from django.db.models import QuerySet, TextChoices
from django.utils.translation import gettext_lazy as _

from spotweb.events.models import Event
from spotweb.events.types import Type
from spotweb.groups import members
from spotweb.groups.models import Group

HISTORY = 8


class Health(TextChoices):
    READY = "ready", _("Ready")
    SCALING = "scaling", _("Scaling")
    SHORT = "short", _("Short")


@dataclass(frozen=True)
class Standing:
    group: Group
    census: members.Census

    @property
    def missing(self) -> int:
        return max(self.group.size - self.census.serving, 0)

    @property
    def health(self) -> Health:
        if self.missing and self.group.shortage:
            return Health.SHORT
        return Health.READY if self.census.running == self.census.serving == self.group.size else Health.SCALING

    @property
    def is_short(self) -> bool:
        return self.health == Health.SHORT

    @property
    def next_try_at(self) -> datetime | None:
        return self.group.due_at if self.is_short else None


def listed() -> QuerySet[Group]:
    return Group.objects.select_related("project", "plan", "image")


def of_each(groups: Sequence[Group]) -> list[Standing]:
    counts = members.count(groups)
    return [Standing(group, counts[group.pk]) for group in groups]


def of(group: Group) -> Standing:
    return of_each([group])[0]


def history(group: Group) -> list[Event]:
    """Its latest changes and shortages, newest first. One query for each type, so that each can follow an index."""
    events = Event.objects.filter(project=group.project_id, at__gte=group.created_at, data__group=group.name)
    types = Type.GROUP_CREATED, Type.GROUP_UPDATED, Type.GROUP_SHORT
    latest = [event for type in types for event in events.filter(type=type).order_by("-id")[:HISTORY]]
    return sorted(latest, key=lambda event: -event.pk)[:HISTORY]
