"""A site filled with simulated servers, for benchmarks.

    with seeded("postgres", servers=50_000, events=1_000_000) as (site, tokens):
        site.serve("up")

All servers are in the project `acme`, the worst case for its pages. They are named web-1 to web-N, and run
on hosts of 250 vCPUs in the pool `main`. `tokens` has "owner", "support" and "operator"; those users are
ROLE@example.com, with the harness's password. With `history`, a fifth as many again were preempted over
the last 30 days, named old-1 and up, and a tenth of the running servers are promoted.
"""

import json
import subprocess
import sys
import tempfile
from contextlib import ExitStack, contextmanager

from tests.harness.services import Postgres
from tests.harness.site import ROOT, Site


@contextmanager
def seeded(database="sqlite", *, servers, events=0, history=False, notice_seconds=120, **settings):
    with ExitStack() as stack:
        if database == "postgres":
            settings["DATABASE_URL"] = stack.enter_context(Postgres(fsync="on")).new_database()
        site = stack.enter_context(Site(stack.enter_context(tempfile.TemporaryDirectory()), **settings))
        sizes = json.dumps({"servers": servers, "events": events, "history": history, "notice_seconds": notice_seconds})
        yield site, json.loads(inside(site, "bench.seed_data", sizes))


def inside(site, module, *arguments):
    """Run a module with the site's settings, and return what it prints."""
    environment = site.environment | {"DJANGO_SETTINGS_MODULE": "spotweb.settings"}
    command = [sys.executable, "-m", module, *map(str, arguments)]
    return subprocess.run(command, env=environment, cwd=ROOT, check=True, stdout=subprocess.PIPE, text=True).stdout
