"""A short fault run, and proof that each of its checks can fail."""

import copy
from datetime import timedelta
from random import Random

import pytest

from bench import faults, faults_checks


@pytest.fixture(scope="module")
def evidence(tmp_path_factory):
    kinds = [kind for kind in faults.KINDS if "both" not in kind]
    return faults.run(tmp_path_factory.mktemp("faults"), kinds, Random(1))


def test_nothing_is_early_lost_doubled_or_orphaned_after_every_kind_of_fault(evidence):
    violations = faults_checks.violations(evidence)
    print(faults.report(evidence, violations))
    assert not any(violations.values())
    assert len(evidence.noticed()) >= 5
    assert {"clean", "forced"} <= {run.ending for run in evidence.noticed()}


def signal_early(evidence, run):
    evidence.witness(run)["signalled"].append(run.terminate_at.timestamp() - 0.001)


def cut_the_grace(evidence, run):
    evidence.runs[evidence.runs.index(run)] = run._replace(grace_seconds=60)


def repeat_a_notice(evidence, run):
    evidence.events[run.server_id, run.number, "spot.notice"] += 1


def lose_the_mail(evidence, run):
    evidence.mailed.clear()


def lose_a_termination(evidence, run):
    del evidence.events[run.server_id, run.number, "spot.terminated"]


def forget_a_server(evidence, run):
    evidence.servers.pop()


def shrink_the_hosts(evidence, run):
    evidence.hosts = [host._replace(vcpus=0) for host in evidence.hosts]


def boot_a_stranger(evidence, run):
    evidence.seen["srv_stranger", 1]["booted"].append(0)


def bill_twice(evidence, run):
    span = evidence.spans[0]
    evidence.spans.insert(0, span._replace(ended_at=span.started_at + timedelta(seconds=1)))


def recover_slowly(evidence, run):
    evidence.faults[0] = evidence.faults[0]._replace(catch_up=5.1)


@pytest.mark.parametrize(
    ("tamper", "check"),
    [
        (signal_early, faults_checks.no_guest_was_touched_early),
        (cut_the_grace, faults_checks.no_guest_was_touched_early),
        (repeat_a_notice, faults_checks.no_notice_was_lost_or_doubled),
        (lose_the_mail, faults_checks.no_notice_was_lost_or_doubled),
        (lose_a_termination, faults_checks.no_termination_was_lost_or_doubled),
        (forget_a_server, faults_checks.no_request_was_lost_or_doubled),
        (shrink_the_hosts, faults_checks.no_host_was_overcommitted),
        (boot_a_stranger, faults_checks.no_guest_was_orphaned),
        (bill_twice, faults_checks.no_time_was_billed_twice),
        (recover_slowly, faults_checks.overdue_work_was_done_within_5_s),
    ],
)
def test_the_checks_notice_what_they_are_for(evidence, tamper, check):
    forged = copy.deepcopy(evidence, {id(evidence.traffic): evidence.traffic})
    forced = (run for run in forged.noticed() if run.ending == "forced" and forged.witness(run)["booted"])
    tamper(forged, next(run for run in forced if not forged.witness(run)["obeyed"]))
    assert set(check(forged)) - set(check(evidence))
