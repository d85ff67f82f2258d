import time
from typing import Any

from spotweb.accounts.access import PLATFORM
from spotweb.core.database import exclusive, release_connection
from spotweb.fleet import hosts
from spotweb.runtime import preflight, processes, schedule, worker
from spotweb.runtime.management.base import SpotwebCommand
from spotweb.servers import lifecycle
from spotweb.servers.models import Run, Server
from spotweb.servers.states import Status


class Command(SpotwebCommand):
    help = "Shut down this machine's process guests, keeping their disks. Works whether or not spotweb is running."

    def handle(self, *args: Any, **options: Any) -> None:
        preflight.require_database()
        preflight.require_fitting_process()
        here = Server.objects.filter(host__machine=hosts.this_machine())
        running = Run.objects.live().filter(server__in=here).values_list("server__name", flat=True)
        with exclusive():
            # A spotweb that is running may boot others meanwhile, such as a group's replacements.
            leaving = running.filter(id__among=list(running.values_list("id", flat=True)))
            # A notice is a promise that only its owner can shorten, so those guests keep their time.
            stoppable = here.exclude(run__status=Status.TERMINATING)
            lifecycle.stop(list(stoppable.values_list("id", flat=True)), PLATFORM)
        with processes.running(processes.load_clock(schedule.WINDING_DOWN), worker.load()) as stop:
            waiting: list[str] = []
            since = time.monotonic()
            while not stop.wait(0.2) and (names := sorted(leaving.all())):
                if names != waiting and time.monotonic() - since > 1:
                    waiting = names
                    self.stdout.write(f"Waiting for {', '.join(names)}. Each is forced off when its time is up.")
                release_connection()
        left = running.count()
        self.stdout.write(f"{left} still running." if left else "No guest is running on this machine.")
        processes.leave(1 if left else 0)
