"""What the three notice protocols share."""

from collections.abc import Mapping
from typing import Any

import orjson

from spotweb.wire.metadata import Guest, Reply


def notice(guest: Guest) -> Mapping[str, Any] | None:
    """The spot status, if the current run has had a notice. An owner's own stop or delete is none."""
    return guest.status if guest.status and guest.status["notified_at"] else None


def text(body: str, status: int = 200, headers: Mapping[str, str] = {}, *, shows_notice: bool = False) -> Reply:
    """With no newline at the end, since handlers compare the whole body."""
    return Reply(status, body.encode(), {"Content-Type": "text/plain; charset=utf-8", **headers}, shows_notice)


def json(body: Any, status: int = 200, *, shows_notice: bool = False) -> Reply:
    return Reply(status, orjson.dumps(body), {"Content-Type": "application/json"}, shows_notice)
