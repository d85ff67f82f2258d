from datetime import UTC, datetime

import pytest

from tests.fleets.fleet import Fleet


@pytest.fixture
def fleet(world):
    return Fleet(world)


@pytest.fixture
def march(world):
    """The world at noon on 10 March 2031, far from a month's end."""
    world.now = datetime(2031, 3, 10, 12, tzinfo=UTC)
    return world
