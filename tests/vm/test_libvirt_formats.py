"""What no test VM exercises, held to libvirt's schema, its mock hypervisor and the seed format's rules."""

import io
import subprocess
from dataclasses import replace
from tempfile import NamedTemporaryFile
from uuid import uuid4
from xml.etree.ElementTree import fromstring

import libvirt
import pycdlib
import pytest
import yaml
from hypothesis import example, given, settings
from hypothesis import strategies as st

from spotweb.drivers.base import Boot, Guest, Power, Sighting
from spotweb.drivers.libvirt import LibvirtDriver
from spotweb.drivers.libvirt.machine import Machine, free_gpus, has_kvm
from spotweb.drivers.libvirt.options import Options
from spotweb.drivers.libvirt.seed import seed_iso

URI = {"uri": "qemu:///system"}
GUEST = Guest("srv_1", "trainer", 1)
BOOT = Boot(vcpus=2, memory_mib=1024, gpus=0, disk_gib=10, image={"path": "/images/debian.qcow2"}, environment={})
MACHINE = Machine(
    name="one",
    uuid=uuid4(),
    title="trainer",
    mac="52:00:00:00:00:01",
    kvm=True,
    pci_addresses=[],
    disk="/d/disk.qcow2",
    seed="/d/seed.iso",
    console="/d/console.log",
    credentials={"SPOTWEB_METADATA_URL": "/d/SPOTWEB_METADATA_URL"},
)


def validated(xml):
    with NamedTemporaryFile("w") as file:
        print(xml, file=file, flush=True)
        subprocess.run(["virt-xml-validate", file.name, "domain"], check=True)
    return fromstring(xml)


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, "devices/interface[@type='network']/source[@network='default']"),
        ({"network": "tenants"}, "devices/interface[@type='network']/source[@network='tenants']"),
        ({"bridge": "br0"}, "devices/interface[@type='bridge']/source[@bridge='br0']"),
        ({"network_filter": "clean-traffic"}, "devices/interface/filterref[@filter='clean-traffic']"),
        ({"uefi": True}, "os[@firmware='efi']"),
    ],
)
def test_kvm_domain_follows_the_options_and_libvirts_schema(options, expected):
    domain = validated(MACHINE.xml(BOOT, Options(**options)))

    assert domain.get("type") == "kvm"
    assert domain.find(expected) is not None


def test_names_and_paths_stay_text():
    text = "a'\"</title><devices>&amp;]]>"
    boot = replace(BOOT, image={"kernel": "/kernel", "kernel_args": text})

    domain = validated(replace(MACHINE, title=text, disk=f"/{text}").xml(boot, Options()))

    assert domain.findtext("title") == domain.findtext("os/cmdline") == text
    assert domain.find("devices/disk/source").get("file") == f"/{text}"


def test_gpus_are_passed_whole_and_never_twice():
    gpus = Options(gpu_addresses=["0000:41:00.0, 0000:41:00.1", "0000:C1:00.0", "0001:0a:1f.7"]).gpus
    first = free_gpus(gpus, 2, [])
    xml = replace(MACHINE, pci_addresses=first).xml(BOOT, Options())
    validated(xml)
    as_libvirt_writes_it = libvirt.open("test:///default").defineXML(xml.replace('"kvm"', '"test"'))

    assert first == ["0000:41:00.0", "0000:41:00.1", "0000:c1:00.0"]
    assert free_gpus(gpus, 1, [as_libvirt_writes_it.XMLDesc()]) == ["0001:0a:1f.7"]
    with pytest.raises(LookupError, match="needs 2 of the host's gpu_addresses, but 1 are free"):
        free_gpus(gpus, 2, [xml])


def test_kvm_is_used_where_the_host_offers_it(hypervisor):
    emulated = hypervisor.virsh("capabilities").replace("<domain type='kvm'/>", "")

    assert not has_kvm(emulated)
    assert has_kvm(emulated.replace("<domain type='qemu'/>", "<domain type='qemu'/><domain type='kvm'/>"))


def test_running_guest_shows_its_leased_address(tmp_path):
    driver = LibvirtDriver(URI, tmp_path, "owner")
    mock = driver._connection = libvirt.open("test:///default")
    machine = replace(MACHINE, uuid=driver._uuid(GUEST.id, GUEST.run))
    domain = mock.createXML(machine.xml(BOOT, Options()).replace('"kvm"', '"test"'))
    (interface,) = domain.interfaceAddresses(libvirt.VIR_DOMAIN_INTERFACE_ADDRESSES_SRC_LEASE).values()

    assert driver.look([GUEST]) == {GUEST.id: Sighting(Power.ON, interface["addrs"][0]["addr"])}
    domain.destroy()


@settings(derandomize=True, deadline=None, max_examples=60)
@given(name=st.text(), keys=st.lists(st.text(), max_size=3), user_data=st.text())
@example(name="no", keys=['ssh-ed25519 AAAA "\ninstance-id: x #\x85\u2028\x7f\U0001f600\\'], user_data="")
def test_seed_reads_back_as_given(name, keys, user_data):
    iso = pycdlib.PyCdlib()
    iso.open_fp(io.BytesIO(seed_iso(replace(GUEST, name=name), replace(BOOT, ssh_keys=keys, user_data=user_data))))

    def read(path):
        content = io.BytesIO()
        iso.get_file_from_iso_fp(content, rr_path=path)
        return content.getvalue().decode()

    assert iso.pvd.volume_identifier.strip() == b"CIDATA"
    assert yaml.safe_load(read("/meta-data")) == {"instance-id": "srv_1", "local-hostname": name, "public-keys": keys}
    assert read("/user-data") == user_data


@pytest.mark.parametrize(
    ("options", "gpus", "key", "message"),
    [
        ({}, 0, "uri", "qemu:///system"),
        ({"uri": "xen:///system"}, 0, "uri", "QEMU"),
        ({**URI, "storage_path": "images"}, 0, "storage_path", "absolute"),
        ({**URI, "network": "default", "bridge": "br0"}, 0, "bridge", "not both"),
        ({**URI, "timeout_seconds": 0}, 0, "timeout_seconds", "3 to 60"),
        (URI, 2, "gpu_addresses", "0 of the host's 2"),
        ({**URI, "gpu_addresses": ["41:00.0"]}, 1, "gpu_addresses", "'41:00.0' is not a PCI address"),
        ({**URI, "gpu_addresses": [7]}, 1, "gpu_addresses", "'7' is not a PCI address"),
        ({**URI, "gpu_addresses": ["0000:C1:00.0", "0000:c1:00.0"]}, 2, "gpu_addresses", "twice"),
    ],
)
def test_mistaken_option_is_named(options, gpus, key, message):
    mistakes = LibvirtDriver.check_options(options, gpus)

    assert list(mistakes) == [key]
    assert message in mistakes[key]


def test_uri_alone_is_enough():
    assert LibvirtDriver.check_options(URI, 0) == {}
