import pytest

from spotweb.drivers.simulated import SimulatedDriver
from tests.drivers.contract import DriverContract, Host


class TestSimulatedDriver(DriverContract):
    @pytest.fixture
    def host(self, tmp_path):
        with Host(SimulatedDriver, tmp_path) as host:
            yield host
