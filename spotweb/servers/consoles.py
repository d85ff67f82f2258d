"""A guest's output is copied from its host while someone is watching, and once more when it goes off."""

from contextlib import suppress
from datetime import timedelta

from spotweb.core import timebase
from spotweb.core.database import release_connection
from spotweb.drivers.base import Driver, Guest, Unreachable
from spotweb.events import outbox
from spotweb.fleet import hosts
from spotweb.servers.models import Console, Server

FETCH = "console.fetch"
FRESH = timedelta(seconds=1)


def read(server: Server) -> str:
    """The latest copy. It also asks for a fresh one, so a page that polls stays current."""
    console, now = Console.objects.filter(server=server).first() or Console(server=server), timebase.now()
    host, run = server.host, server.run
    watchable = host and run and not run.ended_at and host.has_guests
    if host and watchable and not (console.asked_at and now - console.asked_at < FRESH):
        _store(Console(server=server, asked_at=now), "asked_at")
        outbox.enqueue([outbox.Order(FETCH, server.id, f"{FETCH}:{host.pk}", hosts.queue_of(host.machine))])
    return console.text


def fetch(server_id: str) -> None:
    run = Server.objects.select_related("run__host", "run__server").get(id=server_id).run
    if run and not run.ended_at:
        with suppress(Unreachable), hosts.open_driver(run.host) as driver:
            keep(driver, Guest(server_id, run.server.name, run.number))


def keep(driver: Driver, guest: Guest) -> None:
    if driver.has_guests:
        release_connection()
        if text := driver.console(guest).replace("\0", ""):
            _store(Console(server_id=guest.id, text=text), "text")


def _store(console: Console, field: str) -> None:
    Console.objects.bulk_create([console], update_conflicts=True, unique_fields=["server"], update_fields=[field])
