"""The simulated driver, noting when each shutdown reaches it."""

import os
import time
from functools import cached_property

from spotweb.drivers.simulated import SimulatedDriver


class StopwatchDriver(SimulatedDriver):
    @cached_property
    def handed(self):
        return []

    def shutdown(self, guest):
        self.handed.append(f"{guest.id} {time.time()}\n")
        super().shutdown(guest)

    def close(self):
        record = os.open(os.environ["STOPWATCH"], os.O_WRONLY | os.O_APPEND | os.O_CREAT)
        os.write(record, "".join(self.handed).encode())
        os.close(record)
