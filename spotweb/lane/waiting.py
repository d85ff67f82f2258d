"""The one loop behind every long-poll."""

import time
from collections.abc import Awaitable, Callable, Mapping
from datetime import datetime
from typing import NamedTuple

from spotweb.core.refusals import Unavailable
from spotweb.lane.exchange import Exchange, Reply
from spotweb.lane.holds import RETRY_SECONDS, Holds
from spotweb.wire.sequels import Pause


class Look(NamedTuple):
    """The reply as things stand, and whether to hold it back."""

    reply: Reply
    pause: Pause | None = None
    #: The proof of notice that sending it gives.
    sighting: Mapping[int, datetime] = {}


async def outwait(holds: Holds, exchange: Exchange, pause: Pause, look: Callable[[], Awaitable[Look]]) -> Look:
    """Look again at each change of the server, until there is no more reason or time to wait."""
    deadline = time.monotonic() + pause.seconds
    with holds.enter(exchange, pause.grant, pause.server_id) as held:
        while True:
            last, seen = time.monotonic() >= deadline, await look()
            failed = seen.reply[0] == Unavailable.status
            # A name may have passed to a newer server meanwhile.
            waiting = seen.pause is not None and seen.pause.server_id == pause.server_id
            if last or not (waiting or failed):
                return seen
            held.grant = (seen.pause or held).grant
            del seen
            await held.sleep(min(deadline, time.monotonic() + RETRY_SECONDS) if failed else deadline)
