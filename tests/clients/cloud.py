"""One running spotweb for all the clients. Its guests are real processes, which write down their metadata URL."""

from urllib.parse import urlsplit

from tests.harness.services import until

INVENTORY = """
pools = [{ name = "main", notice_seconds = 600 }, { name = "quick", notice_seconds = 1 }]
hosts = [
  { name = "node-1", pool = "main", driver = "process", vcpus = 8, memory_mib = 8192 },
  { name = "node-2", pool = "quick", driver = "process", vcpus = 8, memory_mib = 8192 },
]
plans = [
  { name = "small", vcpus = 1, memory_mib = 1024, hourly_price = "0.040", spot_hourly_price = "0.012" },
  { name = "whole", vcpus = 8, memory_mib = 8192, hourly_price = "0.320", spot_hourly_price = "0.096" },
]
images = [{ name = "idle", command = ["sh", "-c", "echo $SPOTWEB_METADATA_URL > new; mv new url; exec sleep 600"] }]
"""


class Cloud:
    def __init__(self, site):
        site.run("migrate")
        site.apply(INVENTORY)
        self.site, self.token = site, site.token()
        self.owner, self.operator = site.api(self.token), site.api(site.token("staff@example.com", staff="operator"))
        site.serve()

    def assert_is_ours(self, *urls):
        assert {urlsplit(url)[:2] for url in urls} == {("http", f"127.0.0.1:{self.site.port}")}

    def server(self, reference):
        return self.owner.get(f"servers/{reference}").raise_for_status().json()

    def await_state(self, reference, state):
        until(lambda: self.server(reference)["state"] == state, what=state)

    def boot(self, preemption="stop"):
        """A spot server with a long notice: its id, and the metadata URL that its guest was given."""
        spot = {"availability": {"class": "spot"}, "availability_policy": {"preemption": preemption}}
        reply = self.owner.post("servers", json={"plan": "small", "image": "idle", "pool": "main", **spot})
        server_id = reply.raise_for_status().json()["id"]
        note = until(lambda: (disk := self.site.disk(server_id)) and next(disk.glob("url"), None), what="the guest")
        self.await_state(server_id, "running")
        return server_id, note.read_text().strip()

    def reclaim(self, reference):
        """Returns the spot status, under notice."""
        server_id = self.server(reference)["id"]
        self.operator.post("reclaims", json={"servers": [server_id], "reason": "a test"}).raise_for_status()
        return self.server(server_id)["spot"]

    def delete(self, server_id, url):
        self.owner.delete(f"servers/{server_id}").raise_for_status()
        self.await_state(server_id, "deleted")
        assert url.rpartition("/")[2] not in self.site.log()
