"""Real virtual machines, on a libvirt host that may be remote."""

try:
    import libvirt  # noqa: F401
    import pycdlib  # noqa: F401
except ImportError as error:
    raise ImportError(
        f"{error}: install spotweb's `libvirt` extra with `pip install '.[libvirt]'`, "
        "which needs libvirt's headers and pkg-config"
    ) from error

from spotweb.drivers.libvirt.driver import LibvirtDriver

__all__ = ["LibvirtDriver"]
