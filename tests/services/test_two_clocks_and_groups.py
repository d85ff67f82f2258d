"""Groups and returning servers under two real clocks and two workers, on PostgreSQL and Redis."""

import random
from collections import Counter

from tests.harness.services import Postgres, Redis, until
from tests.harness.site import Site

INVENTORY = """
pools = [{ name = "main", notice_seconds = 1, grace_seconds = 1 }]
hosts = [
  { name = "sim-1", pool = "main", driver = "simulated", vcpus = 500, memory_mib = 512000 },
  { name = "sim-2", pool = "main", driver = "simulated", vcpus = 500, memory_mib = 512000 },
]
plans = [{ name = "small", vcpus = 1, memory_mib = 1024, hourly_price = "0.04", spot_hourly_price = "0.012" }]
images = [{ name = "debian" }]
projects = [{ name = "acme", spot_quota = 2000 }]
"""
SPOT = {"plan": "small", "image": "debian", "availability": {"class": "spot"}}


def everything(api, path):
    found = []
    while path:
        page = api.get(path).json()
        found, path = found + page["results"], page["next"]
    return found


def test_two_clocks_make_and_remove_exactly_what_is_needed(tmp_path):
    with (
        Postgres() as postgres,
        Redis() as redis,
        Site(tmp_path, DATABASE_URL=postgres.new_database(), BROKER_URL=redis.url) as site,
    ):
        site.run("migrate")
        site.apply(INVENTORY)
        clocks = [site.spawn("clock") for _ in range(2)]
        for _ in range(2):
            site.spawn("worker")
        api = site.api(site.token())
        site.serve("web")
        rng, sizes = random.Random(7), {"a": 300, "b": 40, "c": 5}
        made, scaled_in = sum(sizes.values()), 0

        def settled():
            groups = api.get("/groups").json()["results"]
            return all(group["status"] == "ready" and not group["members"]["under_notice"] for group in groups)

        loner = api.post("/servers", json=SPOT | {"availability_policy": {"auto_restart": True}}).json()["id"]
        for name, size in sizes.items():
            api.post("/groups", json={"name": name, "size": size, "template": SPOT}).raise_for_status()
        for turn in range(3):
            until(settled, 60)
            until(lambda turn=turn: api.get(f"/servers/{loner}/spot-status").json()["run"] == turn + 1)
            api.post(f"/servers/{loner}/drill").raise_for_status()
            drilled, *resized = rng.sample(list(sizes), 3)
            made += len(api.post(f"/groups/{drilled}/drill", json={"share": 0.5, "delete": True}).json()["servers"])
            for name in resized:
                size = rng.randrange(1, 300)
                api.patch(f"/groups/{name}", json={"size": size}).raise_for_status()
                made, scaled_in = made + max(size - sizes[name], 0), scaled_in + max(sizes[name] - size, 0)
                sizes[name] = size
        assert [clock.poll() for clock in clocks] == [None, None]
        clocks[0].kill()  # in the middle of its work
        until(settled, 60)
        until(lambda: api.get(f"/servers/{loner}/spot-status").json()["run"] == 4)
        until(lambda: len(everything(api, "/servers?limit=1000&state=running")) == sum(sizes.values()) + 1)

        created = everything(api, "/events?type=server.created&limit=1000")
        deletions = everything(api, "/events?type=server.delete_requested&limit=1000")
        assert (len(created), len(deletions)) == (made + 1, scaled_in) and scaled_in
        spans = Counter((span["server"], span["run"]) for span in everything(api, "/usage/spans?limit=1000"))
        assert set(spans.values()) == {1}
        assert "Traceback" not in site.log()
