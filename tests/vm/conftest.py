import pytest

pytest.register_assert_rewrite("tests.drivers.contract")

from spotweb.drivers.libvirt import LibvirtDriver  # noqa: E402
from tests.drivers.contract import Host  # noqa: E402
from tests.vm.hypervisor import Hypervisor, debian_image  # noqa: E402


@pytest.fixture(scope="session")
def image():
    return debian_image()


@pytest.fixture(scope="session")
def hypervisor():
    with Hypervisor() as hypervisor:
        yield hypervisor


@pytest.fixture
def host(hypervisor, image, tmp_path):
    quick_image = {**image, "kernel_args": image["kernel_args"] + " init=/opt/script-init"}
    options = dict(hypervisor.options)
    with Host(LibvirtDriver, tmp_path, options=options, image=quick_image, patience=90, interval=0.1) as host:
        yield host
    assert [name for guest in host.started for name in hypervisor.remains(guest.id)] == []
    assert list(tmp_path.iterdir()) == []
