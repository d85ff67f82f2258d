"""How a view hands its request over to the lane, so that no thread waits.

The view decides who may see what, and its reply is complete in itself. The lane only adds time.
"""

from typing import NamedTuple

from django.http.response import HttpResponseBase

from spotweb.wire.feeds import Feed
from spotweb.wire.grants import Grant


class Pause(NamedTuple):
    """Hold the reply back, and ask again when this server changes."""

    grant: Grant
    server_id: str
    seconds: float


class Stream(NamedTuple):
    """Send the reply, and go on with the pages after it."""

    grant: Grant
    feed: Feed
    cursor: int


def attach(response: HttpResponseBase, sequel: Pause | Stream) -> None:
    vars(response)["sequel"] = sequel


def of(response: object) -> Pause | Stream | None:
    return getattr(response, "sequel", None)
