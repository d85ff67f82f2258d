import random
from collections import Counter
from dataclasses import replace
from functools import reduce
from itertools import combinations, count, islice

import pytest

from bench.evictions import spotweb
from bench.evictions_replay import Guests, Replay, arrivals
from spotweb.fleet.size import Size
from spotweb.reclaim.victims import MAX_OPTIONS, RESTART_SECONDS, Candidate, options
from spotweb.servers.placement import Room, choose_host

GPU = Size(8, 65536, 1)
CPU = Size(2, 4096)
MINUTE, HOUR = 60, 3600
projects = count(100)


def spot(name, *, host=1, size=GPU, up=HOUR, checkpoint=None, project=None):
    return Candidate(name, host, project or next(projects), size, up, checkpoint)


def total(servers):
    return reduce(Size.plus, (server.size for server in servers), Size())


def full_hosts(servers):
    used = {server.host: total(other for other in servers if other.host == server.host) for server in servers}
    return [Room(host, size, Size(), spot=size) for host, size in used.items()]


def evicted(need, servers, losses=None):
    best = options(need, full_hosts(servers), servers, losses)[0]
    return {victim.candidate.server: victim.reason for victim in best.victims}


def fits_without(need, room, servers):
    return need.fits(room.free.plus(room.leaving).plus(total(servers)))


def random_case(rng, most_hosts, most_servers):
    """Hosts may have room free, room being freed, and room promised beyond what is free."""

    def size(scale=1):
        return Size(rng.randint(1, 4 * scale), 1024 * rng.randint(1, 8 * scale), rng.choice([0, 0, 1, 2]) * scale)

    rooms, servers = {}, []
    for host in range(rng.randint(1, most_hosts)):
        here = []
        for number in range(rng.randint(0, most_servers)):
            up = rng.uniform(0, 10 * HOUR)
            checkpoint = rng.choice([None, rng.uniform(0, up)])
            here.append(Candidate(f"{host}-{number}", host, rng.randrange(4), size(), up, checkpoint))
        idle, leaving, promised = (rng.choice([Size(), size()]) for _ in range(3))
        rooms[host] = Room(host, total(here).plus(idle).plus(leaving), idle.minus(promised), leaving, total(here))
        servers += here
    return size(rng.randint(1, 1 + most_servers // 2)), rooms, servers


@pytest.mark.parametrize(("cases", "most_hosts", "most_servers"), [(1000, 4, 6), (100, 40, 8), (60, 3, 120)])
def test_every_option_makes_room_and_spares_whom_it_can(cases, most_hosts, most_servers):
    rng = random.Random(most_hosts)
    reasons = Counter()
    for _ in range(cases):
        need, rooms, servers = random_case(rng, most_hosts, most_servers)
        found = options(need, iter(rooms.values()), iter(servers), {0: rng.randrange(9)})

        def possible(among, need=need, rooms=rooms):
            return any(fits_without(need, room, [s for s in among if s.host == room.host]) for room in rooms.values())

        assert bool(found) == possible(servers)
        assert any(not option.victims for option in found) == possible([])
        assert len({option.host for option in found}) == len(found) <= MAX_OPTIONS
        assert found == sorted(found, key=lambda option: (bool(option.victims), option.cost))
        for option in found:
            victims = {victim.candidate for victim in option.victims}
            assert len(victims) == len(option.victims)
            assert victims <= {server for server in servers if server.host == option.host}
            assert fits_without(need, rooms[option.host], victims)
            assert not any(fits_without(need, rooms[option.host], victims - {spared}) for spared in victims)
            assert option.cost == pytest.approx(sum(victim.cost for victim in option.victims))
        for victim in found[0].victims if found else ():
            reasons[victim.reason] += 1
            others = [server for server in servers if server is not victim.candidate]
            assert (victim.reason == "only_choice") == (not possible(others))
            if victim.reason == "recent_checkpoint":
                assert victim.candidate.seconds_since_checkpoint is not None
    assert reasons.keys() >= {"recent_checkpoint", "no_checkpoint"}


def test_choice_is_as_cheap_as_trying_every_set():
    def work(servers):
        return sum(
            (s.size.vcpus + s.size.memory_mib / 8192 + 32 * s.size.gpus) * (s.seconds_up + RESTART_SECONDS) / HOUR
            for s in servers
        )

    rng = random.Random(2)
    compared = 0
    for _ in range(200):
        need, rooms, servers = random_case(rng, 8, 8)
        servers = [replace(server, project=next(projects), seconds_since_checkpoint=None) for server in servers]
        costs = [
            work(victims)
            for room in rooms.values()
            for number in range(9)
            for victims in combinations([server for server in servers if server.host == room.host], number)
            if fits_without(need, room, victims)
        ]
        if costs:
            compared += min(costs) > 0
            assert options(need, rooms.values(), servers)[0].cost == pytest.approx(min(costs))
    assert compared > 100


def test_room_being_freed_is_used_before_the_cheapest_eviction():
    servers = [spot("just-saved", checkpoint=0)]
    [option] = options(GPU, [*full_hosts(servers), Room(2, GPU, Size(), leaving=GPU)], servers)
    assert (option.host, option.victims, option.cost) == (2, (), 0)


def test_room_being_freed_for_another_server_is_not_counted():
    servers = [spot("a")]
    promised = Room(1, GPU.times(2), Size().minus(GPU), leaving=GPU, spot=GPU)
    assert len(options(GPU, [promised], servers)[0].victims) == 1
    assert options(GPU.times(2), [promised], servers) == []


def test_nobody_is_evicted_for_room_that_is_split_across_hosts():
    servers = [spot("a", host=1), spot("b", host=2)]
    assert options(GPU.times(2), full_hosts(servers), servers) == []


def test_cheap_servers_without_gpus_are_left_alone_when_only_a_gpu_is_missing():
    servers = [spot("gpu", up=9 * HOUR), spot("cpu", size=CPU, up=1)]
    assert evicted(GPU, servers) == {"gpu": "only_choice"}


def test_one_large_young_server_goes_before_two_small_old_ones():
    servers = [spot("large", size=GPU.times(4), up=MINUTE), spot("a"), spot("b")]
    assert evicted(GPU.times(2), servers) == {"large": "least_work"}


def test_best_host_is_found_among_many():
    servers = [spot(f"s{host}", host=host, up=HOUR + abs(host - 70)) for host in range(100)]
    found = options(GPU, full_hosts(servers), servers)
    assert [option.host for option in found] == [70, 69, 71, 68, 72]


def test_youngest_of_200_small_servers_go():
    servers = [spot(str(age), size=CPU, up=age * MINUTE) for age in reversed(range(200))]
    assert evicted(CPU.times(90), servers).keys() == {str(age) for age in range(90)}


def test_server_that_just_saved_goes_before_one_with_hours_unsaved():
    servers = [spot("silent", up=3 * HOUR), spot("saved", up=9 * HOUR, checkpoint=MINUTE)]
    assert evicted(GPU, servers) == {"saved": "recent_checkpoint"}


def test_checkpoint_is_not_called_recent_when_the_others_are_fresher():
    servers = [spot("small", size=CPU, checkpoint=20 * MINUTE), spot("large", checkpoint=MINUTE)]
    assert evicted(CPU, servers) == {"small": "least_work"}


@pytest.mark.parametrize("checkpoint", [None, 3 * HOUR], ids=["never reported", "reported once at boot"])
def test_silence_is_no_shield(checkpoint):
    servers = [
        spot("reports", up=9 * HOUR, checkpoint=15 * MINUTE),
        spot("quiet", up=3 * HOUR, checkpoint=checkpoint),
        spot("quiet-and-old", up=9 * HOUR),
    ]
    assert evicted(GPU, servers) == {"quiet": "no_checkpoint"}


@pytest.mark.parametrize("silent_ones_save", [False, True])
def test_guests_that_report_lose_less_work_than_silent_ones(silent_ones_save):
    servers = islice(arrivals(64, Guests(0.5, silent_ones_save), seed=1), 6000)
    totals = Replay(64, choose_host, spotweb).run(servers)
    assert 0 < totals["lost", True] / totals["served", True] < totals["lost", False] / totals["served", False]


def test_project_that_just_lost_servers_is_spared_when_it_is_close():
    servers = [spot("hit", project=1, up=50 * MINUTE), spot("other", project=2, up=60 * MINUTE)]
    assert evicted(GPU, servers).keys() == {"hit"}
    assert evicted(GPU, servers, {1: 3}).keys() == {"other"}


def test_losses_do_not_make_a_project_immune():
    servers = [spot("hit", project=1, up=20 * MINUTE), spot("other", project=2, up=60 * MINUTE)]
    assert evicted(GPU, servers, {1: 10_000}).keys() == {"hit"}


def test_one_reclaim_is_shared_between_projects():
    servers = [
        spot(f"{project}-{n}", size=CPU, project=project, up=HOUR + project) for project in (1, 2) for n in "abcd"
    ]
    assert Counter(name[0] for name in evicted(CPU.times(4), servers)) == {"1": 2, "2": 2}


def test_clock_that_stepped_back_does_not_make_an_eviction_free():
    servers = [spot("future", up=-HOUR)]
    assert options(GPU, full_hosts(servers), servers)[0].cost > 0
