from typing import Any

from spotweb.runtime import processes
from spotweb.runtime.management.base import SpotwebCommand


class Command(SpotwebCommand):
    help = "Pass deadlines and hand jobs to the workers. Any number may run."

    def handle(self, *args: Any, **options: Any) -> None:
        processes.run_apart(processes.load_clock, "The clock is running.")
