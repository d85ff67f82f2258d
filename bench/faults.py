"""The fault run: two each of web, clock and worker under steady traffic, while one part after another is broken.

    python -m bench.faults [--faults 200] [--seed 1] [--keep FOLDER]

200 faults take about a quarter of an hour. The seed fixes the faults and the clients' dice; the timing is real.
No fault begins until all the work that was overdue at the last recovery is done, and that wait is measured.
A process that was killed alone stays dead meanwhile, so its peer must take over. SIGTERM ends the run
early, with its checks.
"""

import argparse
import json
import os
import signal
import statistics
import sys
import tempfile
import time
from datetime import UTC, datetime
from pathlib import Path
from random import Random
from typing import NamedTuple

import redis

from bench import faults_checks
from bench.faults_traffic import Traffic
from tests.harness.cluster import production
from tests.harness.receiver import Receiver
from tests.harness.services import until

COMMANDS = ("web", "clock", "worker")
#: Those that leave nothing able to act, so that deadlines must wait for the recovery.
OUTAGES = ["kill both clocks", "kill both workers", "restart Redis", "restart PostgreSQL"]
KINDS = ["kill one web", "kill one clock", "kill one worker", "empty Redis", "stop SMTP", *OUTAGES]
INVENTORY = """
pools = [
  {{ name = "main", notice_seconds = 1, grace_seconds = 1, stop_seconds = 1 }},
  {{ name = "strict", notice_seconds = 2, grace_seconds = 0, stop_seconds = 1 }},
]
hosts = [
  {{ name = "main-1", pool = "main", driver = "process", vcpus = 6, memory_mib = 6144 }},
  {{ name = "main-2", pool = "main", driver = "process", vcpus = 4, memory_mib = 4096 }},
  {{ name = "strict-1", pool = "strict", driver = "process", vcpus = 5, memory_mib = 5120 }},
]
plans = [
  {{ name = "small", vcpus = 1, memory_mib = 1024, hourly_price = "0.04", spot_hourly_price = "0.01" }},
  {{ name = "large", vcpus = 2, memory_mib = 2048, hourly_price = "0.08", spot_hourly_price = "0.02" }},
]
images = [{{ name = "witness", command = {command} }}]
projects = [{{ name = "acme", spot_quota = 100000, standard_quota = 100000 }}]
"""
OVERDUE = """
SELECT FROM servers_run WHERE ended_at IS NULL AND (
    booted_at IS NULL AND opened_at <= %(at)s OR shutdown_sent_at IS NULL AND terminate_at <= %(at)s OR off_by <= %(at)s
)
UNION ALL SELECT FROM servers_run WHERE mail_due AND notified_at <= %(at)s
UNION ALL SELECT FROM notify_letter WHERE accepted_at IS NULL AND created_at <= %(at)s
UNION ALL SELECT FROM webhooks_delivery WHERE delivered_at IS NULL AND created_at <= %(at)s
UNION ALL SELECT FROM events_job WHERE run_at <= %(at)s
"""


class Fault(NamedTuple):
    kind: str
    began: float
    #: When the service answered again, or the new processes said that they ran. At once, where a peer lived on.
    recovered: float
    catch_up: float

    @property
    def stops_work(self):
        return self.kind in OUTAGES


def run(folder, kinds, random, on_fault=lambda number, fault: None):
    """Returns the evidence, for `faults_checks`."""
    witnesses = Path(folder, "witnesses")
    witnesses.mkdir(parents=True)
    command = [sys.executable, "-I", "-S", str(Path(__file__).with_name("faults_guest.py")), str(witnesses)]
    inventory = INVENTORY.format(command=json.dumps(command))
    with Receiver() as receiver, production(folder, inventory) as cluster:
        cluster.start(*((command, number) for command in COMMANDS for number in (0, 1)))
        webhook = {"url": receiver.url, "events": ["spot.notice"]}
        cluster.site.api(cluster.owner_token).post("webhooks", json=webhook).raise_for_status()
        faults = []
        with Traffic(cluster, Random(random.random())) as traffic:
            until(lambda: traffic.notices, 60, "the first notice")
            for kind in kinds:
                time.sleep(random.uniform(0, 0.5))
                faults.append(_strike(cluster, kind, random))
                on_fault(len(faults), faults[-1])
        _wind_down(cluster, traffic)
        return faults_checks.Evidence(cluster, traffic, witnesses, [call.id for call in receiver.calls], faults)


def _strike(cluster, kind, random):
    began, number = time.time(), random.randrange(2)
    seconds = random.choices([0.5, 2, 12], [15, 10, 1])[0]  # the longest outlasts every lease and heartbeat
    left_dead = []
    match kind.split():
        case ["kill", "one", command]:
            left_dead = [(command, number)]
            cluster.kill(*left_dead)
        case ["kill", "both", commands]:
            both = [(commands.removesuffix("s"), number) for number in (0, 1)]
            cluster.kill(*both)
            cluster.start(*both)
        case ["empty", _]:
            with redis.Redis.from_url(cluster.redis.url) as client:
                while time.time() < began + 0.5:  # a message is seldom there for long
                    client.flushall()
                    time.sleep(0.002)
        case [_, name]:
            service = {"Redis": cluster.redis, "PostgreSQL": cluster.postgres, "SMTP": cluster.smtp}[name]
            service.stop()
            time.sleep(seconds)
            service.start()
    recovered = datetime.now(UTC)
    until(lambda: not cluster.rows(OVERDUE, {"at": recovered}), 120, f"the work that was overdue after: {kind}")
    fault = Fault(kind, began, recovered.timestamp(), time.time() - recovered.timestamp())
    cluster.start(*left_dead)
    return fault


def _wind_down(cluster, traffic):
    """Let the notices run out, then delete every server, so that whatever is left is an orphan."""
    until(lambda: not cluster.rows("SELECT FROM servers_run WHERE status = 'terminating'"), 60, "the last notices")
    for server in traffic.servers():
        traffic.delete(server)
    until(lambda: not traffic.servers(), 60, "the last deletions")
    until(lambda: not cluster.rows(OVERDUE, {"at": datetime.now(UTC)}), 60, "the last mail")
    assert all(process.poll() is None for process in cluster.processes.values()), "a process ended by itself"


def report(evidence, violations):
    lines = ["| Fault | Times | Overdue work done after recovery: median | worst |", "|---|---|---|---|"]
    for kind in KINDS:
        if waits := [fault.catch_up for fault in evidence.faults if fault.kind == kind]:
            lines.append(f"| {kind} | {len(waits)} | {statistics.median(waits):.2f} s | {max(waits):.2f} s |")
    lines += ["", "| Check | Violations |", "|---|---|"]
    lines += [f"| {name} | {len(found)} |" for name, found in violations.items()]
    figures = {
        "faults": len(evidence.faults),
        "servers created": len(evidence.servers),
        "guests booted": len(evidence.seen),
        "promotions": len(evidence.traffic.promoted),
        "notices": len(evidence.noticed()),
        "guests forced off": sum(run.ending == "forced" for run in evidence.runs),
        "latest signal or force-off, outages aside": f"{max(late for _, late in evidence.lateness()):.2f} s",
        "emails": len(evidence.mailed),
        "emails repeated under the same Message-ID": evidence.mailed.total() - len(evidence.mailed),
        "webhook messages repeated under the same id": evidence.posted.total() - len(evidence.posted),
        "guests signalled twice": sum(len(seen["signalled"]) > 1 for seen in evidence.seen.values()),
        "replies": evidence.traffic.statuses.total(),
        "replies that were 503": evidence.traffic.statuses[503],
    }
    lines += ["", "| In all | |", "|---|---|", *(f"| {name} | {figure} |" for name, figure in figures.items())]
    return "\n".join([*lines, "", *(f"- {violation}" for found in violations.values() for violation in found)])


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--faults", type=int, default=200)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--keep", type=Path, help="a new folder, in which the log and the guests' records stay")
    options = parser.parse_args()

    def progress(number, fault):
        print(
            f"{number}. {fault.kind}: caught up in {fault.catch_up:.2f} s, load {os.getloadavg()[0]:.1f}",
            file=sys.stderr,
        )

    random = Random(options.seed)
    kinds = [kind for _ in range(0, options.faults, len(KINDS)) for kind in random.sample(KINDS, len(KINDS))]
    del kinds[options.faults :]
    signal.signal(signal.SIGTERM, lambda *_: kinds.clear())
    with tempfile.TemporaryDirectory() as scratch:
        evidence = run(options.keep.resolve() if options.keep else scratch, kinds, random, progress)
    violations = faults_checks.violations(evidence)
    print(report(evidence, violations))
    sys.exit(any(violations.values()))


if __name__ == "__main__":
    main()
