import gc

import pytest
from django.core.cache import caches
from hypothesis import HealthCheck
from hypothesis import settings as hypothesis_settings

from spotweb.core import timebase
from tests.harness.site import Site
from tests.harness.world import World
from tests.settings import MAILERS

hypothesis_settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
hypothesis_settings.load_profile("seeded")


def pytest_collection_finish():
    """Or the collector walks all of Django and every test module, again and again."""
    gc.freeze()
    gc.set_threshold(20_000)


@pytest.fixture
def world(db, settings, monkeypatch):
    """The product in this process: see `World`. Sent mail is in `mailoutbox`."""
    settings.MAILERS = settings.MAILERS | {"default": MAILERS["default"]}  # Django's test set-up replaces the outbox
    caches["local"].clear()
    world = World()
    monkeypatch.setattr(timebase, "now", lambda: world.now)
    return world.set_up()


@pytest.fixture
def site(tmp_path):
    """The product as real processes, on SQLite: see `Site`. Nothing is started yet."""
    with Site(tmp_path) as site:
        yield site
        print(site.log())
