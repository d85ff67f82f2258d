from collections.abc import Collection
from datetime import datetime
from typing import Any

from django.db.models import F

from spotweb.accounts.access import Actor
from spotweb.events import log
from spotweb.events.types import Type
from spotweb.servers.models import Server


def record(ids: Collection[str], type: Type, at: datetime, actor: Actor, /, **data: Any) -> None:
    """One event for each of these servers, in its current run."""
    if ids:
        identity = {"project": F("project"), "server_id": F("id"), "server_name": F("name"), "run": F("run__number")}
        log.record_each(Server.objects.filter(id__among=ids), type, at, actor, data, **identity)
