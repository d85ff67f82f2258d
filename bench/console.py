"""How long the support console's pages take over HTTP, on a small site and a large one.

python -m bench.console [sqlite|postgres]
"""

import statistics
import sys
import time

import httpx

from bench.seed import seeded
from tests.harness.site import PASSWORD

SIZES = {"100 servers": (100, 2000), "50,000 servers, a million events": (50_000, 1_000_000)}
ROUNDS = 9
LISTS = ["servers", "projects", "users", "groups", "webhooks", "reclaims", "hosts", "pools", "plans", "images"]
PAGES = {
    "overview": "",
    **{name: f"{name}/" for name in [*LISTS, "coming-back", "events", "letters", "deliveries", "usage"]},
    "search: start of a name": "servers/?q=web",
    "search: middle of a name": "servers/?q=b-77",
    "search: no match": "servers/?q=nothing",
    "search: email": "servers/?q=owner@example.com",
    "servers: deleted": "servers/?state__exact=deleted",
    "servers: failed (none)": "servers/?state__exact=failed",
    "servers: under notice": "servers/?notice=running",
    "servers: overdue": "servers/?notice=overdue",
    "servers: preempted": "servers/?notice=preempted",
    "servers: standard": "servers/?class=standard",
    "servers: of a host": "servers/?host=1",
    "events: page 20": "events/?page=20",
    "events: of a rare type": "events/?type__exact=spot.forced",
    "events: of a common type": "events/?type__exact=server.updated",
    "events: by staff": "events/?show=staff",
    "events: of a project": "events/?project=1",
    "a server": "servers/{server}/",
    "a project": "projects/1/",
    "a host": "hosts/1/",
    "preview: drain": "hosts/1/drain/",
}


def measure(database, servers, events):
    with seeded(database, servers=servers, events=events, history=True) as (site, tokens):
        site.serve("web")
        server = site.api(tokens["owner"]).get("servers/old-2").json()["id"]
        with httpx.Client(base_url=site.url, trust_env=False, timeout=30) as client:
            token = client.get("/accounts/login/").cookies["csrftoken"]
            form = {"login": "operator@example.com", "password": PASSWORD, "csrfmiddlewaretoken": token}
            client.post("/accounts/login/", data=form)
            return {name: median(client, f"/admin/{path.format(server=server)}") for name, path in PAGES.items()}


def median(client, path):
    times = []
    for _ in range(ROUNDS):
        start = time.perf_counter()
        client.get(path, follow_redirects=True).raise_for_status().text.index("Support console")
        times.append(time.perf_counter() - start)
    return statistics.median(times) * 1000


def main(database="sqlite"):
    results = [measure(database, *size) for size in SIZES.values()]
    print(f"| Page, median ms on {database} | {' | '.join(SIZES)} |\n|---|---|---|")
    for name in PAGES:
        print(f"| {name} | {' | '.join(f'{result[name]:.0f}' for result in results)} |")


if __name__ == "__main__":
    main(*sys.argv[1:])
