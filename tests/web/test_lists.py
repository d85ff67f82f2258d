"""The overview, the list of servers with its bulk actions, and the preemption log."""

import csv
import io
import itertools
from datetime import timedelta
from urllib.parse import urlencode

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from spotweb.accounts.access import PLATFORM
from spotweb.accounts.models import Project
from spotweb.servers import lifecycle
from spotweb.servers.filters import ServerFilter
from spotweb.servers.models import Server
from spotweb.servers.states import Cause, State, Status
from spotweb.web import census


def ticked(action, *ids):
    return f"servers/ticked/{action}?{urlencode({'server': ids}, doseq=True)}"


@pytest.fixture
def fleet(world):
    ids = {name: world.create(name, settle=False) for name in ("ok", "noticed", "stopped", "promoted", "deleted")}
    ids["standard"] = world.create("standard", spot=False, pool="sim", plan="large")
    world.owner.post("servers/promoted/promote")
    world.preempt(ids["stopped"], ids["deleted"])
    world.owner.delete("servers/deleted")
    world.reclaim(ids["noticed"])
    return ids


def test_an_empty_project_gets_the_first_run_guide(world, owner):
    assert owner.get("/").url == "/p/acme/"
    assert "Run your first spot server" in owner.text("")
    world.create("web")
    assert "No server is under notice" in owner.text("")


def test_the_overview_puts_the_soonest_deadline_first(world, owner):
    later, sooner = world.create("later"), world.create("sooner", pool="rapid")
    world.reclaim(later)
    world.wait(5)
    world.reclaim(sooner)
    page = owner.text("")
    assert page.index("sooner Reclaim Shutting down, forced off in 0:30") < page.index("later Reclaim Shutdown in 1:55")


def test_search_filters_and_sorting_are_in_the_url(fleet, owner):
    assert owner.names() == ["standard", "promoted", "stopped", "noticed", "ok"]
    assert owner.names("sort=name") == sorted(owner.names()) == owner.names("sort=-name")[::-1]
    assert owner.names("sort=plan")[0] == "standard" and owner.names("sort=-state")[0] == "stopped"
    assert owner.names("q=ST&class=spot") == ["stopped"]
    assert owner.names(f"q={fleet['ok']}") == ["ok"]
    assert owner.names("status=terminating") == ["noticed"]
    assert owner.names("state=deleted&sort=name") == ["deleted"]
    assert owner.names("pool=sim") == ["standard"]
    assert "All 2 OK 0 Terminating 0 Terminated 1" in owner.text("servers?q=st")


def test_a_filter_counts_what_the_other_filters_leave(fleet, owner):
    assert "large (1) small (4)" in owner.text("servers")
    page = owner.text("servers?pool=SIM")
    assert "main (4)" in page and "sim (1)" in page and "large (1) small (0)" in page


def test_every_count_is_what_its_filter_lists(fleet, world):
    world.create("stopping", pool="rapid")
    world.owner.post("servers/stopping/drill")
    world.owner.post("servers/promoted/stop")
    world.settle()
    servers = Server.objects.all()
    counts = census.take(Project.objects.get(name="acme"), servers)
    kinds = itertools.product(["", *State.values], ["", "spot", "standard"], ["", *Status.values])
    for kind, where in itertools.product(kinds, [("", ""), ("rapid", ""), ("main", "small"), ("", "large")]):
        chosen = dict(zip(census.FACETS, kind + where, strict=True))
        assert counts.total(chosen) == ServerFilter(chosen, servers).qs.count(), chosen


def test_paging_shows_each_server_once_and_a_ticked_row_stays(world, owner, simulated):
    ids = simulated(60)
    first, second = owner.names(), owner.names("page=2")
    assert (len(first), len(second), len({*first, *second})) == (50, 10, 60)
    assert "of 60" in owner.text("servers?page=2")
    rows = owner.get("servers?q=nothing", X_Ticked=f"{ids[0]} junk").context["rows"]
    assert [row["server"].id for row in rows] == [ids[0]]


def test_a_mistake_in_the_url_is_named(world, owner):
    for path, key, values in [
        ("servers", "page", ["0", "-1", "x", "9" * 30, "\N{SUPERSCRIPT TWO}"]),
        ("servers", "sort", ["password", "--name"]),
        ("servers", "state", ["\0", "nope"]),
        ("servers", "q", ["a\0"]),
        ("activity", "type", ["nope"]),
        ("preemptions", "until", ["9999-12-31", "0001-01-01", "x"]),
        ("preemptions.csv", "pool", ["\0"]),
        ("servers/ticked/stop", "server", ["\0", ["srv_a"] * 201]),
    ]:
        for value in values:
            reply = owner.get(f"{path}?{urlencode({key: value}, doseq=True)}")
            assert reply.status_code == 400 and f"{key}:" in owner.words(reply), (path, value)


def test_a_bulk_action_gives_a_result_for_each_server(fleet, world, owner):
    path = ticked("promote", fleet["ok"], fleet["noticed"], fleet["promoted"])
    assert "noticed Skipped It has been under notice" in owner.text(path)
    result = owner.words(owner.post(path))
    assert "done for 1 of 3" in result and "ok Done" in result
    assert "noticed Not done It has been under notice since" in result
    assert "promoted Not done It has been a standard server since" in result
    assert world.status(fleet["ok"])["status"] == "promoted"


def test_deleting_several_asks_for_the_projects_name(world, owner, simulated):
    ids = simulated(3)
    assert "This deletes 2 servers" in owner.text(ticked("delete", *ids[:2]))
    assert owner.post(ticked("delete", *ids[:2])).status_code == 400
    owner.post(ticked("delete", *ids[:2]), {"confirm": "acme"})
    world.settle()
    assert [world.row(server).state for server in ids] == ["deleted", "deleted", "running"]


def test_drills_and_scale_in_are_marked_apart_in_the_log_and_its_chart(world, owner):
    reclaimed, _drilled, scaled, _stopped = (world.create(name, pool="sim", settle=False) for name in "abcd")
    world.now = world.now.replace(hour=0) + timedelta(days=1)  # far from midnight
    world.preempt(reclaimed)
    world.owner.post("servers/b/drill")
    world.wait(120)
    lifecycle.delete([scaled], PLATFORM, cause=Cause.SCALE_IN)
    world.owner.post("servers/d/stop")
    world.wait(1)
    page = owner.get("preemptions").context
    assert [(run.server.name, run.cause) for run in page["page"].rows] == [
        ("c", "scale_in"),
        ("b", "drill"),
        ("a", "reclaim"),
    ]
    assert page["chart"].bars[-1].summary.endswith("Reclaim 1, Drill 1, Scale-in 1")
    today = world.now.date()
    for query, count in [("cause=drill", 1), ("q=a", 1), (f"since={today}&until={today}", 3), ("until=2020-01-01", 0)]:
        assert len(owner.get(f"preemptions?{query}").context["page"].rows) == count


def test_the_csv_streams_what_the_filter_lists_and_keeps_formulas_as_text(world, owner):
    server = world.create("web", notes='=HYPERLINK("x"),\n2')
    world.preempt(server, world.create("other"))
    reply = owner.get("preemptions.csv?q=web")
    assert reply.streaming and reply.headers["Content-Disposition"] == 'attachment; filename="acme-preemptions.csv"'
    (row,) = csv.DictReader(io.StringIO(reply.getvalue().decode()))
    assert (row["server_id"], row["cause"], row["ending"], row["actor"]) == (server, "reclaim", "forced", "platform")
    assert row["notified_at"] == world.status(server)["notified_at"]
    assert row["notes"] == '\'=HYPERLINK("x"),\n2'


def test_query_counts_do_not_grow_with_rows(world, owner, simulated):
    server = world.create("web", pool="sim")

    def grow(count):
        ids = simulated(2 * count)
        world.preempt(server, *ids[:count])
        world.reclaim(*ids[count:])
        world.owner.post("servers/web/start")
        for number in range(count):
            world.user("viewer", email=f"{count}-{number}@example.com")
            world.api("owner")
            owner.post("members/invite", {"email": f"new-{count}-{number}@example.com", "role": "viewer"})
        return ids

    def counts(ids):
        paths = ["", "servers", f"servers/{server}", "preemptions", "preemptions.csv", "activity", "members", "tokens"]
        found = []
        for path in [*paths, ticked("delete", *ids)]:
            with CaptureQueriesContext(connection) as queries:
                assert owner.get(path).getvalue()
            found.append(len(queries))
        return found

    owner.get("")
    assert counts(grow(1)) == counts(grow(3))
