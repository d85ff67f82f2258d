"""A customer and an operator who never rest, and who remember what they asked for and were told."""

import itertools
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import httpx

PAUSE_SECONDS = 0.2
GIVE_UP_SECONDS = 120


class Traffic:
    def __init__(self, cluster, random):
        self.random, self.numbers = random, itertools.count(1)
        self.owner = [cluster.site.api(cluster.owner_token, port) for port in cluster.ports]
        self.operator = [cluster.site.api(cluster.operator_token, port) for port in cluster.ports]
        self.created, self.promoted = set(), set()
        #: How many notices each server was said to have been given.
        self.notices = Counter()
        #: When each server's deletion was first asked for. From then on its guest may be touched.
        self.deleted_at = {}
        self.statuses = Counter()
        self._enough = threading.Event()

    def __enter__(self):
        self._pool = ThreadPoolExecutor(1)
        self._running = self._pool.submit(self._run)
        return self

    def __exit__(self, *error):
        self._enough.set()
        self._pool.shutdown()
        self._running.result()

    def servers(self):
        return self.call(self.owner, "GET", "servers?limit=1000").json()["results"]

    def delete(self, server):
        self.deleted_at.setdefault(server["id"], time.time())
        self.call(self.owner, "DELETE", f"servers/{server['id']}")

    def call(self, clients, method, path, body=None):
        """As a careful client behind a load balancer: the same request, to either web process, until it is answered."""
        headers, deadline = {"Idempotency-Key": str(next(self.numbers))}, time.monotonic() + GIVE_UP_SECONDS
        for client in itertools.cycle(self.random.sample(clients, len(clients))):
            assert time.monotonic() < deadline, f"{method} {path} was never answered"
            try:
                reply = client.request(method, path, json=body, headers=headers)
                self.statuses[reply.status_code] += 1
                if reply.status_code < 500:
                    return reply
            except httpx.TransportError:
                pass
            time.sleep(0.1)
        return None

    def _run(self):
        while not self._enough.wait(PAUSE_SECONDS):
            servers = self.servers()
            spot = [server for server in servers if "promote" in server["allowed_actions"]]
            standard = [server for server in servers if server["availability"]["class"] == "standard"]
            stopped = [server for server in servers if server["state"] in ("stopped", "failed")]
            self._create("spot" if self.random.random() < 0.85 else "standard")
            if spot and self.random.random() < 0.7:
                self._reclaim(self.random.sample(spot, min(len(spot), self.random.choice([1, 1, 1, 2]))))
            if spot and self.random.random() < 0.2:  # sometimes one that was just reclaimed
                self._promote(self.random.choice(spot))
            if stopped and self.random.random() < 0.3:
                self.call(self.owner, "POST", f"servers/{stopped.pop()['id']}/start")
            for server in stopped[:-2] + standard[:-4]:
                if "delete" in server["allowed_actions"]:
                    self.delete(server)

    def _create(self, kind):
        body = {"name": f"s-{next(self.numbers)}", "image": "witness", "availability": {"class": kind}}
        body |= {"plan": self.random.choice(["small", "small", "large"])}
        body |= {"pool": self.random.choice(["main", "main", "strict"])}
        if kind == "spot":
            body["availability_policy"] = {"preemption": self.random.choice(["stop", "delete"])}
        reply = self.call(self.owner, "POST", "servers", body)
        if reply.is_success:
            self.created.add(reply.json()["id"])

    def _reclaim(self, servers):
        body = {"servers": [server["id"] for server in servers], "reason": "fault run"}
        reply = self.call(self.operator, "POST", "reclaims", body).raise_for_status()
        self.notices.update(victim["id"] for victim in reply.json()["victims"])

    def _promote(self, server):
        if self.call(self.owner, "POST", f"servers/{server['id']}/promote").is_success:
            self.promoted.add(server["id"])
