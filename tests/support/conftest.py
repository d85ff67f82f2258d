import pytest

from tests.support.console import Console, fill


@pytest.fixture
def support(world):
    return Console(world, "support")


@pytest.fixture
def operator(world):
    return Console(world, "operator")


@pytest.fixture
def made(world):
    return fill(world)
