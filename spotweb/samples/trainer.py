"""A sample workload that suits a spot server: it works, watches for a notice, and loses nothing.

It counts primes. On a notice, and again on the OS shutdown, it saves its place to its disk. After a
restart it goes on from there. It needs only the standard library and the guest's environment.
"""

import json
import math
import os
import signal
import threading
import urllib.request
from pathlib import Path
from typing import Any

CHECKPOINT = Path("checkpoint.json")
NUMBERS_PER_STEP = 1000


def ask(action: str, method: str = "GET") -> dict[str, Any]:
    """An error is neither "ok" nor a notice, so it reads as nothing and the next step asks again."""
    request = urllib.request.Request(
        f"{os.environ['SPOTWEB_URL']}/api/v2/servers/{os.environ['SPOTWEB_SERVER']}/{action}",
        method=method,
        headers={"Authorization": f"Bearer {os.environ['SPOTWEB_TOKEN']}"},
    )
    try:
        with urllib.request.urlopen(request, timeout=2) as reply:
            return dict(json.load(reply))
    except OSError, ValueError:
        return {}


def save(progress: dict[str, int]) -> None:
    draft = CHECKPOINT.with_suffix(".draft")
    draft.write_text(json.dumps(progress))
    draft.replace(CHECKPOINT)
    print(f"checkpoint saved at step {progress['step']}", flush=True)
    ask("checkpoint", "POST")


def work(progress: dict[str, int]) -> None:
    first = progress["step"] * NUMBERS_PER_STEP
    numbers = range(max(first, 2), first + NUMBERS_PER_STEP)
    progress["primes"] += sum(all(n % divisor for divisor in range(2, math.isqrt(n) + 1)) for n in numbers)
    progress["step"] += 1
    if progress["step"] % 10 == 0:
        print(f"step {progress['step']}: {progress['primes']} primes so far", flush=True)


def main() -> None:
    shutdown = threading.Event()
    signal.signal(signal.SIGTERM, lambda *_: shutdown.set())
    progress = json.loads(CHECKPOINT.read_text()) if CHECKPOINT.exists() else {"step": 0, "primes": 0}
    print(f"resumed from checkpoint at step {progress['step']}" if progress["step"] else "started afresh", flush=True)

    warned = False
    while not shutdown.is_set():
        work(progress)
        status = ask("spot-status")
        if status.get("status") == "terminating" and not warned:
            warned = True
            print(f"notice: shutdown at {status['terminate_at']}", flush=True)
            save(progress)
        shutdown.wait(1)
    print("OS shutdown", flush=True)
    save(progress)


if __name__ == "__main__":
    main()
