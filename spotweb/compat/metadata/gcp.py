"""Compute Engine's metadata server, under `computeMetadata/`."""

import math
import re
from collections.abc import Callable
from hashlib import blake2s

from spotweb.compat.metadata.replies import notice, text
from spotweb.wire.metadata import Guest, Hold, Reply, Request

FLAVOR = {"Metadata-Flavor": "Google"}
PREEMPTED = "v1/instance/preempted"
VALUES: dict[str, Callable[[Guest], str]] = {
    PREEMPTED: lambda guest: "TRUE" if notice(guest) else "FALSE",
    "v1/instance/scheduling/preemptible": lambda guest: "TRUE" if guest.spot else "FALSE",
    "v1/instance/maintenance-event": lambda guest: "NONE",
    "v1/instance/name": lambda guest: guest.name,
    "v1/instance/hostname": lambda guest: guest.name,
}
#: Each parameter, the values that it takes, and those in words.
PARAMETERS = {
    "wait_for_change": (re.compile("true|false", re.IGNORECASE), "true or false"),
    "timeout_sec": (re.compile("[0-9]{1,9}"), "a whole number of seconds"),
    "last_etag": (re.compile(".*"), "an ETag"),
    "alt": (re.compile("text"), "text"),
}


def answer(request: Request, path: str, guest: Guest) -> Reply | Hold:
    if refusal := _refusal(request, path):
        return refusal
    read, query = VALUES[path], request.query

    def reply(guest: Guest) -> Reply:
        value = read(guest)
        return text(value, headers={**FLAVOR, "ETag": _etag(value)}, shows_notice=path == PREEMPTED)

    if query.get("wait_for_change", "").lower() != "true":
        return reply(guest)
    value = read(guest)
    # Without an ETag, a script that connects or reconnects just after its notice would wait right through it.
    known = query.get("last_etag") or _etag("FALSE" if path == PREEMPTED else value)
    if known != _etag(value):
        return reply(guest)
    return Hold(float(query.get("timeout_sec", math.inf)), lambda guest: read(guest) != value, reply)


def _refusal(request: Request, path: str) -> Reply | None:
    if request.headers.get("metadata-flavor") != "Google":
        return text("Send the header Metadata-Flavor: Google.", 403, FLAVOR)
    if path not in VALUES:
        return text("This path is not supported by spotweb.", 404, FLAVOR)
    if request.method != "GET":
        return text(f"{request.method} on this path is not supported by spotweb.", 405, FLAVOR)
    for name, value in request.query.items():
        if name not in PARAMETERS:
            return text(f"The parameter {name[:100]!r} is not supported by spotweb.", 400, FLAVOR)
        pattern, words = PARAMETERS[name]
        if not pattern.fullmatch(value):
            return text(f"{name} must be {words}.", 400, FLAVOR)
    return None


def _etag(value: str) -> str:
    return blake2s(value.encode(), digest_size=8).hexdigest()
