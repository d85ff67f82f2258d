"""Everything that happens in the background: the clock's steps, and the workers' jobs."""

from collections.abc import Callable
from datetime import datetime
from typing import NamedTuple

from spotweb.api import idempotency
from spotweb.events import outbox
from spotweb.fleet import hosts
from spotweb.groups import comeback, scaling
from spotweb.notify import post, waves
from spotweb.reclaim import waiting
from spotweb.runtime import housekeeping, trail
from spotweb.servers import consoles, deadlines, lifecycle, provisioner, reconciler
from spotweb.webhooks import deliveries


class Step(NamedTuple):
    #: Touches only the database. It may return when it next has something to do.
    run: Callable[[], datetime | None]
    #: The longest it goes without running.
    every_seconds: float
    #: Whether it also runs whenever an event is logged.
    on_change: bool = False


STEPS = [
    Step(deadlines.advance, 2, on_change=True),
    Step(waiting.admit, 4, on_change=True),
    Step(deliveries.fan_out, 4, on_change=True),
    Step(scaling.reconcile, 4, on_change=True),
    Step(comeback.retry, 4, on_change=True),
    Step(waiting.place_again, 2),
    Step(hosts.flag_silent, 4),
    Step(trail.write, 3),
    Step(waiting.expire_holds, 60),
    Step(deliveries.prune, 3600),
    Step(idempotency.prune, 3600),
    Step(housekeeping.clear_sessions, 3600),
    Step(housekeeping.prune_letters, 3600),
    Step(housekeeping.prune_kept_mail, 3600),
    Step(housekeeping.prune_heartbeats, 3600),
]
#: Those that never boot a guest.
WINDING_DOWN = [step for step in STEPS if step.run in (deadlines.advance, deliveries.fan_out)]

HANDLERS: dict[str, outbox.Handler] = {
    hosts.TEND: reconciler.tend,
    hosts.PROVISION: provisioner.provision,
    consoles.FETCH: consoles.fetch,
    lifecycle.ANNOUNCE.kind: waves.announce,
    post.SEND: post.send,
    deliveries.SEND: deliveries.send,
}
