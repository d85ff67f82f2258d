"""Makes new members from a group's template."""

from contextlib import suppress

from django.utils.translation import gettext as _

from spotweb.accounts.access import PLATFORM
from spotweb.core.database import exclusive
from spotweb.core.refusals import Refusal
from spotweb.fleet.models import Pool
from spotweb.groups import members
from spotweb.groups.models import Group, Shortage
from spotweb.reclaim import admission

#: Which refusal names the shortage when pools differ: one that binds everywhere, else a full pool over a retired one.
TELLING: list[str] = [Shortage.SUSPENDED, Shortage.QUOTA, Shortage.NO_CAPACITY, Shortage.TEMPLATE]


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
    """Returns how many were made, and why that is not all of them."""
    made, refusals = 0, []
    for pool in _pools(group):
        try:
            while made < count:  # only the call that makes none says why
                made += _create(group, wish(group, pool, spot=spot), count - made)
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


class _EvictsItsOwn(Exception):
    pass


def _create(group: Group, wanted: admission.Wish, count: int) -> int:
    """A standard member may evict spot servers, but not its fellows: the group would pay more and be no larger."""
    noticed = members.of(group).filter(members.UNDER_NOTICE)
    before = 0 if wanted.spot else noticed.count()
    while count:
        with suppress(_EvictsItsOwn), exclusive():
            made = admission.create(group.project_id, wanted, PLATFORM, count=count, group=group.name)
            count = len(made)
            if not wanted.spot and noticed.count() > before:
                raise _EvictsItsOwn
            return count
        count //= 2
    raise Refusal(Shortage.NO_CAPACITY, _("A standard server would take the room of one of the group's own members."))
