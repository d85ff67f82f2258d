import pytest

from tests.support.console import Console


@pytest.fixture
def support(world):
    return Console(world, "support")


@pytest.fixture
def operator(world):
    return Console(world, "operator")
