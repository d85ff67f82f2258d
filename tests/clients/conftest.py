import socket

import pytest

from tests.clients.cloud import Cloud
from tests.harness.site import Site


@pytest.fixture(scope="session")
def cloud(tmp_path_factory):
    with Site(tmp_path_factory.mktemp("cloud")) as site:
        yield Cloud(site)


@pytest.fixture(autouse=True)
def only_loopback(monkeypatch):
    """These clients default to a vendor's host or the metadata address. A mistake must fail before anything is sent."""
    resolve = socket.getaddrinfo

    def guarded(host, *arguments, **options):
        if host != "127.0.0.1":
            pytest.fail(f"a client tried to reach {host}")
        return resolve(host, *arguments, **options)

    monkeypatch.setattr(socket, "getaddrinfo", guarded)
    monkeypatch.setenv("no_proxy", "*")
