"""A libvirt host's inventory keys."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

TYPES = {
    "uri": str,
    "storage_path": str,
    "network": str,
    "bridge": str,
    "network_filter": str,
    "gpu_addresses": list,
    "kvm": bool,
    "uefi": bool,
    "timeout_seconds": int,
}
NO_NETWORK = "none"
PCI_ADDRESS = re.compile(r"[0-9a-f]{4}:[0-9a-f]{2}:[01][0-9a-f]\.[0-7]")


@dataclass(frozen=True, slots=True)
class Options:
    uri: str = ""
    # Stock AppArmor and SELinux policies let QEMU use files below this folder.
    storage_path: str = "/var/lib/libvirt/images"
    network: str = ""
    bridge: str = ""
    network_filter: str = ""
    gpu_addresses: Sequence[str] = ()
    kvm: bool = True
    uefi: bool = False
    timeout_seconds: int = 9

    @property
    def gpus(self) -> list[list[str]]:
        """The PCI functions of each GPU."""
        return [[address.strip() for address in str(gpu).lower().split(",")] for gpu in self.gpu_addresses]

    def mistakes(self, gpus: int) -> dict[str, str]:
        found = {}
        if not re.match(r"qemu(\+\w+)?://", self.uri):
            found["uri"] = 'must be a QEMU connection, such as "qemu:///system" or "qemu+ssh://node-1/system"'
        if not self.storage_path.startswith("/"):
            found["storage_path"] = "must be an absolute path on the host"
        if self.network and self.bridge:
            found["bridge"] = "give either network or bridge, not both"
        if not 3 <= self.timeout_seconds <= 60:
            found["timeout_seconds"] = "must be from 3 to 60"
        addresses = [address for gpu in self.gpus for address in gpu]
        if malformed := [address for address in addresses if not PCI_ADDRESS.fullmatch(address)]:
            found["gpu_addresses"] = f'{malformed[0]!r} is not a PCI address such as "0000:41:00.0"'
        elif len(set(addresses)) < len(addresses):
            found["gpu_addresses"] = "lists an address twice"
        elif len(self.gpus) < gpus:
            found["gpu_addresses"] = f"lists {len(self.gpus)} of the host's {gpus} GPUs"
        return found
