"""The virtual hardware of one run, as libvirt's domain XML."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from uuid import UUID
from xml.etree.ElementTree import Element, fromstring

from spotweb.drivers.base import Boot
from spotweb.drivers.libvirt.markup import document, tag
from spotweb.drivers.libvirt.options import NO_NETWORK, Options

PCI_FIELDS = ("domain", "bus", "slot", "function")


@dataclass(frozen=True, slots=True)
class Machine:
    name: str
    uuid: UUID
    title: str
    mac: str
    kvm: bool
    pci_addresses: Sequence[str]
    disk: str
    seed: str
    console: str
    #: The file on the host that holds each systemd credential.
    credentials: Mapping[str, str]

    def xml(self, boot: Boot, options: Options) -> str:
        # By file, because a value would show in QEMU's command line and in libvirt's log of it.
        credentials = (
            tag("entry", name=f"opt/io.systemd.credentials/{name}", file=path)
            for name, path in self.credentials.items()
        )
        devices = tag(
            "devices",
            _disk("vda", self.disk, tag("driver", name="qemu", type="qcow2", discard="unmap")),
            # Not a CD-ROM: cloud kernels often have no SATA driver, and cloud-init goes by the label.
            _disk("vdb", self.seed, tag("driver", name="qemu", type="raw"), tag("readonly")),
            *_interfaces(self.mac, options),
            *map(_passthrough, self.pci_addresses),
            tag("serial", tag("source", path=self.console, append="on"), type="file"),
            tag("rng", tag("backend", "/dev/urandom", model="random"), model="virtio"),
            # Nobody sees it, but GRUB in some cloud images does not boot without a display.
            tag("video", tag("model", type="vga")),
            tag("controller", type="usb", model="none"),
        )
        return document(
            "domain",
            tag("name", self.name),
            tag("uuid", str(self.uuid)),
            tag("title", self.title),
            tag("memory", boot.memory_mib, unit="MiB"),
            tag("vcpu", boot.vcpus),
            _os(boot.image, options),
            tag("sysinfo", *credentials, type="fwcfg"),
            tag("features", tag("acpi"), tag("apic")),
            tag("cpu", mode="host-passthrough" if self.kvm else "maximum"),
            # A guest that suspended itself would sleep through its shutdown.
            tag("pm", tag("suspend-to-mem", enabled="no"), tag("suspend-to-disk", enabled="no")),
            tag("on_poweroff", "destroy"),
            tag("on_reboot", "restart"),
            tag("on_crash", "destroy"),
            devices,
            type="kvm" if self.kvm else "qemu",
        )


def has_kvm(capabilities: str) -> bool:
    return fromstring(capabilities).find("guest/arch[@name='x86_64']/domain[@type='kvm']") is not None


def free_gpus(gpus: Sequence[Sequence[str]], count: int, running_domains: Iterable[str]) -> list[str]:
    """The PCI addresses of `count` GPUs that none of these domains holds, whoever made it."""
    taken = {
        "{:04x}:{:02x}:{:02x}.{:x}".format(*(int(address.get(field, "0"), 16) for field in PCI_FIELDS))
        for xml in running_domains
        for address in fromstring(xml).iterfind("devices/hostdev[@type='pci']/source/address")
    }
    free = [gpu for gpu in gpus if taken.isdisjoint(gpu)]
    if len(free) < count:
        raise LookupError(f"the server needs {count} of the host's gpu_addresses, but {len(free)} are free")
    return [address for gpu in free[:count] for address in gpu]


def _os(image: Mapping[str, str], options: Options) -> Element:
    direct_boot = {"kernel": "kernel", "initrd": "initrd", "kernel_args": "cmdline"}
    return tag(
        "os",
        tag("type", "hvm", arch="x86_64", machine="q35"),
        *(tag(name, image[key]) for key, name in direct_boot.items() if image.get(key)),
        **({"firmware": "efi"} if options.uefi else {}),
    )


def _disk(device: str, path: str, *details: Element) -> Element:
    target = tag("target", dev=device, bus="virtio")
    return tag("disk", tag("source", file=path), target, *details, type="file", device="disk")


def _interfaces(mac: str, options: Options) -> list[Element]:
    if options.network == NO_NETWORK:
        return []
    kind, name = ("bridge", options.bridge) if options.bridge else ("network", options.network or "default")
    interface = tag(
        "interface", tag("mac", address=mac), tag("source", **{kind: name}), tag("model", type="virtio"), type=kind
    )
    if options.network_filter:
        interface.append(tag("filterref", filter=options.network_filter))
    return [interface]


def _passthrough(address: str) -> Element:
    fields = {field: f"0x{value}" for field, value in zip(PCI_FIELDS, re.split("[:.]", address), strict=True)}
    return tag("hostdev", tag("source", tag("address", **fields)), mode="subsystem", type="pci", managed="yes")
