import json
import sys
from pathlib import Path
from string import Template

from spotweb import samples


def content() -> bytes:
    folder = Path(samples.__file__).parent
    paths = {"python": sys.executable, "trainer": folder / "trainer.py", "counter": folder / "counter.py"}
    quoted = {name: json.dumps(str(path), ensure_ascii=False) for name, path in paths.items()}
    return Template(Path(__file__).with_suffix(".toml").read_text()).substitute(quoted).encode()
