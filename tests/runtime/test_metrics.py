import re
from datetime import timedelta

import yaml
from django.db import connection
from django.test import Client
from django.test.utils import CaptureQueriesContext
from prometheus_client.parser import text_string_to_metric_families

from spotweb.events import heartbeats, outbox
from tests.harness.site import ROOT


def scrape(world):
    reply = world.operator.client.get("/metrics", headers={"Accept": "application/openmetrics-text;version=1.0.0"})
    assert reply["Content-Type"].startswith("text/plain")
    families = text_string_to_metric_families(reply.content.decode())
    return {
        ":".join([sample.name.removeprefix("spotweb_"), *sample.labels.values()]): sample.value
        for family in families
        for sample in family.samples
    }


def test_only_staff_may_scrape(world):
    clients = [Client(), world.owner.client, world.api("support", read_only=True).client]
    assert [client.get("/metrics").status_code for client in clients] == [401, 403, 200]


def test_lateness_is_measured_from_each_deadline_and_forgotten_after_five_minutes(world):
    world.reclaim(world.create())
    world.now += timedelta(seconds=127)
    assert scrape(world)["deadline_overdue_seconds"] == 7
    world.settle()
    world.wait(32)
    seen = scrape(world)
    assert (seen["deadline_lateness_seconds:shutdown:max"], seen["deadline_lateness_seconds:force:max"]) == (7, 2)
    assert seen["deadline_overdue_seconds"] == 0
    world.wait(301)
    assert scrape(world)["deadline_lateness_seconds:force:max"] == 0


def test_a_release_is_no_deadline(world):
    server = world.create()
    world.reclaim(server)
    world.owner.post(f"servers/{server}/release")
    world.wait(1)
    assert scrape(world)["deadline_lateness_seconds:shutdown:median"] == 0


def test_notice_latency_is_until_the_mail_is_accepted_and_the_guest_reads(world):
    quick, slow = world.create(), world.create()
    world.reclaim(quick, slow)
    world.wait(1)
    world.guest_api(quick).get(f"servers/{quick}/spot-status")
    world.wait(3)
    world.guest_api(slow).get(f"servers/{slow}/spot-status")
    seen = scrape(world)
    assert (seen["notice_latency_seconds:email:max"], seen["notice_latency_seconds:guest:max"]) == (1, 4)
    assert (seen["notices"], seen["servers_under_notice"]) == (2, 2)


def test_capacity_adds_up_and_a_silent_host_has_none_free(world):
    world.create(plan="large")
    world.create(spot=False)
    parts = ("total", "used", "reclaimable", "free")
    seen = scrape(world)
    assert [seen[f"capacity:{part}:main:vcpus"] for part in parts] == [8, 5, 4, 3]
    assert seen["servers:running"] == 2
    world.stage.unreachable.add("node-1")
    world.wait(3)
    seen = scrape(world)
    assert (seen["capacity:free:main:vcpus"], seen["host_unreachable:node-1:main"]) == (0, 1)


def test_the_outbox_ages_while_nobody_works(world):
    world.create(settle=False)
    heartbeats.beat([heartbeats.CLOCK, outbox.DRIVERS, outbox.NOTIFICATIONS])
    assert scrape(world)["healthy"] == 1
    world.now += timedelta(seconds=40)
    seen = scrape(world)
    assert 40 <= seen["outbox_age_seconds:drivers"] < 41
    assert (seen["healthy"], seen["heartbeat_age_seconds:clock"]) == (0, 40)


def test_queries_do_not_grow_with_servers(world):
    counts = []
    for servers in (1, 5):
        world.reclaim(*(world.create(settle=False) for _ in range(servers)))
        with CaptureQueriesContext(connection) as queries:
            scrape(world)
        counts.append(len(queries))
    assert counts[0] == counts[1]


def test_the_alert_rules_and_the_manual_name_the_metrics_that_exist(world):
    heartbeats.beat([heartbeats.CLOCK])
    exported = {name.partition(":")[0] for name in scrape(world)}
    rules = yaml.safe_load((ROOT / "deploy/alerts.yml").read_text())["groups"][0]["rules"]
    assert {name for rule in rules for name in re.findall(r"spotweb_(\w+)", rule["expr"])} <= exported
    assert set(re.findall(r"`spotweb_(\w+)", (ROOT / "docs/production.md").read_text())) == exported
