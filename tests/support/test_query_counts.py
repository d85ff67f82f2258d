import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from spotweb.accounts.access import PLATFORM
from spotweb.events import log
from spotweb.events.types import Type
from spotweb.fleet.models import Host
from spotweb.support.site import site
from tests.support.console import pk

pytestmark = pytest.mark.sweep


def grow(world, batch, count):
    """More of everything. Returns the decision that reclaimed the new servers."""
    names = [f"b{batch}-{number}" for number in range(count)]
    size = "vcpus = 1, memory_mib = 1024"
    entries = {
        "pools": 'name = "{}"',
        "hosts": f'name = "{{0}}", pool = "{{0}}", driver = "simulated", {size}',
        "plans": f'name = "{{}}", hourly_price = 1, spot_hourly_price = 1, {size}',
        "images": 'name = "{}"',
        "projects": 'name = "{}"',
    }
    world.apply("".join(f"{k} = [{','.join('{' + v.format(n) + '}' for n in names)}]\n" for k, v in entries.items()))
    servers = [world.create(name, pool=name, plan=name, api=world.api("owner", name), settle=False) for name in names]
    for name in names:
        world.user("member", email=f"{name}@example.com")
        world.create(f"busy-{name}", pool="sim", settle=False)
    decision = world.reclaim(*servers)["id"]
    world.wait(5)
    return decision


def counts(client, paths):
    counted = []
    for path in paths:
        with CaptureQueriesContext(connection) as queries:
            assert client.get(path).status_code == 200, path
        counted.append(len(queries))
    return counted


def test_no_page_asks_more_of_the_database_as_rows_are_added(world, operator):
    veteran = world.create("veteran", pool="sim")
    paths = ["/admin/", *(admin.url() for admin in site.admins()), "/admin/servers/?q=b", f"/admin/servers/{veteran}/"]
    paths += [f"/admin/hosts/{pk(Host, 'sim-1')}/drain/", f"/admin/projects/{world.row(veteran).project_id}/"]

    def measure(batch, count):
        world.owner.post("servers/veteran/drill")
        world.wait(120)
        world.owner.post("servers/veteran/start")
        decision = grow(world, batch, count)
        return dict(
            zip([*paths, "decision"], counts(operator.client, [*paths, f"/admin/reclaims/{decision}/"]), strict=True)
        )

    assert measure(1, 1) == measure(2, 2)


def test_a_list_is_paged_without_being_counted(world, support):
    for _ in range(50):
        log.record(Type.HOLD_RELEASED, None, PLATFORM, reclaim="rcl_1")
    with CaptureQueriesContext(connection) as queries:
        first = support.get("events/").text
    assert not [query for query in queries if "COUNT(" in query["sql"]]
    assert first.count("sc-name") == 50 and 'rel="next" href="?page=2"' in first
    assert 'rel="next"' not in support.get("events/", page=2).text
