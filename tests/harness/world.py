"""The whole product inside the test's process, with time that moves only when told to.

The clock's steps and the workers' jobs are the real ones, run in turn until nothing is due.
"""

from datetime import UTC, datetime, timedelta

import orjson
from django.contrib.auth.hashers import make_password
from django.test import Client

from spotweb.accounts import tokens, users
from spotweb.accounts.access import PLATFORM
from spotweb.accounts.models import Membership, Project, User
from spotweb.drivers.base import Power
from spotweb.events.models import Job
from spotweb.inventory import files
from spotweb.runtime import jobs, schedule
from spotweb.servers.models import Server
from tests.harness.puppet import PuppetDriver, Stage
from tests.harness.site import PASSWORD

PUPPET = "tests.harness.puppet.PuppetDriver"
INVENTORY = f"""
pools = [
  {{ name = "main" }},
  {{ name = "strict", grace_seconds = 0 }},
  {{ name = "rapid", notice_seconds = 0 }},
  {{ name = "sim" }},
]
hosts = [
  {{ name = "node-1", pool = "main", driver = "{PUPPET}", vcpus = 8, memory_mib = 8192 }},
  {{ name = "strict-1", pool = "strict", driver = "{PUPPET}", vcpus = 8, memory_mib = 8192 }},
  {{ name = "rapid-1", pool = "rapid", driver = "{PUPPET}", vcpus = 8, memory_mib = 8192 }},
  {{ name = "sim-1", pool = "sim", driver = "simulated", vcpus = 2000, memory_mib = 2048000, gpus = 8 }},
]
plans = [
  {{ name = "small", vcpus = 1, memory_mib = 1024, hourly_price = "0.040", spot_hourly_price = "0.012" }},
  {{ name = "large", vcpus = 4, memory_mib = 4096, hourly_price = "0.160", spot_hourly_price = "0.048" }},
  {{ name = "gpu", vcpus = 1, memory_mib = 1024, gpus = 1, hourly_price = "2", spot_hourly_price = "0.6" }},
]
images = [{{ name = "debian" }}, {{ name = "broken", path = "broken" }}]
projects = [{{ name = "acme" }}, {{ name = "other" }}]
"""


class Api:
    """`api.post("servers/web/promote")`. Replies have `.status_code` and `.json()`."""

    def __init__(self, world, token):
        self.world, self.token = world, token
        self.client = Client(headers={"Authorization": f"Bearer {token}"} if token else {})

    def request(self, method, path, body=None, **headers):
        if method != "GET":
            self.world.now += timedelta(milliseconds=1)  # ids sort by time
        data = b"" if body is None else body if isinstance(body, bytes) else orjson.dumps(body)
        return self.client.generic(method, f"/api/v2/{path}", data, "application/json", headers=headers)

    def get(self, path, **headers):
        return self.request("GET", path, **headers)

    def post(self, path, body=None, **headers):
        return self.request("POST", path, body, **headers)

    def patch(self, path, body):
        return self.request("PATCH", path, body)

    def delete(self, path):
        return self.request("DELETE", path)


class World:
    """Projects `acme` and `other`. `owner` is the API of acme's owner, and `operator` that of an operator."""

    def __init__(self, inventory=INVENTORY):
        self.now = datetime.now(UTC).replace(microsecond=0)
        self.stage = PuppetDriver.stage = Stage()
        self.inventory, self.last_run = inventory, dict.fromkeys(schedule.STEPS, self.now)

    def set_up(self):
        self.apply(self.inventory)
        self.owner = self.api("owner")
        self.operator = self.api("operator")
        return self

    def apply(self, inventory):
        return files.apply(inventory.encode(), PLATFORM)

    def user(self, role="owner", project="acme", email=None):
        """Made on first use: `viewer@acme.example.com`, or `support@example.com` for staff."""
        staff = role in ("support", "operator")
        email = email or (f"{role}@example.com" if staff else f"{role}@{project}.example.com")
        user = User.objects.filter(email=email).first() or users.create(
            email, make_password(PASSWORD), role if staff else ""
        )
        if not staff:
            Membership.objects.get_or_create(user=user, project=Project.objects.get(name=project), role=role)
        return user

    def api(self, role="owner", project="acme", **token_options):
        user = self.user(role, project)
        scope = None if user.is_staff else Project.objects.get(name=project)
        return Api(self, tokens.issue(user, scope, **token_options))

    def browser(self, role="owner", project="acme", **options):
        client = Client(**options)
        client.force_login(self.user(role, project))
        return client

    def guest_api(self, server_id):
        return Api(self, self.guest(server_id).boot.environment["SPOTWEB_TOKEN"])

    def create(self, name=None, *, spot=True, preemption=None, api=None, settle=True, **fields):
        """A server, by the API. Returns its id."""
        body = {"plan": "small", "image": "debian", "availability": {"class": "spot" if spot else "standard"}}
        body |= {"name": name} if name else {}
        body |= {"availability_policy": {"preemption": preemption}} if preemption else {}
        reply = (api or self.owner).post("servers", body | fields)
        assert reply.status_code == 201, reply.json()
        if settle:
            self.settle()
        return reply.json()["id"]

    def reclaim(self, *ids, reason="maintenance"):
        reply = self.operator.post("reclaims", {"servers": ids, "reason": reason})
        assert reply.status_code == 201, reply.json()
        self.settle()
        return reply.json()

    def settle(self):
        """Do everything that is due now."""
        for _ in range(200):
            for step in schedule.STEPS:
                if step.every_seconds < 60 or self._is_due(step):
                    step.run()
            due = list(Job.objects.filter(run_at__lte=self.now).order_by("id").values_list("id", flat=True))
            if not due:
                return
            for job_id in due:
                jobs.run_job(job_id)
        raise AssertionError("the jobs never settle")

    def _is_due(self, step):
        due = (self.now - self.last_run[step]).total_seconds() >= step.every_seconds
        if due:
            self.last_run[step] = self.now
        return due

    def wait(self, seconds):
        """Jump ahead, as if nothing had run meanwhile, then catch up."""
        self.now += timedelta(seconds=seconds)
        self.settle()

    def wait_until(self, moment, seconds=0):
        self.wait((parse(moment) - self.now).total_seconds() + seconds)

    def guest(self, server_id):
        return self.stage.guests[server_id]

    def power_off(self, server_id, power=Power.OFF):
        """The guest goes off by itself, and spotweb gets the time to notice."""
        self.guest(server_id).power = power
        self.wait(3)

    def preempt(self, *ids):
        """Reclaim servers and see them all the way off."""
        self.reclaim(*ids)
        self.wait(120)
        self.wait(30)

    def server(self, server_id):
        return self.operator.get(f"servers/{server_id}").json()

    def status(self, server_id):
        return self.operator.get(f"servers/{server_id}/spot-status").json()

    def row(self, server_id):
        return Server.objects.select_related("run").get(id=server_id)

    def events(self, server_id, type=None, api=None):
        query = f"events?server={server_id}&limit=1000" + (f"&type={type}" if type else "")
        return (api or self.owner).get(query).json()["results"]

    def history(self, server_id):
        return [event["type"] for event in self.events(server_id, api=self.operator)]


def parse(moment):
    return datetime.fromisoformat(moment) if isinstance(moment, str) else moment
