"""Random histories of spans and of groups."""

import os
import random
from collections import Counter
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from fractions import Fraction
from itertools import pairwise

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from spotweb.accounts.access import PLATFORM
from spotweb.accounts.models import Project
from spotweb.drivers.base import Power
from spotweb.events.models import Event
from spotweb.groups import scaling, verbs
from spotweb.groups.models import Group
from spotweb.metering.models import Span
from spotweb.metering.months import Month
from spotweb.metering.statements import Statement
from spotweb.reclaim import admission
from spotweb.servers import lifecycle
from spotweb.servers.models import Run, Server
from tests.fleets.fleet import set_prices

MARCH = Month(2031, 3)
#: Set TEST_SEEDS for a longer search.
SEEDS = range(int(os.environ.get("TEST_SEEDS", "1")))


def reclaim(ids, actor):
    lifecycle.reclaim(ids, actor, why="named")


@pytest.mark.parametrize("seed", SEEDS)
def test_spans_cover_each_run_exactly_at_the_price_then_in_force(world, seed):
    rng, prices = random.Random(seed), [(world.now, {True: Decimal("0.012"), False: Decimal("0.040")})]
    servers = [world.create(pool=pool) for pool in ("main", "main", "main", "strict", "rapid", "rapid")]
    deeds = [reclaim] * 4 + [admission.start] * 6 + [lifecycle.release] * 2 + [lifecycle.stop, lifecycle.promote]
    for _ in range(25):
        for server in servers:
            rng.choice([*deeds, lifecycle.convert])([server], PLATFORM) if rng.random() < 0.5 else None
            world.now += timedelta(milliseconds=rng.randrange(1, 900))
        if rng.random() < 0.3:
            prices.append((world.now, {spot: Decimal(rng.randrange(1, 10**6)) / 10**6 for spot in (True, False)}))
            set_prices(prices[-1][1][False], prices[-1][1][True])
        if rng.random() < 0.2:
            world.guest(rng.choice(servers)).power = rng.choice([Power.OFF, Power.CRASHED])
        world.wait(rng.choice([1, 30, 100, 120]))

    never = datetime.max.replace(tzinfo=UTC)
    released = {(e.server_id, e.run): e.at for e in Event.objects.filter(type="spot.released")}
    covered = 0
    for run in Run.objects.exclude(booted_at=None):
        ends = run.ended_at, run.terminate_at, released.get((run.server_id, run.number))
        end = min(filter(None, ends), default=never)
        spans = list(Span.objects.filter(server_id=run.server_id, run=run.number).order_by("id"))
        covered += len(spans)
        if end <= run.booted_at:
            assert all(span.started_at == span.ended_at for span in spans)
            continue
        assert (spans[0].started_at, spans[-1].ended_at or never) == (run.booted_at, end)
        assert all(earlier.ended_at == later.started_at for earlier, later in pairwise(spans))
        for span in spans:
            start, stop = span.started_at, span.ended_at or never
            if start < stop:
                assert span.spot == (not run.promoted_at or start < run.promoted_at)
                assert not any(start < at < stop for at in (run.promoted_at or never, *(at for at, _ in prices)))
                in_force = [price for at, price in prices if at <= start][-1]
                assert (span.hourly_price, span.standard_price) == (in_force[span.spot], in_force[False])
    assert covered == Span.objects.count() > 20
    for server in servers:
        spans = Span.objects.filter(server_id=server).order_by("id")
        assert all(earlier.ended_at <= later.started_at for earlier, later in pairwise(spans))


def test_a_statement_equals_the_plain_arithmetic(db):
    project, day = Project.objects.create(name="acme"), 86_400_000
    milliseconds = st.integers(-3 * day, 35 * day) | st.sampled_from([-1, 0, 999, day, 31 * day - 1, 31 * day])

    @settings(max_examples=40)
    @given(
        st.lists(milliseconds, max_size=10), st.lists(st.integers(0, 10**14 - 1), min_size=2, max_size=2), milliseconds
    )
    def check(cuts, prices, as_of):
        def moment(offset):
            return MARCH.start + timedelta(milliseconds=offset)

        Span.objects.all().delete()
        spans, seconds, daily = [], Counter(), Counter()
        for number, (start, end) in enumerate(pairwise([*sorted(cuts), None])):
            price = prices[number % 2]
            terms = {"hourly_price": Decimal(price) / 10**6, "standard_price": 1, "spot": True, "project": project}
            spans.append(Span(started_at=moment(start), ended_at=end if end is None else moment(end), **terms))
            last = min(as_of, as_of if end is None else end) // 1000
            for index in range(31):
                time = max(0, min(last, (index + 1) * 86_400) - max(start // 1000, index * 86_400))
                seconds[price] += time
                daily[index] += time * price
        Span.objects.bulk_create(spans)

        def cost(price_seconds):
            return Decimal(int(Fraction(price_seconds, 3600) + Fraction(1, 2))) / 10**6

        statement = Statement(Span.objects.all(), MARCH, moment(as_of))
        assert statement.total.seconds == seconds.total()
        assert statement.total.amount == sum(cost(price * time) for price, time in seconds.items())
        assert [each.spot for each in statement.days] == [cost(daily[index]) for index in range(31)]

    check()


@pytest.mark.parametrize("seed", SEEDS)
def test_a_group_settles_at_its_size_and_never_overshoots_under_two_clocks(world, fleet, monkeypatch, seed):
    """The second clock, and sometimes the owner, get in between the first one's glance and its lock."""
    rng, look_after, races = random.Random(seed), scaling._look_after, []
    monkeypatch.setattr(scaling, "SERVERS_PER_TURN", 3)
    fleet.create(0, pools=["main", "rapid"], policy={"preemption": rng.choice(["stop", "delete"])})
    group_id = Group.objects.get().pk

    def resize():
        verbs.edit(group_id, PLATFORM, size=rng.randrange(15))

    def checked_look(group_id):
        size, before = Group.objects.get().size, len(fleet.members())
        work = look_after(group_id)
        assert min(before, size) <= len(fleet.members()) <= max(before, size)
        return work

    def raced_look(group_id):
        races.append(checked_look(group_id))
        if rng.random() < 0.15:
            resize()
        return checked_look(group_id)

    monkeypatch.setattr(scaling, "_look_after", raced_look)
    for _ in range(12):
        members, deed = fleet.members(), rng.choice([reclaim, reclaim, lifecycle.promote, lifecycle.stop, None, None])
        deed(rng.sample(members, len(members) // 3), PLATFORM) if deed else resize()
        world.wait(rng.choice([1, 30, 120]))

    monkeypatch.setattr(scaling, "_look_after", checked_look)
    lifecycle.delete(list(Server.objects.filter(group="").values_list("id", flat=True)), PLATFORM)
    for seconds in (120, 120, 600, 30):
        world.wait(seconds)
    assert any(races)
    assert (len(fleet.members()), fleet.get()["status"]) == (Group.objects.get().size, "ready")
    assert Group.objects.get().due_at is None
