"""Random histories, with the promises checked after every step."""

from collections import Counter
from datetime import timedelta

from django.db import transaction
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, precondition, rule, run_state_machine_as_test

from spotweb.drivers.base import Power
from spotweb.events.models import Event, Job
from spotweb.servers.models import Run, Server

NEXT = {
    "": {""},
    "ok": {"ok", "terminating", "terminated", "promoted"},
    "terminating": {"terminating", "terminated"},
    "promoted": {"promoted", "terminated"},
    "terminated": {"terminated"},
}
FIXED_AT_NOTICE = ("notified_at", "terminate_at", "force_at", "cause", "preemption")
picks = st.integers(0, 100)


def machine_for(world):
    class Machine(RuleBasedStateMachine):
        def __init__(self):
            super().__init__()
            self.savepoint = transaction.savepoint_create()
            world.stage.guests.clear()
            world.stage.unreachable.clear()
            self.ids, self.runs = [], {}
            #: Runs whose owner asked for their end, and servers whose owner asked for their deletion.
            self.hurried, self.condemned = set(), set()

        def teardown(self):
            transaction.savepoint_rollback(self.savepoint)

        def pick(self, number):
            return self.ids[number % len(self.ids)]

        @rule(
            pool=st.sampled_from(["main", "main", "strict", "rapid"]),
            plan=st.sampled_from(["small", "large", "large"]),
            policy=st.sampled_from(["stop", "delete", None]),
        )
        def create(self, pool, plan, policy):
            body = {"plan": plan, "image": "debian", "pool": pool, "availability_policy": {"preemption": policy}}
            reply = world.owner.post("servers", body | {"availability": {"class": "spot" if policy else "standard"}})
            assert reply.status_code in (201, 409)
            self.ids += [reply.json()["id"]] if reply.status_code == 201 else []

        @precondition(lambda self: self.ids)
        @rule(which=picks, action=st.sampled_from(["promote", "drill", "release", "start", "start", "stop", "delete"]))
        def act(self, which, action):
            server = self.pick(which)
            body = {"delete": True} if action == "drill" else None
            path = f"servers/{server}"
            reply = world.owner.delete(path) if action == "delete" else world.owner.post(f"{path}/{action}", body)
            assert reply.status_code in (200, 202, 409)
            if reply.status_code == 202 and action in ("release", "stop", "delete"):
                self.hurried.add(world.row(server).run_id)
                self.condemned |= {server} if action == "delete" else set()

        @precondition(lambda self: self.ids)
        @rule(which=picks)
        def reclaim(self, which):
            world.reclaim(self.pick(which))

        @precondition(lambda self: self.ids)
        @rule(which=picks, policy=st.sampled_from(["stop", "delete"]))
        def change_policy(self, which, policy):
            world.owner.patch(f"servers/{self.pick(which)}", {"availability_policy": {"preemption": policy}})

        @precondition(lambda self: self.ids)
        @rule(which=picks, whim=st.sampled_from([Power.OFF, Power.CRASHED, "immortal"]))
        def guest_acts(self, which, whim):
            if guest := world.stage.guests.get(self.pick(which)):
                guest.immortal, guest.power = (True, guest.power) if whim == "immortal" else (False, whim)

        @rule()
        def network_flaps(self):
            world.stage.unreachable ^= {"node-1"}

        @rule(seconds=st.sampled_from([0, 1, 29, 30, 90, 119, 120, 700]))
        def time_passes(self, seconds):
            world.wait(seconds)

        @invariant()
        def promises_hold(self):
            runs = list(Run.objects.select_related("server"))
            for run in runs:
                self.check_record(run, self.runs.get(run.pk, run))
                self.check_guest(run)
                self.runs[run.pk] = run
            used = Counter()
            for guest in world.stage.guests.values():
                used[guest.host] += guest.boot.vcpus * (guest.power == Power.ON)
            assert max(used.values(), default=0) <= 8

            for server in Server.objects.filter(state__in=["deleting", "deleted"]).select_related("run"):
                assert server.id in self.condemned or (server.run.notified_at and server.run.preemption == "delete")
                assert server.state == "deleting" or server.id not in world.stage.guests
            once = Event.objects.filter(type__startswith="spot.").values_list("server_id", "run", "type")
            assert max(Counter(once).values(), default=1) == 1
            assert not Job.objects.filter(failures__gt=0).exists()

        def check_record(self, run, before):
            assert run.status in NEXT[before.status]
            if before.notified_at:
                assert [getattr(run, key) for key in FIXED_AT_NOTICE] == [
                    getattr(before, key) for key in FIXED_AT_NOTICE
                ]
                assert run.terminate_at - run.notified_at == timedelta(seconds=run.notice_seconds)
                assert run.force_at - run.terminate_at == timedelta(seconds=run.grace_seconds)

        def check_guest(self, run):
            guest = world.stage.guests.get(run.server_id)
            if guest is None or guest.run != run.number:
                return
            assert not (run.ended_at and guest.power == Power.ON)
            touched_at = guest.signalled_at or guest.forced_at
            if touched_at and run.pk not in self.hurried:
                assert touched_at >= run.terminate_at
            allowed = run.grace_seconds if run.notified_at else run.stop_seconds
            if guest.forced_at and allowed:
                assert guest.forced_at - guest.signalled_at >= timedelta(seconds=allowed)

    return Machine


def test_random_histories_keep_every_promise(world):
    run_state_machine_as_test(machine_for(world), settings=settings(max_examples=15, stateful_step_count=40))
