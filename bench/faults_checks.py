"""What must hold after a fault run. Each check yields its violations.

They compare three accounts: what clients were told, what the database says, and what the guests saw.
"""

from collections import Counter, defaultdict
from itertools import accumulate, pairwise
from math import inf

RECOVERY_SECONDS = 5
#: How late a guest on a busy machine may note a signal. Only the length of its grace is judged with this.
SLACK_SECONDS = 0.5


class Evidence:
    def __init__(self, cluster, traffic, witnesses, received, faults):
        self.traffic, self.faults = traffic, faults
        self.runs = cluster.rows("SELECT * FROM servers_run ORDER BY id")
        self.servers = cluster.rows("SELECT id, state FROM servers_server")
        self.hosts = cluster.rows("SELECT id, name, vcpus, strays FROM fleet_host")
        self.spans = cluster.rows("SELECT * FROM metering_span ORDER BY started_at, ended_at")
        self.events = Counter(cluster.rows("SELECT server_id, run, type FROM events_event"))
        self.letters = cluster.rows("SELECT letter_id, run_id FROM notify_letter_runs")
        self.mailed = Counter(int(mail["Message-ID"].strip("<").split(".")[0]) for mail in cluster.smtp.messages)
        self.deliveries = cluster.rows("SELECT id, run_id FROM webhooks_delivery")
        self.posted = Counter(int(message_id.rpartition("_")[2]) for message_id in received)
        self.guests = cluster.site.guests()
        self.disks = list(cluster.site.data.glob("guests/*/*"))
        #: By server and run: when the guest was booted, signalled and so on.
        self.seen = defaultdict(lambda: defaultdict(list))
        for path in witnesses.iterdir():
            for what, at in map(str.split, path.read_text().splitlines()):
                self.seen[path.stem, int(path.suffix[1:])][what].append(float(at))

    def witness(self, run):
        return self.seen.get((run.server_id, run.number), defaultdict(list))

    def noticed(self):
        return [run for run in self.runs if run.notified_at]

    def lateness(self):
        """How long after its time, or after the outage that it fell into, each guest was signalled or forced."""
        for run in self.noticed():
            seen = self.witness(run)
            touches = [(run.terminate_at, min(seen["signalled"] + seen["died"], default=inf))]
            touches += [(run.off_by, min(seen["died"], default=inf))] if run.off_by else []
            for due, done in touches:
                outages = [fault.recovered for fault in self.faults if fault.stops_work and fault.began < done]
                yield run, done - max([due.timestamp(), *seen["booted"], *outages])


def no_guest_was_touched_early(evidence):
    for run in evidence.runs:
        seen = evidence.witness(run)
        deadline = run.terminate_at.timestamp() if run.terminate_at else inf
        allowed = min(deadline, evidence.traffic.deleted_at.get(run.server_id, inf))
        if (touched := min(seen["signalled"] + seen["died"], default=inf)) < allowed:
            yield f"{_name(run)} was touched {allowed - touched:.3f} s early"
        grace = run.grace_seconds if run.notified_at else run.stop_seconds
        if grace and seen["died"] and seen["booted"] and not seen["obeyed"]:
            got = seen["died"][0] - min(seen["signalled"], default=inf)
            if got < grace - SLACK_SECONDS or seen["died"][0] < allowed + grace:
                yield f"{_name(run)} was forced off after {got:.3f} s of its {grace} s"


def no_notice_was_lost_or_doubled(evidence):
    given = Counter(run.server_id for run in evidence.noticed() if run.why == "named")
    if given != evidence.traffic.notices:
        yield f"replies and records differ on {(given - evidence.traffic.notices) + (evidence.traffic.notices - given)}"
    for run in evidence.runs:
        expected = int(bool(run.notified_at))
        if (count := evidence.events[run.server_id, run.number, "spot.notice"]) != expected:
            yield f"{_name(run)} has {count} notice events"
    ways = {"emails": (evidence.letters, evidence.mailed), "webhooks": (evidence.deliveries, evidence.posted)}
    for way, (messages, arrived) in ways.items():
        # A repeat under the same id is the same message: a sender that dies cannot know that it arrived.
        told = Counter(run_id for message, run_id in messages if arrived[message])
        yield from (f"{_name(run)} got {told[run.id]} {way}" for run in evidence.noticed() if told[run.id] != 1)


def no_termination_was_lost_or_doubled(evidence):
    for run in evidence.runs:
        count = evidence.events[run.server_id, run.number, "spot.terminated"]
        if not run.ended_at or count != int(bool(run.status)):
            yield f"{_name(run)} ended at {run.ended_at}, with {count} final events"
        elif min(evidence.witness(run)["died"], default=0) > run.ended_at.timestamp() + SLACK_SECONDS:
            yield f"{_name(run)} was recorded as off while its guest lived"
        if run.cause == "failure":
            yield f"{_name(run)} failed: {run.ending}"
    once = ("spot.shutdown_sent", "spot.forced", "spot.promoted", "server.started", "server.deleted")
    yield from (f"{key} is logged {n} times" for key, n in evidence.events.items() if key[2] in once and n > 1)


def no_request_was_lost_or_doubled(evidence):
    if differing := {server.id for server in evidence.servers} ^ evidence.traffic.created:
        yield f"replies and records differ on the creation of {differing}"
    if differing := {run.server_id for run in evidence.runs if run.promoted_at} ^ evidence.traffic.promoted:
        yield f"replies and records differ on the promotion of {differing}"
    if evidence.traffic.statuses[500]:
        yield f"{evidence.traffic.statuses[500]} requests got a 500"


def no_host_was_overcommitted(evidence):
    for host in evidence.hosts:
        runs = [run for run in evidence.runs if run.host_id == host.id and run.ended_at]
        booked = [(run.opened_at, run.ended_at, run.vcpus) for run in runs]
        lives = [(evidence.witness(run), run.vcpus) for run in runs]
        lived = [(seen["booted"][0], min(seen["died"], default=inf), vcpus) for seen, vcpus in lives if seen["booted"]]
        for account, intervals in (("records", booked), ("guests", lived)):
            changes = sorted(change for start, end, n in intervals for change in ((start, n), (end, -n)))
            if (peak := max(accumulate(n for _, n in changes), default=0)) > host.vcpus:
                yield f"by its {account}, {host.name} had {peak} of {host.vcpus} vCPUs in use"


def no_guest_was_orphaned(evidence):
    yield from (f"process {guest.pid} still runs" for guest in evidence.guests)
    yield from (f"the disk {disk.name} is left" for disk in evidence.disks)
    yield from (f"{server.id} is still {server.state}" for server in evidence.servers if server.state != "deleted")
    known = {(run.server_id, run.number) for run in evidence.runs}
    for key, seen in evidence.seen.items():
        if key not in known or len(seen["booted"]) > 1:
            yield f"{key} has no record, or booted twice"


def no_time_was_billed_twice(evidence):
    spans = defaultdict(list)
    for span in evidence.spans:
        spans[span.server_id].append(span)
    for server, own in spans.items():
        if not all(span.ended_at for span in own):
            yield f"{server} has an open span"
        elif any(earlier.ended_at > later.started_at for earlier, later in pairwise(own)):
            yield f"{server} has spans that overlap"


def overdue_work_was_done_within_5_s(evidence):
    for number, fault in enumerate(evidence.faults, 1):
        if fault.catch_up > RECOVERY_SECONDS:
            yield f"after fault {number} ({fault.kind}), overdue work took {fault.catch_up:.1f} s"
    yield from (f"{_name(run)} was {late:.1f} s late" for run, late in evidence.lateness() if late > RECOVERY_SECONDS)


CHECKS = [
    no_guest_was_touched_early,
    no_notice_was_lost_or_doubled,
    no_termination_was_lost_or_doubled,
    no_request_was_lost_or_doubled,
    no_host_was_overcommitted,
    no_guest_was_orphaned,
    no_time_was_billed_twice,
    overdue_work_was_done_within_5_s,
]


def violations(evidence):
    return {check.__name__.replace("_", " "): list(check(evidence)) for check in CHECKS}


def _name(run):
    return f"{run.server_id} run {run.number}"
