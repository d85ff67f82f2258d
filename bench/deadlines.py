"""A wave: how soon its notices are committed, and how late its shutdowns reach their drivers.

    python -m bench.deadlines [--servers 10000] [--rounds 3] [--lead 20] [--database sqlite|postgres]

SQLite runs under `up`; PostgreSQL runs as web, clock and worker on Redis. Each round reclaims its servers in
one request. Then the same number of deadlines are run as one Celery `eta` task each, on the same database.
"""

import argparse
import statistics
import subprocess
import sys
import time
from datetime import datetime

from bench.seed import inside, seeded
from tests.harness.services import Redis, until
from tests.harness.site import ROOT

NOTICE_SECONDS = 4
USE_STOPWATCH = """
from spotweb.fleet.models import Host
from spotweb.servers.models import Server
Host.objects.update(driver="bench.deadlines_driver.StopwatchDriver")
print(*Server.objects.order_by("host", "id").values_list("id", flat=True))
"""


def measure(database, count, rounds, lead):
    """Returns each round's (seconds to commit, worst lateness, seconds until all are off), and Celery's lateness."""
    with (
        Redis() as redis,
        seeded(database, servers=count * (rounds + 1), notice_seconds=NOTICE_SECONDS) as (site, tokens),
    ):
        site.environment |= {"PYTHONPATH": str(ROOT), "STOPWATCH": str(site.folder / "handed"), "ETA_BROKER": redis.url}
        ids = site.run("shell", "--no-imports", "-c", USE_STOPWATCH).stdout.split()
        if database == "postgres":
            site.environment["SPOTWEB_BROKER_URL"] = redis.url
            site.spawn("clock")
            site.spawn("worker")
        site.serve("web" if database == "postgres" else "up")
        api = site.api(tokens["operator"])
        until(lambda: api.get(f"{site.url}/healthz").is_success, 60, "the clock and the worker")
        waves = [wave(site, api, ids[number * count :][:count]) for number in range(rounds)]
        for process in site.processes:
            process.terminate()
            process.wait()
        return waves, with_eta_tasks(site, count, lead)


def wave(site, api, ids):
    reply = api.post("reclaims", json={"servers": ids, "reason": "benchmark"}).raise_for_status()
    assert len(reply.json()["victims"]) == len(ids)
    deadline = datetime.fromisoformat(api.get(f"servers/{ids[0]}/spot-status").json()["terminate_at"]).timestamp()
    lateness = worst_lateness(site, deadline, len(ids))
    until(lambda: not api.get("servers?status=terminating&limit=1").json()["results"], 120, "all to be off")
    all_off = time.time() - deadline
    time.sleep(3)  # for the wave's log lines
    return reply.elapsed.total_seconds(), lateness, all_off


def with_eta_tasks(site, count, lead):
    command = [sys.executable, "-m", "celery", "--quiet", "--app", "bench.deadlines_eta", "worker"]
    environment = site.environment | {"DJANGO_SETTINGS_MODULE": "spotweb.settings", "C_FORCE_ROOT": "1"}
    with (site.folder / "log").open("ab") as log:
        worker = subprocess.Popen([*command, "--without-mingle"], env=environment, stdout=log, stderr=log)
    try:
        return worst_lateness(site, float(inside(site, "bench.deadlines_eta", count, lead)), count)
    finally:
        worker.terminate()
        worker.wait()


def worst_lateness(site, deadline, count):
    record, handed = site.folder / "handed", {}
    time.sleep(max(0, deadline - time.time()))
    while len(handed) < count:
        assert time.time() < deadline + 300, f"only {len(handed)} shutdowns reached a driver"
        time.sleep(1)  # seldom, so as to take no time from what is measured
        lines = record.read_text().split("\n")[:-1] if record.exists() else []
        handed = {server: float(at) for server, at in map(str.split, reversed(lines))}
    record.unlink()
    assert min(handed.values()) >= deadline, "a shutdown was early"
    return max(handed.values()) - deadline


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--servers", type=int, default=10_000)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--lead", type=int, default=20, help="seconds for Celery's worker to take in its tasks")
    parser.add_argument("--database", choices=["sqlite", "postgres"])
    options = parser.parse_args()
    print(f"{options.servers:,} servers; median (worst) of {options.rounds} rounds\n")
    print("| Database | Notices committed | Last shutdown handed over | All off within | Celery `eta` | Less late |")
    print("|---|---|---|---|---|---|")
    for database in [options.database] if options.database else ["sqlite", "postgres"]:
        waves, eta = measure(database, options.servers, options.rounds, options.lead)
        columns = list(zip(*waves, strict=True))
        cells = " | ".join(f"{statistics.median(column):.2f} s ({max(column):.2f})" for column in columns)
        print(f"| {database} | {cells} | {eta:.1f} s | {eta / statistics.median(columns[1]):.0f}x |", flush=True)


if __name__ == "__main__":
    main()
