"""What `up` costs: how soon it answers, and what it uses while nothing happens. The demo's guests poll each second.

python -m bench.idle
"""

import tempfile
import time

import httpx
import psutil

from tests.harness.site import Site

IDLE_SECONDS = 30


def cpu_seconds(process):
    return sum(process.cpu_times()[:2])


def main():
    print("| Start | Answers after | Processor time until then | Idle, of one core | Memory (RSS) |")
    print("|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder, Site(folder) as site:
        for start, options in {"first": [], "second": [], "with the demo's four guests": ["--demo"]}.items():
            began, up = time.monotonic(), site.serve("up", *options)
            httpx.get(site.url, follow_redirects=True, trust_env=False, timeout=60).raise_for_status()
            process, seconds = psutil.Process(up.pid), time.monotonic() - began
            starting = cpu_seconds(process)
            time.sleep(5)
            before = cpu_seconds(process)
            time.sleep(IDLE_SECONDS)
            share, memory = (cpu_seconds(process) - before) / IDLE_SECONDS, process.memory_info().rss / 1e6
            print(f"| {start} | {seconds:.1f} s | {starting:.1f} s | {share:.1%} | {memory:.0f} MB |", flush=True)
            up.terminate()
            up.wait()


if __name__ == "__main__":
    main()
