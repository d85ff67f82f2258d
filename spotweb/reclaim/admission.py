"""Creating and starting servers: the two verbs that need room, and so may evict."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from datetime import datetime

from django.utils.translation import gettext as _

from spotweb.accounts.access import Actor
from spotweb.core import ids, sealing, timebase
from spotweb.core.database import exclusive
from spotweb.core.refusals import Invalid, Refusal
from spotweb.fleet.models import Host, Image, Plan, Pool
from spotweb.reclaim import decisions
from spotweb.reclaim.models import Hold, Reclaim
from spotweb.reclaim.planner import Placement, Planner
from spotweb.servers import edits, lifecycle, quotas
from spotweb.servers.models import Server
from spotweb.servers.states import Action, Policy
from spotweb.servers.verdicts import Outcome, judge


@dataclass(frozen=True)
class Wish:
    """What an owner asks for. The ways in check each value's form; `check` sees that they fit together."""

    plan: Plan
    image: Image
    pool: Pool | None = None
    spot: bool = False
    name: str = ""
    notes: str = ""
    preemption: str | None = None
    auto_restart: bool = False
    fallback_seconds: int | None = None
    ssh_keys: Sequence[str] = field(default_factory=list)
    user_data: str = ""


def check(wish: Wish) -> Pool:
    """Refuse a wish that could not be granted even with room to spare. Returns its pool."""
    edits.check_policy(vars(wish), spot=wish.spot)
    pool = wish.pool or Pool.objects.filter(retired=False).first()
    if pool is None:
        raise Refusal("no_capacity", _("There is no pool yet. An operator must apply an inventory."))
    for key, entry in (("plan", wish.plan), ("image", wish.image), ("pool", pool)):
        if entry.retired:
            raise Invalid({key: _("%(name)s is retired.") % {"name": entry.name}})
    kinds = [
        Host(driver=driver) for driver in pool.hosts.filter(retired=False).values_list("driver", flat=True).distinct()
    ]
    if kinds and not any(_suits(host, wish.image, cloud_init=False) for host in kinds):
        raise Invalid({"image": _("No host in pool %(pool)s can boot this image.") % {"pool": pool.name}})
    if kinds and not any(_suits(host, wish.image, cloud_init=bool(wish.ssh_keys or wish.user_data)) for host in kinds):
        key = "user_data" if wish.user_data else "ssh_keys"
        raise Invalid({key: _("The hosts in pool %(pool)s cannot hand this to a guest.") % {"pool": pool.name}})
    return pool


@exclusive()
def create(project_id: int, wish: Wish, actor: Actor, *, count: int = 1, group: str = "") -> list[str]:
    """Create as many of `count` as quota and room allow, and return their ids. Refuses if that is none."""
    now, pool = timebase.now(), check(wish)
    if wish.name and Server.objects.filter(project=project_id, name=wish.name.lower(), deleted_at=None).exists():
        raise Refusal("name_taken", _("The project already has a server named %(name)s.") % {"name": wish.name})
    servers = [
        _draft(server_id, project_id, wish, pool, actor, group, now) for server_id in ids.new_ids("srv", now, count)
    ]
    allowance, planner = quotas.Allowance(project_id, now), Planner(hosts_for(servers[0]), now)
    placements: list[Placement] = []
    try:
        for server in servers:
            allowance.take(server.size, spot=server.spot)
            placements.append(place(planner, server))
    except Refusal:
        if not placements:
            raise
    del servers[len(placements) :]
    lifecycle.create(servers, actor)
    occupy(list(zip(servers, planner.spare(placements), strict=True)), actor, now)
    return [server.id for server in servers]


@exclusive()
def start(server_ids: Collection[str], actor: Actor) -> Outcome:
    now, outcome = timebase.now(), judge(server_ids, Action.START)
    servers = Server.objects.select_related("pool", "plan", "image").in_bulk(outcome.changed)
    for server in (servers[server_id] for server_id in list(outcome.changed)):
        try:
            quotas.require_active(server.project_id)
            occupy([(server, place(Planner(hosts_for(server), now), server))], actor, now)
        except Refusal as refusal:
            outcome.refuse(server.id, refusal)
    return outcome


def hosts_for(server: Server) -> list[Host]:
    """A server that has ever run can only go where its disk is."""
    if server.run_id:
        return list(Host.objects.select_related("pool").filter(servers=server))
    cloud_init = bool(server.ssh_keys or server.sealed_user_data)
    return [host for host in server.pool.hosts.filter(retired=False) if _suits(host, server.image, cloud_init)]


def place(planner: Planner, server: Server) -> Placement:
    disk_gib = 0 if server.run_id else server.disk_gib
    held = None if server.spot else planner.use_hold(server.project_id, server.plan_id, server.size, disk_gib)
    placement = held or planner.place(server.size, disk_gib, spot=server.spot)
    if placement:
        return placement
    if not planner.loads and server.run_id:
        why = _("The host that holds this server's disk is not taking servers now.")
    elif server.run_id:
        why = _("The host that holds this server's disk has no room for it now.")
    elif server.spot:
        why = _("Pool %(pool)s has no free room for plan %(plan)s now, and a spot server takes only free room.")
    else:
        why = _("No host in pool %(pool)s can make room for plan %(plan)s, even by reclaiming spot servers.")
    raise Refusal("no_capacity", why % {"pool": server.pool.name, "plan": server.plan.name})


def occupy(placed: Sequence[tuple[Server, Placement]], actor: Actor, now: datetime) -> None:
    """Boot the servers whose room is there. For the others, give the notices and queue them."""
    if holds := [placement.hold.pk for _server, placement in placed if placement.hold]:
        Hold.objects.filter(id__among=holds).delete()
    booting = defaultdict(list)
    for server, placement in placed:
        if placement.ready_at is None:
            booting[placement.host.pk].append(server.id)
            continue
        evicts = bool(placement.victims)
        ready_at = _evict_for(server, placement, actor, now) if evicts else placement.ready_at
        lifecycle.wait(server, placement.host.pk, ready_at, placement.since, actor, evicted=evicts)
    if booting:
        lifecycle.boot(booting, actor)


def _evict_for(server: Server, placement: Placement, actor: Actor, now: datetime) -> datetime:
    """Returns when the room will be ready."""
    asked = {"server": server, "pool": server.pool, "plan": server.plan, "project_id": server.project_id}
    decision = {"ready_at": placement.ready_at, **decisions.weighed([placement])}
    reclaim = Reclaim(trigger=Reclaim.Trigger.DEMAND, at=now, **asked, **decision)
    decisions.carry_out(reclaim, Actor(actor.name, actor.name, f"room for {server.name} ({server.id})"))
    return reclaim.ready_at


def _suits(host: Host, image: Image, cloud_init: bool) -> bool:
    return host.can_boot(image) and (host.driver_class.takes_user_data or not cloud_init)


def _draft(server_id: str, project_id: int, wish: Wish, pool: Pool, actor: Actor, group: str, now: datetime) -> Server:
    return Server(
        id=server_id,
        project_id=project_id,
        name=wish.name.lower() or f"{(group or 'server')[:54]}-{server_id[-8:]}",
        pool=pool,
        plan=wish.plan,
        image=wish.image,
        **wish.plan.size._asdict(),
        disk_gib=wish.plan.disk_gib,
        spot=wish.spot,
        preemption=wish.preemption or Policy.STOP,
        auto_restart=wish.auto_restart,
        fallback_seconds=wish.fallback_seconds,
        notes=wish.notes,
        ssh_keys=list(wish.ssh_keys),
        sealed_user_data=wish.user_data and sealing.seal(wish.user_data),
        group=group,
        created_by_id=actor.user_id,
        created_at=now,
    )
