"""The committed catalogues hold every message of the code, translated and compiled."""

import gettext
import shutil
import subprocess
from io import BytesIO

from tests.harness.site import ROOT


def messages(compiled):
    return {key: text for key, text in gettext.GNUTranslations(BytesIO(compiled))._catalog.items() if key}


def test_italian_is_complete_and_compiled(site):
    for folder in ("spotweb", "templates"):
        shutil.copytree(ROOT / folder, site.folder / folder)
    site.run("makemessages", "--all")  # it runs in that folder, and so imports and updates the copy
    catalogue = "spotweb/locale/it/LC_MESSAGES/django"

    command = ["msgfmt", "--check-format", "--statistics", "--output-file=-", site.folder / f"{catalogue}.po"]
    fresh = subprocess.run(command, capture_output=True, check=True, env=site.environment | {"LC_ALL": "C"})

    assert fresh.stderr.decode().strip().endswith(" translated messages.") and b"," not in fresh.stderr, fresh.stderr
    assert messages(fresh.stdout) == messages((ROOT / f"{catalogue}.mo").read_bytes())
