"""One web process, one clock and two workers on PostgreSQL and Redis. The clock sends every message twice."""

import json
import subprocess
import sys
from collections import Counter

import pytest
import redis
from prometheus_client.parser import text_string_to_metric_families

from tests.harness.cluster import production
from tests.harness.services import until
from tests.harness.site import ROOT, Site
from tests.harness.world import parse

#: More than a process has database connections.
MOODY = [f"moody-{number}" for number in range(20)]
INVENTORY = """
pools = [{ name = "main", notice_seconds = 1, grace_seconds = 1 }, { name = "moody", notice_seconds = 0 }]
plans = [{ name = "small", vcpus = 1, memory_mib = 1, hourly_price = "0.04", spot_hourly_price = "0.01" }]
images = [{ name = "sleeper", command = ["sleep", "600"] }]
projects = [{ name = "acme" }]
[[hosts]]
name = "node-1"
pool = "main"
driver = "process"
vcpus = 16
memory_mib = 16
"""
MOODY_HOST = """
[[hosts]]
name = "{}"
pool = "moody"
driver = "tests.harness.moody.MoodyDriver"
vcpus = 1
memory_mib = 1
"""
STAMMERING = """
import celery
once = celery.Celery.send_task
celery.Celery.send_task = lambda *args, **kwargs: [once(*args, **kwargs) for _ in range(2)]
from spotweb.__main__ import main
main()
"""


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PYTHONPATH", str(ROOT))
        with production(
            tmp_path_factory.mktemp("cluster"), INVENTORY + "".join(map(MOODY_HOST.format, MOODY))
        ) as cluster:
            plain, cluster.site.program = cluster.site.program, [sys.executable, "-c", STAMMERING]
            cluster.start(("web", 0), ("clock", 0), ("worker", 0), ("worker", 1))
            cluster.site.program = plain
            cluster.owner, cluster.operator = map(cluster.site.api, (cluster.owner_token, cluster.operator_token))
            yield cluster
            print(cluster.site.log())


def running(cluster, count, pool="main"):
    body = {"plan": "small", "image": "sleeper", "pool": pool, "availability": {"class": "spot"}}
    ids = [cluster.owner.post("servers", json=body).raise_for_status().json()["id"] for _ in range(count)]
    until(lambda: not cluster.owner.get("servers?state=starting").json()["results"], 60)
    return ids


def reclaim(cluster, ids):
    cluster.operator.post("reclaims", json={"servers": ids, "reason": "test"}).raise_for_status()


def terminated(cluster, ids):
    def statuses():
        found = [cluster.owner.get(f"servers/{server}/spot-status").json() for server in ids]
        return all(status["status"] == "terminated" for status in found) and found

    return until(statuses, 30)


def metric(cluster, name, **labels):
    families = text_string_to_metric_families(cluster.operator.get(f"{cluster.site.url}/metrics").text)
    return next(s.value for f in families for s in f.samples if s.name == name and labels.items() <= s.labels.items())


def test_every_message_delivered_twice_still_ends_each_server_once(cluster):
    ids = running(cluster, 8)
    reclaim(cluster, ids)
    terminated(cluster, ids)
    until(lambda: not cluster.rows("SELECT FROM events_job WHERE kind <> 'host.tend'"), what="the mail")

    for server in ids:
        assert [event["type"] for event in cluster.owner.get(f"events?server={server}").json()["results"]] == [
            "server.created", "server.starting", "server.started",
            "spot.notice", "spot.shutdown_sent", "spot.terminated", "server.stopped",
        ]  # fmt: skip
    closed = cluster.rows("SELECT server_id, ended_at FROM metering_span WHERE server_id = ANY(%s)", [ids])
    assert sorted(span.server_id for span in closed if span.ended_at) == sorted(ids) and len(closed) == len(ids)
    assert sum(ids[0] in message.get_body("html").get_content() for message in cluster.smtp.messages) == 1
    assert metric(cluster, "spotweb_notice_latency_seconds", by="email", stat="max") > 0

    def logged():
        lines = [json.loads(line) for line in cluster.site.log().splitlines() if line.endswith("}")]
        return Counter((line["message"], line["server"]) for line in lines if line.get("server") in ids)

    until(lambda: len(logged()) == 2 * len(ids), what="the log lines")
    assert set(logged().values()) == {1}
    assert "deadlock" not in cluster.site.log()


def test_hosts_that_hang_or_refuse_delay_no_other_and_are_not_taken_for_off(cluster):
    stuck, (healthy,) = running(cluster, len(MOODY), "moody"), running(cluster, 1)
    refusing, *hanging = [cluster.site.data / "guests" / name for name in MOODY]
    moods = [refusing / "refuse", *(folder / "hang" for folder in hanging)]
    for mood in moods:
        mood.touch()
    reclaim(cluster, stuck)
    until(lambda: all((folder / "hanging").exists() for folder in hanging), what="the workers to hang")
    until(lambda: metric(cluster, "spotweb_host_unreachable", host=refusing.name))

    reclaim(cluster, [healthy])
    (status,) = terminated(cluster, [healthy])
    assert (parse(status["shutdown_sent_at"]) - parse(status["terminate_at"])).total_seconds() < 2.5  # under a lease
    assert metric(cluster, "spotweb_servers_under_notice") == len(stuck)
    assert metric(cluster, "spotweb_deadline_overdue_seconds") > 1

    for mood in moods:
        mood.unlink()
    terminated(cluster, stuck)


def test_a_process_with_another_secret_key_is_refused(cluster, tmp_path):
    shared = {name: cluster.site.environment[f"SPOTWEB_{name}"] for name in ("DATABASE_URL", "BROKER_URL")}
    with Site(tmp_path, **shared) as elsewhere:
        refused = elsewhere.run("worker", check=False)
    assert refused.returncode == 1
    assert "another secret key" in refused.stderr


def test_a_broker_that_says_no_is_refused_without_showing_the_password(cluster, monkeypatch):
    monkeypatch.setitem(
        cluster.site.environment, "SPOTWEB_BROKER_URL", cluster.redis.url.replace("//", "//me:hunter2@")
    )
    refused = cluster.site.run("clock", check=False)
    assert "Redis refuses SPOTWEB_BROKER_URL" in refused.stderr
    assert "hunter2" not in refused.stderr


def test_work_goes_on_after_redis_has_been_out_of_memory(cluster):
    (server,) = running(cluster, 1)
    with redis.Redis.from_url(cluster.redis.url) as client:
        client.config_set("maxmemory", 1)
        reclaim(cluster, [server])
        until(lambda: "sending to the broker failed" in cluster.site.log())
        client.config_set("maxmemory", 0)
    terminated(cluster, [server])


def test_guests_outlive_the_workers_and_a_restore_of_the_database(cluster):
    (server,) = running(cluster, 1)
    guests, url = cluster.site.guests(), cluster.site.environment["SPOTWEB_DATABASE_URL"]
    dump = cluster.site.folder / "spotweb.dump"
    subprocess.run([cluster.postgres.programs / "pg_dump", "--format=custom", f"--file={dump}", url], check=True)
    (forgotten,) = running(cluster, 1)
    for process in cluster.processes.values():
        process.terminate()
    assert [process.wait(20) for process in cluster.processes.values()] == [0] * 4

    url = cluster.site.environment["SPOTWEB_DATABASE_URL"] = cluster.postgres.new_database()
    restore = [cluster.postgres.programs / "pg_restore", "--no-owner", "--single-transaction", f"--dbname={url}", dump]
    subprocess.run(restore, check=True)
    cluster.site.serve("up")
    assert set(guests) < set(cluster.site.guests())
    until(lambda: metric(cluster, "spotweb_host_stray_guests", host="node-1"))
    assert cluster.owner.get(f"servers/{forgotten}").status_code == 404
    reclaim(cluster, [server])
    terminated(cluster, [server])
    assert cluster.site.guests()  # the forgotten one is reported, and never touched
