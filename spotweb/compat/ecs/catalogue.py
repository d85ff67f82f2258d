"""Plans, regions and images. ECS clients cannot ask for spot, so each plan is on offer twice."""

from typing import Any, NamedTuple
from uuid import NAMESPACE_URL, uuid5

from spotweb.fleet.models import Host, Image, Plan, Pool
from spotweb.reclaim import outlook

SPOT_SUFFIX = "-spot"
HOURS_A_MONTH = 730
HOST_TYPE = "ECS"
API_VERSION = {"api_version": "v4", "api_version_value": 4}


class Offer(NamedTuple):
    plan: Plan
    spot: bool


def offer_name(plan: str, spot: bool) -> str:
    return plan + SPOT_SUFFIX if spot else plan


def offers() -> dict[str, Offer]:
    """By name. A plan that is really called NAME-spot keeps its name."""
    plans = list(Plan.objects.filter(retired=False).order_by("id"))
    spot = {offer_name(plan.name, True): Offer(plan, True) for plan in plans}
    return dict(sorted((spot | {plan.name: Offer(plan, False) for plan in plans}).items()))


class Regions:
    """Where an offer can run."""

    def __init__(self) -> None:
        self.pools = list(Pool.objects.filter(retired=False))
        hosts = Host.objects.filter(retired=False)
        self.host_sizes = {(host.pool_id, host.size) for host in hosts if host.takes_servers}

    def big_enough(self, offer: Offer) -> list[Pool]:
        fitting = {pool for pool, size in self.host_sizes if offer.plan.size.fits(size)}
        return [pool for pool in self.pools if pool.pk in fitting]

    def open_to(self, offers: list[Offer]) -> list[list[Pool]]:
        """Spot needs free room. Whether a standard server can make its own is known only by asking for one."""
        outlooks = outlook.by_pool(self.pools) if any(offer.spot for offer in offers) else {}
        free = {(pool, each.plan.pk) for pool, plans in outlooks.items() for each in plans if each.spot_room}
        return [
            [pool for pool in self.big_enough(offer) if not offer.spot or (pool.pk, offer.plan.pk) in free]
            for offer in offers
        ]


def plans() -> list[dict[str, Any]]:
    regions = Regions()
    return [
        _plan(offer, pools := regions.big_enough(offer)) | {"available_regions": [region(pool) for pool in pools]}
        for offer in offers().values()
    ]


def available_plans() -> list[dict[str, Any]]:
    listed, bootable = list(offers().values()), images()
    return [
        _plan(offer, pools)
        | {"os_availables": bootable, "region_availables": [{"region": pool.name, "hosts": []} for pool in pools]}
        for offer, pools in zip(listed, Regions().open_to(listed), strict=True)
        if pools
    ]


def region(pool: Pool) -> dict[str, Any]:
    return {"id": pool.pk, "location": pool.name, "description": pool.name}


def images() -> list[dict[str, Any]]:
    return [
        {
            "id": image.pk,
            "name": image.name,
            "uuid": str(uuid5(NAMESPACE_URL, f"spotweb:image:{image.name}")),
            "description": image.description,
            "so_base": image.name,
            "status": "CD",
            **dict.fromkeys(["active_flag", "public", "cloud_image"], True),
            # Clients require these, and the inventory does not know them.
            "creation_date": "1970-01-01T00:00:00Z",
            "required_disk": 0,
            "version": "",
            "notes": "",
            **API_VERSION,
        }
        for image in Image.objects.filter(retired=False).order_by("id")
    ]


def _plan(offer: Offer, pools: list[Pool]) -> dict[str, Any]:
    plan = offer.plan
    price = plan.spot_hourly_price if offer.spot else plan.hourly_price
    return {
        "id": 2 * plan.pk + offer.spot,
        "name": offer_name(plan.name, offer.spot),
        "cpu": str(plan.vcpus),
        "ram": str(plan.memory_mib),
        "disk": str(plan.disk_gib),
        "gpu": str(plan.gpus),
        "gpu_label": None,
        "hourly_price": float(price),
        "montly_price": float(price * HOURS_A_MONTH),  # the vendor's spelling
        "windows": False,
        "host_type": HOST_TYPE,
        "available": bool(pools),
    }
