"""Makes new members from a group's template."""

from contextlib import suppress

from django.utils.translation import gettext as _

from spotweb.accounts.access import PLATFORM
from spotweb.core import timebase
from spotweb.core.database import exclusive
from spotweb.core.refusals import Refusal
from spotweb.fleet.models import Pool
from spotweb.groups import members
from spotweb.groups.models import Group, Shortage
from spotweb.reclaim import admission
from spotweb.reclaim.planner import Planner
from spotweb.servers.models import Server

#: Which refusal names the shortage when pools differ: one that binds everywhere, else a full pool over a retired one.
TELLING: list[str] = [Shortage.SUSPENDED, Shortage.QUOTA, Shortage.NO_CAPACITY, Shortage.TEMPLATE]
#: Choosing victims is slow, and the clock keeps no deadline meanwhile.
EVICTORS_PER_TURN = 5


def wish(group: Group, pool: Pool | None, *, spot: bool) -> admission.Wish:
    return admission.Wish(
        group.plan,
        group.image,
        pool,
        spot=spot,
        notes=group.notes,
        preemption=group.preemption if spot else None,
        ssh_keys=group.ssh_keys,
        user_data=group.user_data,
    )


def launch(group: Group, count: int, *, spot: bool) -> tuple[int, Refusal | None]:
    """Returns how many were made, and why no more can be. Without a refusal, the next turn may make more."""
    pools, made, refusals = _pools(group), 0, []
    free = {} if spot else {pool: _fitting(group, pool, count) for pool in pools}
    for pool in sorted(pools, key=lambda pool: not free.get(pool)):
        wanted = wish(group, pool, spot=spot)
        try:
            if not spot:
                return _create_standard(group, wanted, free[pool] or min(count, EVICTORS_PER_TURN)), None
            while made < count:  # only the call that makes none says why
                made += len(admission.create(group.project_id, wanted, PLATFORM, count=count - made, group=group.name))
            return made, None
        except Refusal as refusal:
            refusals.append(refusal)
    code = min((refusal.code for refusal in refusals), key=TELLING.index)
    return made, Refusal(code, " ".join(dict.fromkeys(refusal.message for refusal in refusals)))


def _pools(group: Group) -> list[Pool]:
    """In the template's order, except that pools which are taking members back come last."""
    reclaiming = set(members.of(group).filter(members.UNDER_NOTICE).values_list("pool", flat=True).distinct())
    pools = Pool.objects.filter(name__in=group.pools)
    return sorted(pools, key=lambda pool: (pool.pk in reclaiming, group.pools.index(pool.name)))


def _fitting(group: Group, pool: Pool, most: int) -> int:
    """How many members the pool's free room would take."""
    member = Server(pool=pool, image=group.image, ssh_keys=group.ssh_keys, sealed_user_data=group.sealed_user_data)
    planner, plan = Planner(admission.hosts_for(member), timebase.now()), group.plan
    return next((made for made in range(most) if not planner.place(plan.size, plan.disk_gib, spot=True)), most)


class _EvictsItsOwn(Exception):
    pass


def _create_standard(group: Group, wanted: admission.Wish, count: int) -> int:
    """It may evict spot servers, but not its fellows: the group would pay more and be no larger."""
    noticed = members.of(group).filter(members.UNDER_NOTICE)
    before = noticed.count()
    while count:
        with suppress(_EvictsItsOwn), exclusive():
            count = len(admission.create(group.project_id, wanted, PLATFORM, count=count, group=group.name))
            if noticed.count() > before:
                raise _EvictsItsOwn
            return count
        count //= 2
    raise Refusal(Shortage.NO_CAPACITY, _("A standard server would take the room of one of the group's own members."))
