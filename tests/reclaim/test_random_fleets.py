"""Random fleets and requests, checked against sums that the test makes by itself."""

from collections import Counter

from django.db import transaction
from hypothesis import given, settings
from hypothesis import strategies as st

from spotweb.reclaim.models import Hold
from spotweb.servers.models import Run, Server

DIMENSIONS = ("vcpus", "memory_mib", "gpus")
PLANS = {"cpu": (2, 1, 0), "memory": (1, 4, 0), "one": (1, 1, 1), "two": (3, 2, 2)}
plans = st.sampled_from(list(PLANS))
hosts = st.lists(st.tuples(st.integers(3, 8), st.integers(4, 9), st.integers(0, 3)), min_size=1, max_size=3)
steps = st.lists(
    st.tuples(st.sampled_from(["spot", "standard", "standard", "hold", "promote", "wait"]), plans),
    min_size=6,
    max_size=12,
)


def inventory(sizes):
    def keys(size):
        return ", ".join(f"{name} = {amount}" for name, amount in zip(DIMENSIONS, size, strict=True))

    return "\n".join(
        [
            'pools = [{ name = "random" }]\nhosts = [',
            *(f'{{ name = "h{n}", pool = "random", driver = "simulated", {keys(s)} }},' for n, s in enumerate(sizes)),
            "]\nplans = [",
            *(f'{{ name = "{n}", hourly_price = 1, spot_hourly_price = 1, {keys(s)} }},' for n, s in PLANS.items()),
            "]",
        ]
    )


def use(*groups):
    used = Counter()
    for rows in groups:
        for host, *size in rows.values_list("host__name", *DIMENSIONS):
            used.update({(host, name): amount for name, amount in zip(DIMENSIONS, size, strict=True)})
    return used


def promised():
    return use(Server.objects.filter(state="pending"), Hold.objects.all())


def test_capacity_promises_hold(world):
    live = Run.objects.live()
    staying = live.exclude(status="terminating")

    def fits(sizes, used, more=(0, 0, 0)):
        """For each host, whether `used` and `more` fit on it."""
        return [
            all(used[f"h{n}", name] + extra <= has for name, has, extra in zip(DIMENSIONS, size, more, strict=True))
            for n, size in enumerate(sizes)
        ]

    def request(kind, plan, count=1):
        if kind == "hold":
            body = {"pool": "random", "plan": plan, "count": count, "project": "other", "reason": "x"}
            return world.operator.post("reclaims", body)
        body = {"plan": plan, "image": "debian", "pool": "random", "availability": {"class": kind}}
        return world.owner.post("servers", body)

    def ask(sizes, kind, plan):
        reclaimable = set(live.filter(status="ok").values_list("id", flat=True))
        in_the_way = live if kind == "spot" else staying.exclude(status="ok")
        possible = any(fits(sizes, use(in_the_way) + promised(), PLANS[plan]))
        holds = Hold.objects.count()

        reply = request(kind, plan, 3)
        if kind == "hold" and reply.status_code == 409:
            reply = request(kind, plan)

        victims = live.filter(id__in=reclaimable, status="terminating")
        assert reply.status_code == (201 if possible else 409), reply.json()
        assert not victims or (possible and kind != "spot")
        assert Hold.objects.count() >= holds
        for victim in victims:
            assert not all(fits(sizes, use(staying, live.filter(id=victim.pk)) + promised())), "it could be spared"

    @settings(max_examples=12)
    @given(hosts, st.lists(plans, min_size=6, max_size=8), steps)
    def check(sizes, first, steps):
        with transaction.atomic():
            world.apply(inventory(sizes))
            for plan in first:
                request("spot", plan)
            for kind, plan in steps:
                if kind == "wait":
                    world.wait(70)
                elif kind == "promote":
                    for run in live.filter(status="ok", server__plan__name=plan)[:1]:
                        world.owner.post(f"servers/{run.server_id}/promote")
                else:
                    ask(sizes, kind, plan)
                assert all(fits(sizes, use(live)))
                assert all(fits(sizes, use(staying) + promised()))
            world.wait(120)
            assert not Server.objects.filter(state__in=["pending", "failed"]).exists()
            assert all(fits(sizes, use(live) + promised()))
            transaction.set_rollback(True)

    check()
