"""A sample workload whose shutdown never ends. `counter.out` on its disk shows how many seconds it got."""

import itertools
import signal
import time
from pathlib import Path


def count_for_ever(*_: object) -> None:
    for seconds in itertools.count():
        Path("counter.draft").write_text(f"{seconds}\n")
        Path("counter.draft").replace("counter.out")
        print(f"shutting down for {seconds} s", flush=True)
        time.sleep(1)


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, count_for_ever)
    print("idle until the OS shutdown", flush=True)
    while True:
        signal.pause()
