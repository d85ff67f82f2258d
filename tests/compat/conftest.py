import pytest

from tests.compat.callers import Ecs, Ibm


@pytest.fixture
def ecs(world):
    return Ecs(world, world.owner.token)


@pytest.fixture
def ibm(world):
    return Ibm(world, world.owner.token)
