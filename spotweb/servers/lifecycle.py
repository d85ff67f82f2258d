"""Every change of a server's state or a run's status.

- A verb takes a set of server ids; one server is a set of one. It is one `exclusive` transaction
  that holds the change, its events, its jobs and its usage, and makes no network call.
- Never early: a guest is touched only once its run has an `order`. Only `terminate_at` passing, or
  its owner's wish, gives one. The force-off counts from the signal that really went out.
- Only `confirm_off` ends a run, and so frees its room.
- What drivers report names the run, and is dropped if that run has ended.
"""

from collections.abc import Collection, Iterator, Mapping, Sequence
from datetime import datetime, timedelta

from django.db.models import Case, F, OuterRef, Q, QuerySet, Subquery, Value, When
from django.db.models.functions import Coalesce
from django.utils.translation import gettext as _

from spotweb.accounts.access import GUEST, PLATFORM, Actor
from spotweb.core import bell, sql, timebase
from spotweb.core.database import exclusive
from spotweb.core.refusals import Invalid, Refusal
from spotweb.core.timebase import rfc3339
from spotweb.events import outbox
from spotweb.events.types import Type
from spotweb.fleet import hosts
from spotweb.fleet.size import Size
from spotweb.servers import billing, journal, reasons
from spotweb.servers.models import Run, RunQuerySet, Server
from spotweb.servers.quotas import Allowance
from spotweb.servers.states import DOWN, PREEMPTIONS, UP, Action, Cause, Ending, Order, Policy, State, Status
from spotweb.servers.verdicts import Outcome, judge

ANNOUNCE = outbox.Order("notice.announce", "", "announce", outbox.NOTIFICATIONS)
#: How long past its first ready time a pending server goes on waiting.
PATIENCE = timedelta(minutes=10)
NOT_WAITING = {"waiting_since": None, "ready_at": None, "give_up_at": None}
SPOT_STATUSES = (Status.OK, Status.TERMINATING)


# Coming up. `reclaim.admission` finds the room first.


@exclusive()
def create(servers: Sequence[Server], actor: Actor) -> None:
    """Store new servers of one plan and pool. The same transaction must go on to `boot` or `wait` them."""
    for server in servers:
        server.state, server.handle = State.PENDING, f"{server.project_id}/{server.name}"
    Server.objects.filter(handle__among=[server.handle for server in servers]).update(handle=None)
    Server.objects.bulk_create(servers)
    first = servers[0]
    data = {"plan": first.plan.name, "pool": first.pool.name, "class": first.availability_class}
    journal.record([server.id for server in servers], Type.CREATED, first.created_at, actor, **data)


@exclusive()
def wait(server: Server, host: int, ready_at: datetime, since: datetime, actor: Actor, *, evicted: bool) -> None:
    """Promise a server the room that is being freed on a host, in the queue's place for `since`."""
    now = timebase.now()
    # A minimum that is still owed, which it is for as long as the server waits.
    owed = server.committed_until and (server.waiting_since or server.committed_until > now)
    _servers([server.id]).update(
        state=State.PENDING,
        host=host,
        waiting_since=since,
        ready_at=ready_at,
        give_up_at=server.give_up_at or ready_at + PATIENCE,
        committed_until=now + billing.MINIMUM if evicted else server.committed_until if owed else None,
        failure="",
        restart_at=None,
    )
    journal.record([server.id], Type.PENDING, now, actor, ready_at=rfc3339(ready_at))


@exclusive()
def boot(by_host: Mapping[int, Collection[str]], actor: Actor) -> None:
    """Open the next run of servers for which their hosts have room now."""
    for host, placed in by_host.items():
        _servers(placed).update(host=host)
    ids = [server_id for placed in by_host.values() for server_id in placed]
    now, servers = timebase.now(), _servers(ids)
    # The wait for evicted servers is not billed, so the minimum starts again here.
    billing.owing(servers.filter(state=State.PENDING)).update(committed_until=now + billing.MINIMUM)
    servers.update(state=State.STARTING, failure="", parked=False, restart_at=None, **NOT_WAITING)
    promoted = When(run__promoted_at__isnull=False, then=Value(Status.PROMOTED))
    status = Case(When(spot=True, then=Value(Status.OK)), promoted, default=Value(""))
    _open_runs(ids, now, status=status, promoted_at=F("run__promoted_at"))
    journal.record(ids, Type.STARTING, now, actor)
    hosts.summon(hosts.PROVISION, by_host)


@exclusive()
def give_up(ids: Collection[str]) -> None:
    """Fail pending servers whose room never came. That is not their doing, so they owe no minimum."""
    _servers(ids).update(committed_until=None, failure="no_capacity")
    _leave_queue(ids, State.FAILED)
    journal.record(ids, Type.FAILED, timebase.now(), PLATFORM, failure="no_capacity")


# What people ask for


@exclusive()
def reclaim(ids: Collection[str], actor: Actor, *, why: str, reclaim_id: str = "") -> Outcome:
    outcome = judge(ids, Action.RECLAIM)
    _give_notice(outcome.changed, Cause.RECLAIM, actor, why, reclaim_id)
    return outcome


@exclusive()
def drill(ids: Collection[str], actor: Actor, *, delete: bool = False) -> Outcome:
    """A real preemption at the owner's wish. Where that deletes the server, `delete` must say so."""
    outcome = judge(ids, Action.DRILL)
    if not delete:
        for server_id in _ids(_runs(outcome.changed).filter(preemption=Policy.DELETE)):
            problem = _(
                "This server's policy is delete, so a drill deletes it and its disk. Confirm that you want this."
            )
            outcome.refuse(server_id, Invalid({"delete": problem}))
    _give_notice(outcome.changed, Cause.DRILL, actor, reasons.DRILL)
    return outcome


@exclusive()
def promote(ids: Collection[str], actor: Actor) -> Outcome:
    now, outcome = timebase.now(), judge(ids, Action.PROMOTE)
    _make_standard(outcome, now)
    runs = _runs(outcome.changed)
    runs.update(status=Status.PROMOTED, promoted_at=now)
    billing.start(_ids(runs.exclude(booted_at=None)), now)
    journal.record(outcome.changed, Type.PROMOTED, now, actor)
    return outcome


@exclusive()
def convert(ids: Collection[str], actor: Actor) -> Outcome:
    """Make stopped spot servers standard. Each gets a new record, so that its ended run stays as it was."""
    now, outcome = timebase.now(), judge(ids, Action.CONVERT)
    _make_standard(outcome, now)
    _open_runs(outcome.changed, now, status=Status.PROMOTED, promoted_at=now, ended_at=now)
    journal.record(outcome.changed, Type.PROMOTED, now, actor)
    return outcome


@exclusive()
def release(ids: Collection[str], actor: Actor) -> Outcome:
    outcome = judge(ids, Action.RELEASE)
    _shut_down(outcome.changed, State.STOPPING, Cause.STOPPED, actor)
    return outcome


@exclusive()
def stop(ids: Collection[str], actor: Actor) -> Outcome:
    now, outcome = timebase.now(), judge(ids, Action.STOP)
    _servers(outcome.changed + outcome.unchanged).update(parked=True, restart_at=None)
    journal.record(outcome.changed, Type.STOP_REQUESTED, now, actor)
    journal.record(_leave_queue(outcome.changed, State.STOPPED), Type.STOPPED, now, actor)
    _shut_down(outcome.changed, State.STOPPING, Cause.STOPPED, actor)
    return outcome


@exclusive()
def delete(ids: Collection[str], actor: Actor, *, cause: Cause = Cause.DELETED) -> Outcome:
    """Shut down what is on, then remove the disk. The policy plays no part."""
    now, outcome = timebase.now(), judge(ids, Action.DELETE)
    journal.record(outcome.changed, Type.DELETE_REQUESTED, now, actor, cause=cause)
    _leave_queue(outcome.changed, State.STOPPED)
    off = list(_servers(outcome.changed).filter(state__in=DOWN).values_list("id", flat=True))
    _shut_down(outcome.changed, State.DELETING, cause, actor)

    promoted = Run.objects.filter(id__in=_servers(off).values("run"), status=Status.PROMOTED)
    journal.record(_ids(promoted), Type.TERMINATED, now, actor, cause=cause)
    promoted.update(status=Status.TERMINATED, cause=cause, actor=actor.name, terminated_at=now)
    _remove_disks(off)
    return outcome


# What the clock does


@exclusive()
def pass_deadlines(run_ids: Collection[int]) -> None:
    due = Run.objects.live().filter(id__among=run_ids, due_at__lte=timebase.now())
    hosts.summon(hosts.TEND, _hosts(due))
    due.filter(order=Order.SHUTDOWN).update(order=Order.FORCE, due_at=None)
    _order_shutdown(due)


# What drivers report


@exclusive()
def confirm_boot(run_ids: Collection[int]) -> None:
    now, runs = timebase.now(), _reported(run_ids).filter(booted_at=None)
    ids = _ids(runs)
    billing.start_runs(list(runs.values_list("id", flat=True)), now)
    hosts.summon(hosts.TEND, _hosts(runs))
    runs.update(booted_at=now)
    _servers(ids).filter(state=State.STARTING).update(state=State.RUNNING)
    journal.record(ids, Type.STARTED, now, PLATFORM)


@exclusive()
def confirm_shutdown(run_ids: Collection[int]) -> None:
    """The signal is out. The guest's time starts now, however late that is."""
    now, runs = timebase.now(), _reported(run_ids).filter(order__gt="", shutdown_sent_at=None, forced_at=None)
    for seconds, status, ids in _by_time_allowed(runs):
        off_by = now + timedelta(seconds=seconds)
        _runs(ids).update(order=Order.SHUTDOWN, shutdown_sent_at=now, off_by=off_by, due_at=off_by)
        _servers(ids).filter(state__in=UP).update(state=State.STOPPING)
        type = Type.SPOT_SHUTDOWN_SENT if status in SPOT_STATUSES else Type.SHUTDOWN_SENT
        journal.record(ids, type, now, PLATFORM, seconds=seconds, off_by=rfc3339(off_by))


@exclusive()
def note_unsignalled(run_ids: Collection[int]) -> None:
    """The host answers, but these guests cannot be signalled. Unless that changes, they are forced after their time."""
    now, runs = timebase.now(), _reported(run_ids).filter(order=Order.SHUTDOWN, due_at=None)
    for seconds, _status, ids in _by_time_allowed(runs):
        _runs(ids).update(due_at=now + timedelta(seconds=seconds))
    bell.ring(bell.Topic.CHANGES)


@exclusive()
def confirm_force(run_ids: Collection[int]) -> None:
    """Guests are still on after their time, and the power is about to be cut."""
    now, runs = timebase.now(), _reported(run_ids).filter(order=Order.FORCE, forced_at=None)
    for (status,), ids in sql.alike(runs, "server", "status").items():
        _runs(ids).update(forced_at=now)
        _servers(ids).filter(state__in=UP).update(state=State.STOPPING)
        journal.record(ids, Type.SPOT_FORCED if status in SPOT_STATUSES else Type.FORCED, now, PLATFORM)


@exclusive()
def confirm_off(run_ids: Collection[int], seen: Ending, witness: Actor = GUEST) -> None:
    """End runs whose guests are known to be off. `witness` is named where nobody asked for the end."""
    now = timebase.now()
    fields = "server__state", "status", "preemption", "cause", "actor", "shutdown_sent_at", "forced_at"
    for key, ids in sql.alike(_reported(run_ids), "server", *fields).items():
        state, status, policy, cause, asker, signalled_at, forced_at = key
        ending = _ending(seen, signalled=bool(signalled_at), forced=bool(forced_at))
        cause = cause or (Cause.STOPPED if ending == Ending.CLEAN else Cause.FAILURE)
        actor = Actor(asker, reason=witness.reason) if asker else witness
        doomed = state == State.DELETING or (cause in PREEMPTIONS and policy == Policy.DELETE)
        terminated = status in SPOT_STATUSES or (status == Status.PROMOTED and doomed)
        seconds_used = signalled_at and ((forced_at or now) - signalled_at).total_seconds()
        facts = {"cause": cause, "ending": ending, "forced": ending == Ending.FORCED, "seconds_used": seconds_used}

        record = {"status": Status.TERMINATED, "terminated_at": now} if terminated else {}
        _runs(ids).update(ended_at=now, due_at=None, ending=ending, cause=cause, actor=actor.name, **record)
        billing.stop(ids, now)
        if terminated:
            journal.record(ids, Type.TERMINATED, now, actor, **facts)
        if doomed:
            _remove_disks(ids)
        elif cause == Cause.FAILURE:
            _servers(ids).update(state=State.FAILED, failure=ending)
            journal.record(ids, Type.FAILED, now, actor, failure=ending)
        else:
            returning = Case(When(auto_restart=True, parked=False, then=Value(now))) if cause in PREEMPTIONS else None
            _servers(ids).update(state=State.STOPPED, restart_at=returning)
            journal.record(ids, Type.STOPPED, now, actor, **facts)


@exclusive()
def confirm_removed(ids: Collection[str]) -> None:
    now, servers = timebase.now(), _servers(ids).filter(state=State.DELETING)
    journal.record(list(servers.values_list("id", flat=True)), Type.DELETED, now, PLATFORM)
    servers.update(state=State.DELETED, deleted_at=now, sealed_user_data="")


# Shared steps


def _give_notice(ids: Collection[str], cause: Cause, actor: Actor, why: str, reclaim_id: str = "") -> None:
    groups = sql.alike(_runs(ids), "server", "notice_seconds", "grace_seconds", "preemption")
    if not groups:
        return
    hosts.summon(hosts.TEND, _hosts(_runs(ids)))  # guests under notice are watched more closely
    now = timebase.now()
    for (notice, grace, policy), group in groups.items():
        terminate_at = now + timedelta(seconds=notice)
        times = {"notified_at": now, "terminate_at": terminate_at, "force_at": terminate_at + timedelta(seconds=grace)}
        _runs(group).update(
            status=Status.TERMINATING, cause=cause, actor=actor.name, why=why, reclaim_id=reclaim_id,
            due_at=terminate_at, mail_due=True, **times,
        )  # fmt: skip
        billing.stop(group, terminate_at)
        facts = {"cause": cause, "preemption": policy, "notice_seconds": notice, "grace_seconds": grace, "why": why}
        journal.record(group, Type.NOTICE, now, actor, **facts, **{key: rfc3339(at) for key, at in times.items()})
    outbox.enqueue([ANNOUNCE])


def _shut_down(ids: Collection[str], state: State, cause: Cause, actor: Actor) -> None:
    """Send down those that are on. Under notice this is a release, and the notice's cause stands."""
    now, runs = timebase.now(), _runs(ids)
    released = _ids(runs.filter(status=Status.TERMINATING, order=""))
    journal.record(released, Type.RELEASED, now, actor)
    billing.stop(released, now)
    runs.exclude(status=Status.TERMINATING).update(cause=cause, actor=actor.name)
    _servers(_ids(runs)).update(state=state)
    hosts.summon(hosts.TEND, _hosts(runs))
    _order_shutdown(runs)


def _order_shutdown(runs: RunQuerySet) -> None:
    no_grace = When(Q(status=Status.TERMINATING, grace_seconds=0), then=Value(Order.FORCE))
    runs.filter(order="").update(order=Case(no_grace, default=Value(Order.SHUTDOWN)), due_at=None)


def _by_time_allowed(runs: RunQuerySet) -> Iterator[tuple[int, str, list[str]]]:
    """The seconds that guests have to shut down, with their runs' status and their servers."""
    for (status, grace, stop), ids in sql.alike(runs, "server", "status", "grace_seconds", "stop_seconds").items():
        yield grace if status == Status.TERMINATING else stop, status, ids


def _ending(seen: Ending, *, signalled: bool, forced: bool) -> Ending:
    if seen in (Ending.BOOT_FAILED, Ending.HOST_LOST):
        return seen
    # A guest that dies of the shutdown signal has obeyed it, whatever its exit status.
    return Ending.FORCED if forced else Ending.CLEAN if signalled else seen


def _remove_disks(ids: Collection[str]) -> None:
    servers = _servers(ids)
    servers.update(state=State.DELETING, restart_at=None)
    hosts.summon(hosts.PROVISION, _hosts(servers))
    if diskless := list(servers.filter(Q(host=None) | Q(host__lost=True)).values_list("id", flat=True)):
        confirm_removed(diskless)


def _leave_queue(ids: Collection[str], state: State) -> list[str]:
    """Take the pending ones among these out of their hosts' queues, and return them."""
    pending = _servers(ids).filter(state=State.PENDING)
    leaving = list(pending.values_list("id", flat=True))
    billing.charge_minimum(pending, timebase.now())
    pending.filter(run=None).update(host=None)  # it has no disk there
    pending.update(state=state, **NOT_WAITING)
    return leaving


def _make_standard(outcome: Outcome, now: datetime) -> None:
    """Move servers to their projects' standard quotas, refusing those that do not fit."""
    allowances: dict[int, Allowance] = {}
    for server_id, project, *size in (
        _servers(outcome.changed).order_by("id").values_list("id", "project", *Size._fields)
    ):
        if project not in allowances:
            allowances[project] = Allowance(project, now)
        try:
            allowances[project].take(Size(*size), spot=False)
        except Refusal as refusal:
            outcome.refuse(server_id, refusal)
    _servers(outcome.changed).update(spot=False, auto_restart=False, fallback_seconds=None, restart_at=None)


def _open_runs(ids: Collection[str], now: datetime, **columns: object) -> None:
    copied = {name: F(name) for name in ("project", "host", "preemption", *Size._fields)}
    timings = {name: F(f"pool__{name}") for name in ("notice_seconds", "grace_seconds", "stop_seconds")}
    number = Coalesce("run__number", 0) + 1
    sql.insert_from(Run, _servers(ids), server=F("id"), number=number, opened_at=now, **copied, **timings, **columns)
    _servers(ids).update(run=Subquery(Run.objects.filter(server=OuterRef("id")).order_by("-number").values("id")[:1]))


def _servers(ids: Collection[str]) -> QuerySet[Server]:
    return Server.objects.filter(id__among=ids)


def _runs(ids: Collection[str]) -> RunQuerySet:
    return Run.objects.live().filter(server__among=ids)


def _reported(run_ids: Collection[int]) -> RunQuerySet:
    return Run.objects.live().filter(id__among=run_ids)


def _ids(runs: RunQuerySet) -> list[str]:
    return list(runs.values_list("server", flat=True))


def _hosts(rows: QuerySet[Run] | QuerySet[Server]) -> set[int]:
    return {host for host in rows.values_list("host", flat=True).distinct() if host is not None}
