"""A running site with many projects, each with an owner and a viewer."""

import json

from tests.harness.services import until
from tests.harness.site import PASSWORD

INVENTORY = """
pools = [
  { name = "main", notice_seconds = 600 },
  { name = "brief", notice_seconds = 3, grace_seconds = 3 },
]
hosts = [
  { name = "sim", pool = "main", driver = "simulated", vcpus = 2000, memory_mib = 2048000 },
  { name = "local", pool = "brief", driver = "process", vcpus = 8, memory_mib = 8192 },
]
plans = [
  { name = "small", vcpus = 1, memory_mib = 1024, hourly_price = "0.040", spot_hourly_price = "0.012" },
  { name = "large", vcpus = 4, memory_mib = 4096, hourly_price = "0.160", spot_hourly_price = "0.048" },
]
images = [{ name = "stubborn", command = ["sh", "-c", "trap '' TERM; echo hello from the guest; sleep 600"] }]
"""
SET_UP = f"""
import json
from django.contrib.auth.hashers import make_password
from django.core.management import call_command
from spotweb.accounts import access, tokens, users
from spotweb.accounts.models import Membership, Project, User
from spotweb.inventory import files

call_command("migrate", verbosity=0)
files.apply({INVENTORY!r}.encode(), access.PLATFORM)
issued = {{}}
for number in range(30):
    project = Project.objects.create(name=f"team-{{number}}", spot_quota=2000, standard_quota=100)
    for role in "viewer", "owner":
        user = users.create(f"{{role}}@{{project.name}}.example.com", None)
        Membership.objects.create(user=user, project=project, role=role)
    issued[project.name] = tokens.issue(user, project)
User.objects.update(password=make_password({PASSWORD!r}))
print(json.dumps([tokens.issue(users.create("operator@example.com", None, "operator"), None), issued]))
"""


class Stage:
    def __init__(self, site):
        operator, self.unused = json.loads(site.run("shell", "-v0", "-c", SET_UP).stdout)
        self.site, self.operator, self.process = site, site.api(operator), site.serve()

    def next_project(self, visit):
        return Project(self, visit, *self.unused.popitem())

    def reclaim(self, *ids):
        assert self.operator.post("reclaims", json={"servers": ids, "reason": "a test"}).status_code == 201


class Project:
    def __init__(self, stage, visit, name, token):
        self.stage, self.visit, self.name, self.api = stage, visit, name, stage.site.api(token)

    def path(self, page=""):
        return f"/p/{self.name}/{page}"

    def open(self, page="", role="owner", **options):
        return self.visit(self.stage.site, f"{role}@{self.name}.example.com", self.path(page), **options)

    def template(self, pool="main"):
        return {"plan": "small", "image": "stubborn", "pool": pool, "availability": {"class": "spot"}}

    def create(self, *names, pool="main"):
        """Running spot servers. Returns their ids."""
        ids = [self.api.post("servers", json={"name": name, **self.template(pool)}).json()["id"] for name in names]
        until(lambda: not self.servers(state="starting"), 60, "the servers to run")
        return ids

    def servers(self, **filters):
        return self.api.get("servers", params={"limit": 1000, **filters}).json()["results"]

    def status(self, server):
        return self.api.get(f"servers/{server}/spot-status").json()


def press(scope, name):
    """Also a button that is not allowed, which answers by saying why."""
    scope.get_by_role("button", name=name, exact=True).click(force=True)


def confirm(page, name):
    page.get_by_role("dialog").get_by_role("button", name=name, exact=True).click()
