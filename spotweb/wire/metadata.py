"""How the lane asks for the answer to a request under `/meta/<secret>/`.

The lane checks the host and the secret, reads the server, and does the waiting. What it calls is a pure
function: it runs on the event loop, so it must not touch the database.
"""

from collections.abc import Callable, Collection, Mapping
from typing import Any, NamedTuple

from spotweb.core import compiled
from spotweb.servers import status
from spotweb.servers.models import Server
from spotweb.servers.status import Reading


class Guest(NamedTuple):
    """The server that a metadata secret belongs to, as it is now."""

    id: str
    name: str
    plan: str
    pool: str
    #: Empty unless it is on and its driver knows one.
    address: str
    #: Whether it is a spot server now, which a promoted one is not.
    spot: bool
    #: The body of `spot-status`. None for a server that was never spot.
    status: Mapping[str, Any] | None


class Request(NamedTuple):
    method: str
    secret: str
    #: What follows the secret and its slash, decoded.
    path: str
    query: Mapping[str, str]
    #: With names in lower case.
    headers: Mapping[str, str]


class Reply(NamedTuple):
    status: int
    body: bytes
    headers: Mapping[str, str]
    #: It tells the guest of its notice, if there is one, and so is proof that the guest saw it.
    shows_notice: bool = False


class Hold(NamedTuple):
    """Wait until `until` is true of the guest, or for `seconds` at most, and answer with `then`."""

    seconds: float
    until: Callable[[Guest], bool]
    then: Callable[[Guest], Reply]


#: None passes the request on to Django, with its body.
Answerer = Callable[[Request, Guest], Reply | Hold | None]


_FACTS = compiled.SetQuery(
    lambda ids: Server.objects.filter(id__in=ids).values_list(
        "id", "name", "plan__name", "pool__name", "run__address", "run__ended_at", "spot"
    )
)


def guests(server_ids: Collection[str]) -> dict[str, tuple[Guest, Reading]]:
    facts, readings = _FACTS.rows(server_ids), status.read(server_ids)
    return {
        server_id: (
            Guest(server_id, name, plan, pool, "" if ended else address or "", bool(spot), readings[server_id].shown),
            readings[server_id],
        )
        for server_id, name, plan, pool, address, ended, spot in facts
    }


def guest(server_id: str) -> Guest:
    return guests([server_id])[server_id][0]
