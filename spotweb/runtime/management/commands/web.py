import multiprocessing
import threading
from functools import partial
from multiprocessing.connection import wait
from typing import Any

from django.conf import settings
from django.core.management import CommandError, CommandParser
from django.db import connection

from spotweb.runtime import http, preflight, processes
from spotweb.runtime.management.base import SpotwebCommand, add_address_arguments


class Command(SpotwebCommand):
    help = "Serve the dashboard, the admin and the API."

    def add_arguments(self, parser: CommandParser) -> None:
        add_address_arguments(parser)
        parser.add_argument("--workers", type=int, default=1, help="processes that share the port (default: 1)")

    def handle(self, *args: Any, host: str, port: int, workers: int, **options: Any) -> None:
        if workers < 1:
            raise CommandError("--workers must be at least 1.")
        address = http.claim_address(host, port)
        preflight.require_database()
        preflight.require_fitting_process()
        self.stdout.write(f"Serving {settings.BASE_URL} on {host}:{port}")
        self.stdout.flush()

        connection.close()  # a connection must not cross a fork
        if connection.vendor == "postgresql":
            connection.close_pool()  # type: ignore[attr-defined]
        serve, fork = http.load(address, port), multiprocessing.get_context("fork")
        siblings = [fork.Process(target=_serve_beside_parent, args=[serve]) for _ in range(workers - 1)]
        for sibling in siblings:
            sibling.start()
        _serve(serve, [sibling.sentinel for sibling in siblings])


def _serve_beside_parent(serve: processes.Part) -> None:
    parent = multiprocessing.parent_process()
    _serve(serve, [parent.sentinel] if parent else [])


def _serve(serve: processes.Part, peers: list[int]) -> None:
    """The processes end together, so a supervisor sees any failure and no orphan keeps the port."""
    with processes.running(partial(_until_any_ends, peers)) as stop:
        serve(stop)
    processes.leave()


def _until_any_ends(peers: list[int], stop: threading.Event) -> None:
    while not stop.is_set() and not wait(peers, timeout=0.5):
        pass
