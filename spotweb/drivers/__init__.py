"""Drivers turn spotweb's orders into real guests. `base.Driver` is the whole interface."""

import re
from functools import cache
from pkgutil import resolve_name

from spotweb.drivers.base import Driver

BUILT_IN = {
    "process": "spotweb.drivers.process.ProcessDriver",
    "simulated": "spotweb.drivers.simulated.SimulatedDriver",
    "libvirt": "spotweb.drivers.libvirt.LibvirtDriver",
}


@cache
def find(name: str) -> type[Driver]:
    """The driver with this built-in name or import path. Raises LookupError with the reason."""
    try:
        # Given only dots, resolve_name hides why a module failed to import.
        found = resolve_name(re.sub(r"\.(\w+)$", r":\1", BUILT_IN.get(name, name)))
    except (ImportError, AttributeError, ValueError) as error:
        raise LookupError(f"cannot load the driver {name!r} ({error}); built in are {', '.join(BUILT_IN)}") from error
    if not (isinstance(found, type) and issubclass(found, Driver)):
        raise LookupError(f"{name!r} is not a subclass of spotweb.drivers.base.Driver")
    return found
