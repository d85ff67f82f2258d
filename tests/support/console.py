"""The console as a member of staff uses it, and a site on which something of every kind has happened."""

import html
import re
from functools import partial
from ipaddress import ip_network
from types import SimpleNamespace

from allauth.mfa.totp.internal.auth import TOTP
from django.utils.html import strip_tags

from spotweb.accounts.access import PLATFORM
from spotweb.accounts.models import Project
from spotweb.drivers.base import Power
from spotweb.fleet.models import Host
from spotweb.people import invitations
from spotweb.support.site import site
from tests.harness.puppet import Puppet
from tests.harness.services import free_port
from tests.settings import MAILERS

TOTP_SECRET = "JBSWY3DPEHPK3PXPJBSWY3DPEHPK3PXP"
SETTINGS = {
    "MAILERS": MAILERS,
    "WEBHOOK_ALLOWED_NETWORKS": [ip_network("127.0.0.1/32")],
}
USER_DATA = "#cloud-config\npassword: hunter2-in-user-data"


class Console:
    def __init__(self, world, role):
        self.world, self.client = world, world.browser(role)

    def get(self, path, **query):
        return self.client.get(f"/admin/{path}", query or None)

    def post(self, path, **fields):
        return self.client.post(f"/admin/{path}", fields)

    def read(self, path, part=None, **query):
        reply = self.client.get(f"/admin/{path}", query or None, follow=True)
        assert reply.status_code == 200, words(reply)
        return words(reply, part)

    def do(self, path, reason="ticket 4711", **fields):
        """A verb that must succeed. Returns the page that follows."""
        reply = self.post(path, reason=reason, **fields)
        assert reply.status_code == 302, words(reply)
        self.world.settle()
        return words(self.client.get(reply.url))

    def confirm(self, path):
        """Preview a reclaim, and confirm exactly what it showed."""
        return self.do(path, victims=previewed(self.get(path)))

    def found(self, text="", **filters):
        """The ids that the list of servers shows."""
        return re.findall(r'<tr id="(srv_\w+)"', self.get("servers/", q=text, page=1, **filters).text)


def words(reply, part=None):
    """The text of a page's content, or of the section with that id."""
    pattern = rf'<(section|details)[^>]* id="{part}".*?</\1>' if part else r"<main.*</main>"
    found = re.search(pattern, reply.text, re.DOTALL)
    return " ".join(html.unescape(strip_tags(found[0].replace("<", " <"))).split()) if found else ""


def previewed(reply):
    return re.search(r'name="victims" value="([^"]*)"', reply.text)[1]


def pk(model, name):
    return model.objects.get(name=name).pk


def every_path():
    """Each list, and for its newest row the page and each verb: (path, verb or None)."""
    paths = [("/admin/", None)]
    for admin in site.admins():
        paths += [(admin.url(), None), *((f"{admin.url()}{verb.name}/", verb) for verb in admin.list_verbs)]
        row = admin.get_queryset(None).order_by("pk").last()
        assert row, f"nothing to open in {admin.heading}"
        paths += [(admin.url(row), None), *((f"{admin.url(row)}{verb.name}/", verb) for verb in admin.verbs)]
    return paths


def fill(world):
    """Servers that ended in every way, one overdue and some under notice, and trouble of each kind."""
    made, create = SimpleNamespace(), partial(world.create, settle=False)
    made.reclaimed = create("trainer", user_data=USER_DATA, notes="Trains the ranking model.")
    made.drilled, made.deleted, made.crashed = map(create, ("drilled", "deleted", "crashed"))
    made.overdue = create("stubborn", pool="strict")
    returning = create("loyal", pool="rapid", availability_policy={"auto_restart": True})
    world.settle()
    world.guest(made.overdue).immortal = True
    world.guest(made.crashed).power = Power.CRASHED
    world.owner.post("servers/drilled/drill")
    world.owner.delete("servers/deleted")
    world.reclaim(made.reclaimed, made.overdue, returning, reason="replacing a power supply")
    world.operator.post("hosts/rapid-1/cordon", {"reason": "maintenance"})
    world.wait(120)
    world.wait(30)

    world.owner.post("webhooks", {"url": f"http://127.0.0.1:{free_port()}/hunter2-in-url", "events": ["spot.notice"]})
    template = {"plan": "gpu", "image": "debian", "pool": "sim", "availability": {"class": "spot"}}
    world.owner.post("groups", {"name": "render", "size": 1, "template": template})
    made.spot = [create("batch-1", plan="large"), create("batch-2", plan="large")]
    made.standard = create("database", spot=False, api=world.api("owner", "other"))
    room = {"pool": "sim", "plan": "gpu", "count": 2, "project": "other", "reason": "a launch on Friday"}
    made.hold = world.operator.post("reclaims", room).json()["id"]
    world.stage.guests["srv_forgotten"] = Puppet(1, "node-1", None)
    world.stage.unreachable.add("rapid-1")
    Host.objects.filter(name="sim-1").update(options={"uri": "qemu+ssh://root:hunter2-in-options@node/system"})
    TOTP.activate(world.user(), TOTP_SECRET)
    invitations.invite(Project.objects.get(name="acme"), "new@acme.example.com", "member", PLATFORM)
    world.wait(20)
    return made
