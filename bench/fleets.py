"""How fast groups scale and statements add up. Run with `python -m bench.fleets`.

Everything is timed from outside, over HTTP, against `spotweb up` with simulated hosts. Figures are medians.
In brackets is the CPU time of spotweb's process, which leaves out PostgreSQL's and depends less on other load.
"""

import argparse
import statistics
import time
from collections import defaultdict

import psutil

from bench.seed import inside, seeded
from tests.harness.services import until

MEMBERS, SPANS = 1000, 100_000


class Stopwatch:
    def __init__(self):
        self.seconds = defaultdict(lambda: defaultdict(list))
        self.database, self.process = "", None

    def time(self, name, request, done=lambda: True):
        start, cpu = time.perf_counter(), self.cpu()
        request().raise_for_status()
        until(done, 60, name)
        self.seconds[name][self.database].append((time.perf_counter() - start, self.cpu() - cpu))

    def cpu(self):
        return sum(self.process.cpu_times()[:2])


def cell(rounds):
    wall, cpu = map(statistics.median, zip(*rounds, strict=True))
    return f"{wall:.3f} ({cpu:.2f})"


def scale(watch, api, browser, name, kind):
    def running():
        return api.get(f"/groups/{name}").json()["members"]["running"] == MEMBERS

    def gone():
        return not api.get(f"/servers?group={name}&limit=1").json()["results"]

    group = {"name": name, "size": MEMBERS, "template": {"plan": "small", "image": "debian"}}
    group["template"]["availability"] = {"class": kind}
    watch.time(f"A group of {MEMBERS:,} {kind} servers is running", lambda: api.post("/groups", json=group), running)
    if kind == "spot":
        watch.time("The group by API", lambda: api.get(f"/groups/{name}"))
        watch.time("The group's page", lambda: browser.get(f"/p/acme/groups/{name}"))
    watch.time(
        f"All {MEMBERS:,} {kind} servers are scaled in", lambda: api.patch(f"/groups/{name}", json={"size": 0}), gone
    )


def drill(watch, api):
    template = {"plan": "small", "image": "debian", "availability": {"class": "spot"}}

    def running():
        return api.get("/groups/drilled").json()["members"]["running"] == MEMBERS

    api.post("/groups", json={"name": "drilled", "size": MEMBERS, "template": template}).raise_for_status()
    until(running, 60)
    name = f"All {MEMBERS:,} are drilled and replaced (one round)"
    watch.time(name, lambda: api.post("/groups/drilled/drill", json={"delete": True}), running)


def add_up(watch, api, browser, staff, month, shape):
    name = f"{SPANS:,} spans of {shape}"
    watch.time(f"{name}: API", lambda: api.get(f"/usage?month={month}"))
    watch.time(f"{name}: a page of servers by API", lambda: api.get(f"/usage/servers?month={month}"))
    watch.time(f"{name}: page", lambda: browser.get(f"/p/acme/usage?month={month}"))
    watch.time(f"{name}: support console", lambda: staff.get(f"/admin/usage/?month={month}"))
    watch.time(f"{name}: CSV", lambda: api.get(f"/usage/csv?month={month}"))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--databases", nargs="+", choices=["sqlite", "postgres"], default=["sqlite", "postgres"])
    parser.add_argument("--servers", type=int, default=1000, help="other servers in the project, 1,000 or more")
    parser.add_argument("--events", type=int, default=0)
    parser.add_argument("--rounds", type=int, default=3)
    options, watch = parser.parse_args(), Stopwatch()
    for watch.database in options.databases:
        with seeded(watch.database, servers=options.servers, events=options.events) as (site, tokens):
            few, many = inside(site, "bench.fleets_data", SPANS).split()
            watch.process = psutil.Process(site.serve("up").pid)
            api = site.api(tokens["owner"])
            browser, staff = site.signed_in("owner@example.com"), site.signed_in("support@example.com")
            for number in range(options.rounds):
                for kind in ("spot", "standard"):
                    scale(watch, api, browser, f"{kind}-{number}", kind)
                add_up(watch, api, browser, staff, few, "1,000 servers")
                add_up(watch, api, browser, staff, many, f"{SPANS:,} servers")
            drill(watch, api)
    print(f"| Seconds until | {' | '.join(options.databases)} |\n|{' --- |' * (1 + len(options.databases))}")
    for name, by_database in watch.seconds.items():
        print(f"| {name} | {' | '.join(map(cell, by_database.values()))} |")


if __name__ == "__main__":
    main()
