"""`kill -9` of the whole of spotweb, with a real guest and a real mail server."""

import json
import sys
import time
from datetime import datetime

from tests.harness.services import Smtp, until
from tests.harness.site import Site

NOTICE, GRACE = 4, 8
#: Notes each signal, and that it is still alive.
GUEST = """
import os, signal, time
note = lambda name: open(name, "a").write(f"{time.time()}\\n")
signal.signal(signal.SIGTERM, lambda *_: note("signals"))
while True:
    note("alive")
    time.sleep(0.05)
"""
INVENTORY = f"""
pools = [{{ name = "main", notice_seconds = {NOTICE}, grace_seconds = {GRACE} }}]
hosts = [{{ name = "here", pool = "main", driver = "process", vcpus = 2, memory_mib = 2048 }}]
plans = [{{ name = "small", vcpus = 1, memory_mib = 1024, hourly_price = 1, spot_hourly_price = 0.3 }}]
images = [{{ name = "witness", command = {json.dumps([sys.executable, "-c", GUEST])} }}]
"""


def test_nothing_is_lost_or_repeated_and_the_guest_gets_its_whole_grace(tmp_path):
    with Smtp() as smtp, Site(tmp_path, EMAIL_URL=smtp.url) as site:
        site.run("migrate")
        site.apply(INVENTORY)
        api, process = site.api(site.token()), site.serve()
        body = {"name": "job", "plan": "small", "image": "witness", "availability": {"class": "spot"}}
        server = api.post("/servers", json=body).json()["id"]
        until(lambda: site.disk(server) and (site.disk(server) / "alive").exists(), what="the guest")

        def status():
            return api.get("/servers/job/spot-status").json()

        def crash():
            process.kill()
            process.wait()

        notice = api.post("/servers/job/drill").json()
        terminate_at = datetime.fromisoformat(notice["terminate_at"]).timestamp()
        crash()  # during the notice, before its mail is out
        time.sleep(max(0, terminate_at + 1 - time.time()))
        process = site.serve()
        until(lambda: status()["shutdown_sent_at"] and smtp.messages, what="the shutdown and the mail")
        time.sleep(1)
        crash()  # during the grace
        site.serve()
        until(lambda: status()["status"] == "terminated", 30, "the end")

        signals, alive = ((site.disk(server) / name).read_text().split() for name in ("signals", "alive"))
        assert len(signals) == 1
        assert float(signals[0]) >= terminate_at
        assert float(alive[-1]) - float(signals[0]) >= GRACE - 0.5
        assert (status()["terminate_at"], status()["force_at"]) == (notice["terminate_at"], notice["force_at"])
        events = api.get("/events", params={"server": "job"}).json()["results"]
        spot = [event["type"] for event in events if event["type"].startswith("spot.")]
        assert spot == ["spot.notice", "spot.shutdown_sent", "spot.forced", "spot.terminated"]
        [mail] = smtp.messages
        assert f"{site.url}/p/acme/servers/{server}" in mail.get_body(["plain"]).get_content()
        assert site.guests() == []
