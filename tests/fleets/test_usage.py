"""What is billed, and how a statement adds it up."""

import csv
from datetime import UTC, datetime, timedelta
from decimal import Decimal

from spotweb.metering.models import Span
from tests.fleets.fleet import set_prices
from tests.harness.world import parse


def usage(world, query=""):
    reply = world.owner.get(f"usage?{query}")
    assert reply.status_code == 200, reply.json()
    return reply.json()


def lines(world, query=""):
    found = [line for server in usage(world, query)["results"] for line in server["lines"]]
    return [(line["class"], line["hourly_price"], line["seconds"], line["amount"]) for line in found]


def rows(reply):
    return list(csv.DictReader(reply.content.decode().splitlines()))


def test_an_hour_of_spot_costs_the_spot_price_and_shows_the_saving(march):
    march.create()
    march.create(spot=False)
    march.wait(3600)
    statement = usage(march)
    assert [statement[key] for key in ("month", "currency", "final", "saving_percent")] == ["2031-03", "EUR", False, 35]
    assert statement["by_class"] == {
        "spot": {"seconds": 3600, "amount": "0.012000", "standard_amount": "0.040000", "saving": "0.028000"},
        "standard": {"seconds": 3600, "amount": "0.040000", "standard_amount": "0.040000", "saving": "0.000000"},
    }
    assert (statement["amount"], len(statement["by_day"])) == ("0.052000", 31)
    assert statement["by_day"][9] == {
        "date": "2031-03-10",
        "spot": "0.012000",
        "standard": "0.040000",
        "saving": "0.028000",
    }


def test_a_reclaimed_server_is_billed_to_terminate_at_but_never_ahead_of_time(march):
    server = march.create()
    march.wait(600)
    march.reclaim(server)
    assert usage(march)["seconds"] == 600
    for seconds in (120, 30, 3600):
        march.wait(seconds)
    assert usage(march)["seconds"] == 720
    [span] = march.owner.get("usage/spans").json()["results"]
    assert span["ended_at"] == march.status(server)["terminate_at"]


def test_a_release_ends_the_bill_and_an_owners_stop_is_billed_until_it_is_off(march):
    released, stopped = march.create(), march.create()
    march.reclaim(released)
    march.wait(10)
    march.owner.post(f"servers/{released}/release")
    march.owner.post(f"servers/{stopped}/stop")
    march.settle()
    for seconds in (120, 3600):
        march.wait(seconds)
    assert [line[2] for line in lines(march)] == [10, 130]


def test_a_price_change_under_notice_splits_the_span_and_the_grace_stays_free(march):
    march.reclaim(march.create())
    march.wait(60)
    set_prices("0.040", "0.024")
    march.wait(70)
    set_prices("0.040", "0.036")
    march.wait(30)
    assert lines(march) == [("spot", "0.012000", 60, "0.000200"), ("spot", "0.024000", 60, "0.000400")]


def test_a_server_that_evicted_is_billed_ten_minutes_however_soon_it_goes(march):
    victims = [march.create(plan="large") for _ in range(2)]
    never_ran, ran = march.create(plan="large", spot=False), march.create(plan="large", spot=False)
    march.owner.delete(f"servers/{never_ran}")
    for victim in victims:
        march.power_off(victim)
    march.owner.delete(f"servers/{ran}")
    march.power_off(ran)
    march.wait(3600)
    assert [usage(march, f"server={each}")["seconds"] for each in (never_ran, ran)] == [600, 600]


def test_the_bill_can_be_reproduced_and_the_past_never_changes(march):
    world = march
    world.now = datetime(2031, 3, 31, 20, tzinfo=UTC)
    server = world.create("trainer")
    world.wait(3480)
    world.preempt(server)
    world.wait(3570)
    world.owner.post("servers/trainer/start")
    world.settle()
    world.wait(3600)
    world.owner.post("servers/trainer/promote")
    world.wait(3600)
    midnight = usage(world, "month=2031-03")
    world.wait(3600)
    first_export = world.owner.get("usage/csv?month=2031-03").content
    early_april = usage(world)
    set_prices("0.080", "0.020")
    world.wait(1800)

    assert (midnight["final"], usage(world, "month=2031-03")["final"]) == (False, True)
    assert lines(world, "month=2031-03") == [
        ("spot", "0.012000", 7200, "0.024000"),
        ("standard", "0.040000", 3600, "0.040000"),
    ]
    assert lines(world) == [("standard", "0.040000", 3600, "0.040000"), ("standard", "0.080000", 1800, "0.040000")]
    assert world.owner.get("usage/csv?month=2031-03").content == first_export
    assert usage(world, f"as_of={early_april['as_of']}") == early_april

    spans = world.owner.get("usage/spans?month=2031-03").json()["results"]
    assert [(span["run"], span["started_at"][11:19], span["ended_at"][11:19]) for span in spans] == [
        (1, "20:00:00", "21:00:00"),
        (2, "22:00:00", "23:00:00"),
        (2, "23:00:00", "01:00:00"),
    ]
    assert parse(spans[1]["ended_at"]) == parse(spans[2]["started_at"]) == parse(world.status(server)["promoted_at"])
    for month, amount in (("2031-03", "0.064000"), ("2031-04", "0.080000")):
        exported = rows(world.owner.get(f"usage/csv?month={month}"))
        assert str(sum(Decimal(row["amount"]) for row in exported)) == amount
        assert usage(world, f"month={month}")["amount"] == amount


def test_pages_of_servers_add_up_to_the_total_although_time_passes(march, fleet):
    fleet.create(5)
    march.wait(100)
    statement = page = usage(march, "limit=2")
    servers = statement["results"]
    while page["next"]:
        march.now += timedelta(days=15)
        page = march.owner.get(page["next"].split("/api/v2/")[1]).json()
        servers += page["results"]
    assert [server["server"] for server in servers] == fleet.members()
    assert sum(Decimal(server["amount"]) for server in servers) == Decimal(statement["amount"]) > 0


def test_staff_export_every_project_and_owners_only_their_own(march):
    ours, theirs = march.create(), march.create(api=march.api(project="other"))
    march.wait(60)
    support = march.api("support")
    everything = support.get("usage/csv")
    assert [(row["project"], row["server"]) for row in rows(everything)] == [("acme", ours), ("other", theirs)]
    assert everything["Content-Disposition"] == 'attachment; filename="usage-all_projects-2031-03.csv"'
    assert [total["project"] for total in support.get("usage").json()["by_project"]] == ["acme", "other"]
    assert [row["server"] for row in rows(support.get("usage/csv?project=other"))] == [theirs]
    for path in ("usage", "usage/servers", "usage/spans", "usage/csv"):
        text = march.owner.get(path).content.decode()
        assert ours in text and theirs not in text
        assert march.owner.get(f"{path}?server={theirs}").status_code == 404


def test_the_highest_price_is_billed_exactly(march):
    set_prices("99999999.999999", "0.000001")
    march.create(spot=False)
    march.now += timedelta(days=60)
    assert usage(march, "month=2031-04")["amount"] == str(Decimal("99999999.999999") * 720)


def test_months_without_usage_are_empty(march):
    march.create()
    march.wait(60)
    assert Span.objects.filter(ended_at=None).exists()
    for month in ("2031-02", "2031-04", "2999-12"):
        statement = usage(march, f"month={month}")
        assert (statement["amount"], statement["saving_percent"], statement["results"]) == ("0.000000", 0, [])
