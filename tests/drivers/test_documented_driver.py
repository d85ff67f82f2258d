"""Runs both Python examples of docs/writing-a-driver.md as they stand: the driver, and its contract test."""

import re
import sys
from pathlib import Path
from types import ModuleType

PAGE = Path(__file__).parents[2] / "docs/writing-a-driver.md"

driver_source, test_source = re.findall(r"```python\n(.*?)```", PAGE.read_text(), re.DOTALL)
sys.modules["acme_drivers"] = ModuleType("acme_drivers")
exec(driver_source, vars(sys.modules["acme_drivers"]))
exec(test_source)
