"""Process guests on a host that hangs, or refuses connections, while a file in its folder says so."""

import time

from spotweb.drivers.base import Unreachable
from spotweb.drivers.process import ProcessDriver


class MoodyDriver(ProcessDriver):
    def look(self, guests):
        while (self.folder / "hang").exists():
            (self.folder / "hanging").touch()
            time.sleep(0.1)
        if (self.folder / "refuse").exists():
            raise Unreachable("connection refused")
        return super().look(guests)
