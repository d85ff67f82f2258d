import sys

import pytest

from spotweb import drivers
from spotweb.drivers.process import ProcessDriver


def test_driver_is_found_by_name_or_import_path():
    assert drivers.find("process") is drivers.find("spotweb.drivers.process.ProcessDriver") is ProcessDriver


@pytest.mark.parametrize("name", ["proces", "no_such.Driver", "spotweb.drivers.process.Missing", "", "not a path"])
def test_unknown_driver_is_refused_with_the_built_in_names(name):
    with pytest.raises(LookupError, match="built in are process, simulated, libvirt"):
        drivers.find(name)


@pytest.mark.parametrize("name", ["pathlib.Path", "os.getcwd"])
def test_other_objects_are_not_drivers(name):
    with pytest.raises(LookupError, match="not a subclass"):
        drivers.find(name)


@pytest.mark.parametrize("missing", ["libvirt", "pycdlib"])
def test_libvirt_driver_without_its_extra_says_what_to_install(monkeypatch, missing):
    monkeypatch.setitem(sys.modules, missing, None)
    monkeypatch.delitem(sys.modules, "spotweb.drivers.libvirt", raising=False)
    monkeypatch.delattr(drivers, "libvirt", raising=False)
    drivers.find.cache_clear()

    with pytest.raises(LookupError, match="install spotweb's `libvirt` extra"):
        drivers.find("libvirt")
