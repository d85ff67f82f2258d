"""Azure's Scheduled Events, under `metadata/`. Approving one is a write, and so is left to `approvals`."""

from collections.abc import Mapping
from datetime import datetime
from email.utils import format_datetime
from typing import Any
from uuid import NAMESPACE_URL, uuid5

from spotweb.compat.metadata.replies import json, notice, text
from spotweb.servers.states import Status
from spotweb.wire.metadata import Guest, Reply, Request

QUIET, SCHEDULED, STARTED, OVER = range(4)


def answer(request: Request, path: str, guest: Guest) -> Reply | None:
    if request.headers.get("metadata", "").lower() != "true":
        return json({"error": "Send the header Metadata: true."}, 400)
    if not request.query.get("api-version"):
        return json({"error": "Add the parameter api-version, such as 2020-07-01."}, 400)
    match request.method, path:
        case "GET", "scheduledevents":
            return json(document(guest), shows_notice=True)
        case "POST", "scheduledevents":
            return None
        case "GET", "instance/compute/name":  # what handlers look for in an event's Resources
            return text(guest.name)
        case _, "scheduledevents" | "instance/compute/name":
            return json({"error": f"{request.method} on this path is not supported by spotweb."}, 405)
    return json({"error": "This path is not supported by spotweb."}, 404)


def document(guest: Guest) -> dict[str, Any]:
    """The incarnation is counted from the run and its phase, so it rises with each change and is stored nowhere."""
    status, run = notice(guest), guest.status["run"] if guest.status else 1
    phase = _phase(status) if status else QUIET
    events = [_event(guest, status, phase)] if status and phase != OVER else []
    return {"DocumentIncarnation": 1 + (run - 1) * OVER + phase, "Events": events}


def event_id(guest: Guest) -> str | None:
    status = notice(guest)
    return str(uuid5(NAMESPACE_URL, f"spotweb:{guest.id}/{status['run']}")) if status else None


def _phase(status: Mapping[str, Any]) -> int:
    if status["status"] == Status.TERMINATED:
        return OVER
    return STARTED if status["shutdown_sent_at"] or status["now"] >= status["terminate_at"] else SCHEDULED


def _event(guest: Guest, status: Mapping[str, Any], phase: int) -> dict[str, Any]:
    scheduled = phase == SCHEDULED
    return {
        "EventId": event_id(guest),
        "EventType": "Preempt",
        "EventStatus": "Scheduled" if scheduled else "Started",
        "EventSource": "Platform",
        "ResourceType": "VirtualMachine",
        "Resources": [guest.name],
        "NotBefore": format_datetime(datetime.fromisoformat(status["terminate_at"]), usegmt=True) if scheduled else "",
        "Description": "",
        "DurationInSeconds": -1,
    }
