"""Groups in a `World`, by the API."""

from decimal import Decimal

from spotweb.accounts.access import PLATFORM
from spotweb.fleet.models import Host, Plan
from spotweb.inventory import entries
from spotweb.servers.models import Server

SPOT = {"plan": "small", "image": "debian", "availability": {"class": "spot"}}


class Fleet:
    def __init__(self, world):
        self.world = world

    def create(self, size, name="web", *, policy=None, **template):
        template = SPOT | template | ({"availability_policy": policy} if policy else {})
        reply = self.world.owner.post("groups", {"name": name, "size": size, "template": template})
        assert reply.status_code == 201, reply.json()
        self.world.settle()
        return self.members(name)

    def edit(self, name="web", **body):
        reply = self.world.owner.patch(f"groups/{name}", body)
        assert reply.status_code == 200, reply.json()
        self.world.settle()
        return self.members(name)

    def get(self, name="web"):
        return self.world.owner.get(f"groups/{name}").json()

    def members(self, name="web"):
        """The ids of those that are on or coming up, and have no notice. Oldest first."""
        servers = Server.objects.filter(group=name, state__in=["pending", "starting", "running"])
        return list(servers.exclude(run__status="terminating").order_by("id").values_list("id", flat=True))

    def events(self, type):
        return self.world.owner.get(f"events?type={type}&limit=1000").json()["results"]

    def room(self, there, host="node-1"):
        """Capacity comes or goes, with no event to tell anyone."""
        Host.objects.filter(name=host).update(cordoned=not there)


def set_prices(standard, spot, plan="small"):
    plan = Plan.objects.get(name=plan)
    plan.hourly_price, plan.spot_hourly_price = Decimal(standard), Decimal(spot)
    entries.save(plan, PLATFORM)
