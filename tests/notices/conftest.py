from ipaddress import ip_network

import pytest

from tests.harness.receiver import Receiver


@pytest.fixture
def receiver(settings):
    settings.WEBHOOK_ALLOWED_NETWORKS = [ip_network("127.0.0.1/32")]
    with Receiver() as receiver:
        yield receiver


@pytest.fixture
def hook(world, receiver):
    """A webhook of acme's for notices, as the API shows it, with its `path` in the API."""
    created = world.owner.post("webhooks", {"url": receiver.url, "events": ["spot.notice"]}).json()
    return created | {"path": f"webhooks/{created['id']}"}
