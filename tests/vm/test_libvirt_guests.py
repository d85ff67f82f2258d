"""What is particular to the libvirt driver, against real VMs."""

import secrets
import subprocess
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import libvirt
import pytest

from spotweb.drivers.base import CONSOLE_BYTES, Power
from tests.drivers.contract import new_guest, token
from tests.vm.hypervisor import CONSOLE_FILE_BYTES

GIB = 1024**3


def domain_name(host, guest):
    return f"spotweb-{host.owner}-{guest.id}-{guest.run}"


def test_token_is_in_no_process_list_xml_or_log(host, hypervisor):
    guest = host.start(new_guest())
    name = domain_name(host, guest)

    command_line = " ".join(hypervisor.process(name).cmdline())
    logs = [*hypervisor.home.glob("*.log"), hypervisor.home / f"libvirt/qemu/log/{name}.log"]
    assert "opt/io.systemd.credentials/SPOTWEB_TOKEN" in command_line
    for text in (command_line, hypervisor.virsh("dumpxml", "--security-info", name), *map(Path.read_text, logs)):
        assert token(guest) not in text
    assert {path.stat().st_mode & 0o777 for path in hypervisor.folder(guest.id).iterdir()} == {0o600}


def test_machine_has_the_plans_size_on_a_thin_overlay(host, hypervisor):
    guest = host.start(new_guest(), vcpus=2, memory_mib=320, disk_gib=7)

    domain = libvirt.open(hypervisor.uri).lookupByName(domain_name(host, guest))
    assert (domain.maxVcpus(), domain.maxMemory(), domain.blockInfo("vda")[0]) == (2, 320 * 1024, 7 * GIB)
    assert (hypervisor.folder(guest.id) / "disk.qcow2").stat().st_size < GIB / 100


def test_image_with_no_kernel_boots_from_its_own_boot_sector(host, hypervisor):
    # mov dx, COM1; then mov al, LETTER and out dx, al for each letter; hlt
    program = b"\xba\xf8\x03" + b"".join(b"\xb0%c\xee" % letter for letter in b"boot sector\n") + b"\xf4"
    raw, image = hypervisor.home / "sector.raw", hypervisor.home / "sector.qcow2"
    raw.write_bytes(program.ljust(510, b"\0") + b"\x55\xaa")
    subprocess.run(["qemu-img", "convert", "-f", "raw", "-O", "qcow2", raw, image], check=True, umask=0o022)

    host.wait_for_output(host.start(new_guest(), image={"path": str(image)}), "boot sector")


def test_large_user_data_arrives_whole(host, hypervisor):
    user_data = secrets.token_hex(400_000)
    guest = host.start(new_guest(), user_data=user_data)

    assert user_data.encode() in (hypervisor.folder(guest.id) / "seed.iso").read_bytes()


def test_image_larger_than_the_plan_is_refused_every_time(host, hypervisor):
    hypervisor.virsh("pool-create-as", "images", "dir", "--target", hypervisor.home / "images", "--build")
    hypervisor.virsh("vol-create-as", "images", "large.qcow2", "3G", "--format", "qcow2")
    guest = new_guest()

    for _ in range(2):
        with pytest.raises(ValueError, match=r"needs a disk of 3\.0 GiB, but the plan has 2 GiB"):
            host.start(guest, image={"path": str(hypervisor.home / "images/large.qcow2")})


@pytest.mark.parametrize("key", ["path", "kernel"])
def test_start_that_failed_names_the_missing_file_and_can_be_repeated(host, key):
    guest = new_guest()
    with pytest.raises(libvirt.libvirtError, match="/no/such/file"):
        host.start(guest, image={**host.image, key: "/no/such/file"})
    assert host.power(guest) is Power.CRASHED

    assert host.power(host.start(guest)) is Power.ON


def test_mistaken_storage_path_does_not_stick_to_the_server(host, hypervisor):
    guest = new_guest()
    host.options["storage_path"] = str(hypervisor.home / "daemons.log")
    with pytest.raises(libvirt.libvirtError, match=r"daemons\.log"):
        host.start(guest)

    host.options["storage_path"] = str(hypervisor.storage)

    assert host.power(host.start(guest)) is Power.ON


def test_disk_is_found_after_its_pool_was_stopped_and_the_storage_path_changed(host, hypervisor):
    guest = host.start(new_guest("brief"))
    host.wait_until_off(guest)
    hypervisor.virsh("pool-destroy", hypervisor.folder(guest.id).name)
    host.options["storage_path"] = str(hypervisor.home / "elsewhere")

    host.wait_for_output(host.start(replace(guest, run=2)), "boot 2 of brief")


@pytest.mark.parametrize("step", ["createWithFlags", "setMetadata", "resume"])
def test_start_cut_short_is_finished_by_the_next(host, hypervisor, monkeypatch, step):
    guest = new_guest()
    with monkeypatch.context() as patch:
        patch.delattr(libvirt.virDomain, step)
        with pytest.raises(AttributeError, match=step):
            host.start(guest)

    host.start(guest)

    assert hypervisor.virsh("domstate", domain_name(host, guest)) == "running"


def test_lost_disk_is_reported_and_not_replaced_by_an_empty_one(host, hypervisor):
    guest = host.start(new_guest())
    host.end(guest, "force")
    (hypervisor.folder(guest.id) / "disk.qcow2").unlink()

    for run in (2, 3):
        with pytest.raises(FileNotFoundError, match="disk is missing"):
            host.start(replace(guest, run=run))


def test_running_guest_is_neither_destroyed_nor_booted_twice(host):
    guest = host.start(new_guest())

    with pytest.raises(RuntimeError, match="run 1 is still on"):
        host.call("destroy", guest)
    with pytest.raises(RuntimeError, match="run 1 is still on"):
        host.start(replace(guest, run=2))
    assert host.power(guest) is Power.ON


def test_repeated_shutdown_reaches_a_guest_that_was_still_booting(host):
    assert host.end(host.start(new_guest()), "shutdown") is Power.OFF


def test_guest_killed_on_its_host_has_crashed(host, hypervisor):
    guest = host.start(new_guest())

    hypervisor.process(domain_name(host, guest)).kill()

    assert host.wait_until_off(guest) is Power.CRASHED


def test_domain_made_by_someone_else_is_left_alone_even_under_our_name(host, hypervisor):
    guest = new_guest()
    namesake = libvirt.open(hypervisor.uri).createXML(
        f"<domain type='qemu'><name>{domain_name(host, guest)}</name><memory unit='MiB'>32</memory>"
        "<os><type>hvm</type></os></domain>",
        libvirt.VIR_DOMAIN_START_PAUSED | libvirt.VIR_DOMAIN_START_AUTODESTROY,
    )

    assert host.call("running") == set()
    with pytest.raises(libvirt.libvirtError, match="already exists"):
        host.start(guest)
    for order in ("shutdown", "force", "destroy"):
        host.call(order, guest)

    assert namesake.state()[0] == libvirt.VIR_DOMAIN_PAUSED
    namesake.destroy()


def test_console_is_the_tail_of_a_long_log(host, hypervisor):
    guest = host.start(new_guest())
    host.end(guest, "force")

    (hypervisor.folder(guest.id) / "console.log").write_bytes(b"x" * 3 * CONSOLE_BYTES + b"\xff end")

    assert host.call("console", guest) == "x" * (CONSOLE_BYTES - 5) + "\ufffd end"


def test_console_is_read_and_removed_after_the_host_rotates_it(host, hypervisor):
    guest = host.start(new_guest())
    host.end(guest, "force")
    (hypervisor.folder(guest.id) / "console.log").write_bytes(b"x" * CONSOLE_FILE_BYTES)

    host.wait_for_output(host.start(replace(guest, run=2)), "of obedient")

    # The host fixture checks that destroy takes this file too.
    assert (hypervisor.folder(guest.id) / "console.log.0").exists()


def test_looks_may_overlap_starts_and_destroys(host):
    guests = [new_guest() for _ in range(4)]

    def churn():
        for guest in guests:
            host.end(host.start(guest), "force")
            host.call("destroy", guest)

    with ThreadPoolExecutor() as pool:
        churning = pool.submit(churn)
        while not churning.done():
            assert len(host.call("look", guests)) == len(guests)
            for guest in guests:
                host.call("console", guest)
        churning.result()
