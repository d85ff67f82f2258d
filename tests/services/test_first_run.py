"""`spotweb up --demo` on an empty folder, with its two real sample workloads."""

import json
import re
import signal
from datetime import datetime

from tests.harness.services import until

SPOT = {"plan": "small", "availability": {"class": "spot"}}


def reach(api, name, state, seconds=20):
    until(lambda: api.get(f"/servers/{name}").json()["state"] == state, seconds, f"{name} to be {state}")


def demo_api(site):
    return site.api(site.run("token", "operator@localhost", "--project", "demo").stdout.strip())


def test_the_trainer_saves_on_notice_and_resumes_and_guests_outlive_ctrl_c(site):
    process = site.serve("up", "--demo")
    assert re.search(rf"(?s){site.url}.*operator@localhost\s+Password\s+\S{{20}}", site.log())
    assert [path.stat().st_mode & 0o777 for path in (site.data, site.data / "secret-key")] == [0o700, 0o600]
    assert "Cannot listen" in site.run("up", "--port", site.port, check=False).stderr
    site.apply('[[pools]]\nname = "main"\nnotice_seconds = 4')
    api = demo_api(site)
    server = api.post("/servers", json=SPOT | {"name": "job", "image": "trainer"}).json()["id"]
    reach(api, "job", "running")

    assert api.post("/servers/job/drill").json()["status"] == "terminating"

    assert "under notice since" in api.post("/servers/job/promote").json()["message"]
    until(lambda: api.get("/servers/job").json()["checkpoint_at"], what="a checkpoint")
    reach(api, "job", "stopped")
    saved = json.loads((site.disk(server) / "checkpoint.json").read_text())["step"]
    assert api.post("/servers/job/start").status_code == 202
    console = next(site.disk(server).parent.glob("console*"))
    until(lambda: f"resumed from checkpoint at step {saved}" in console.read_text(), what="the resume")
    [letter] = (site.data / "mail").iterdir()
    assert "job is being reclaimed" in letter.read_text()

    api.delete("/servers/counter-1")  # its endless shutdown would only slow this test down
    for guest in site.guests():
        if "counter.py" in guest.cmdline()[-1]:
            guest.kill()
    reach(api, "counter-1", "deleted")
    process.send_signal(signal.SIGINT)
    assert process.wait(10) == 0
    assert re.search(r"(?s)4 guests are still running.*stopguests", site.log())
    assert "Traceback" not in site.log()
    assert site.guests()
    assert "No guest is running" in site.run("stopguests").stdout
    assert site.guests() == []


def test_the_endless_counter_in_rapid_gets_thirty_seconds_and_is_forced(site):
    site.serve("up", "--demo")
    api = demo_api(site)
    server = api.get("/servers/counter-1").json()["id"]
    until(lambda: any("idle" in log.read_text() for log in site.data.glob(f"guests/*/{server}/console*")))

    api.post("/servers/counter-1/drill")

    reach(api, "counter-1", "stopped", 45)
    status = api.get("/servers/counter-1/spot-status").json()
    noticed, signalled = (datetime.fromisoformat(status[key]) for key in ("notified_at", "shutdown_sent_at"))
    assert (signalled - noticed).total_seconds() < 3
    assert 28 <= int((site.disk(server) / "counter.out").read_text()) <= 33
    [ended] = api.get("/events", params={"server": server, "type": "spot.terminated"}).json()["results"]
    assert ended["data"]["ending"] == "forced"
    assert ended["data"]["seconds_used"] >= 30
