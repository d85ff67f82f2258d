import pytest

from tests.harness.world import PUPPET


@pytest.fixture
def gpu_pool(world):
    """The pool `gpu`, with two hosts of 8 GPUs, and plans g1 to g8."""
    hosts = "".join(
        f'{{ name = "gpu-{n}", pool = "gpu", driver = "{PUPPET}", vcpus = 64, memory_mib = 65536, gpus = 8 }},'
        for n in (1, 2)
    )
    plans = "".join(
        f'{{ name = "g{n}", vcpus = {n}, memory_mib = 1024, gpus = {n}, hourly_price = {n}, spot_hourly_price = 0.3 }},'
        for n in (1, 2, 4, 8)
    )
    world.apply(f'pools = [{{ name = "gpu" }}]\nhosts = [{hosts}]\nplans = [{plans}]')
    return world
