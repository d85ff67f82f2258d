from tests.drivers.contract import GuestContract


class TestLibvirtDriver(GuestContract):
    pass
