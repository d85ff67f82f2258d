from typing import Any

from spotweb.fleet import hosts
from spotweb.runtime import preflight, processes, worker
from spotweb.runtime.management.base import SpotwebCommand


class Command(SpotwebCommand):
    help = "Drive hosts, and send mail and webhooks. Any number may run."

    def handle(self, *args: Any, **options: Any) -> None:
        preflight.warn_of_defaults()
        processes.run_apart(worker.load, f"The worker is running on machine {hosts.this_machine()}.")
