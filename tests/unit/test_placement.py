import random

import pytest

from spotweb.fleet.size import Size
from spotweb.servers.placement import Room, choose_host

GPU = Size(8, 65536, 1)
CPU = Size(2, 4096)


def gpu_host(host, *, standard=0, spot=0):
    return Room(host, GPU.times(8), GPU.times(8 - standard - spot), spot=GPU.times(spot))


@pytest.mark.parametrize("spot", [True, False])
def test_server_gets_free_room_whenever_there_is_any(spot):
    rng = random.Random(1)
    placed = 0
    for _ in range(500):
        rooms = []
        for host in range(rng.randrange(6)):
            free, leaving, reclaimable = (Size(*(rng.randint(low, 4) for _ in range(3))) for low in (-2, 0, 0))
            rooms.append(Room(host, Size(12, 12, 12), free, leaving, reclaimable))
        size = Size(rng.randint(1, 3), rng.randint(1, 3), rng.randint(0, 2))
        fitting = [room for room in rooms if size.fits(room.free)]
        chosen = choose_host(iter(rooms), size, spot=spot)
        assert chosen in (fitting or [None])
        assert choose_host(reversed(rooms), size, spot=spot) == chosen
        placed += chosen is not None
    assert 50 < placed < 450


@pytest.mark.parametrize("spot", [True, False])
def test_room_that_is_still_being_freed_is_not_free(spot):
    assert choose_host([Room(1, GPU, Size(), leaving=GPU)], GPU, spot=spot) is None


@pytest.mark.parametrize("spot", [True, False])
def test_tightest_fit_wins(spot):
    rooms = [gpu_host(1, standard=2), gpu_host(2, standard=6), gpu_host(3, standard=7)]
    assert choose_host(rooms, GPU.times(2), spot=spot).host == 2


def test_standard_server_leaves_an_all_spot_host_reclaimable():
    assert choose_host([gpu_host(1, spot=7), gpu_host(2, standard=1)], GPU, spot=False).host == 2


def test_spot_server_joins_other_spot_servers_when_the_fit_is_equal():
    assert choose_host([gpu_host(1, standard=6), gpu_host(2, spot=6)], GPU, spot=True).host == 2


@pytest.mark.parametrize("spot", [True, False])
def test_server_without_gpus_goes_to_a_gpu_host_last(spot):
    gpus_all_taken = Room(1, GPU.plus(CPU), CPU)
    plain = Room(2, CPU.times(32), CPU.times(32))
    assert choose_host([gpus_all_taken, plain], CPU, spot=spot) == plain
    assert choose_host([gpus_all_taken], CPU, spot=spot) == gpus_all_taken
