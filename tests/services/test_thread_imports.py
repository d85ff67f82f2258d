"""Threads that import one package at once can deadlock, and Python then raises in one of them."""

import re
import sys

from tests.harness.services import until
from tests.harness.site import Site

WATCHED = """
import runpy, sys, threading

class Witness:
    def find_spec(name, path=None, target=None):
        if threading.current_thread() is not threading.main_thread():
            sys.stderr.write(f"<{name}>")

sys.meta_path.insert(0, Witness)
runpy.run_module("spotweb", run_name="__main__")
"""


def test_celery_and_the_views_are_loaded_before_any_thread_starts(tmp_path):
    with Site(tmp_path, program=(sys.executable, "-c", WATCHED)) as site:
        site.serve()
        api = site.api(site.token())
        body = {"name": "job", "plan": "small", "image": "trainer", "availability": {"class": "spot"}}
        api.post("/servers", json=body).raise_for_status()
        until(lambda: api.get("/servers/job").json()["state"] == "running", what="the guest")
        late = set(re.findall(r"<((?:celery|kombu|rest_framework|spotweb\.urls)[\w.]*)>", site.log()))
    assert late == {"celery.worker.strategy"}  # a single module, which no package imports
