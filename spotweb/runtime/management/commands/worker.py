from importlib import import_module
from typing import Any

from django.conf import settings

from spotweb.fleet import hosts
from spotweb.runtime import preflight, processes, worker
from spotweb.runtime.management.base import SpotwebCommand


class Command(SpotwebCommand):
    help = "Drive hosts, and send mail and webhooks. Any number may run."

    def handle(self, *args: Any, **options: Any) -> None:
        preflight.warn_of_defaults()
        # Mail needs the URLs, and loading them then would stall every job during the first notice.
        import_module(settings.ROOT_URLCONF)
        processes.run_apart(worker.run, f"The worker is running on machine {hosts.this_machine()}.")
