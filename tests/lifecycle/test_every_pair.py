"""Every action in every situation, through the API. The expectations are written out here, not read from `states`."""

import pytest
from django.db import transaction

from spotweb.drivers.base import Power

ACTIONS = ["promote", "drill", "reclaim", "release", "checkpoint", "start", "stop", "delete", "convert", "edit"]
# +: it takes effect.  =: it succeeds and changes nothing.  -: 409.
#                         promote drill reclaim release checkpoint start stop delete convert edit
TABLE = """
spot_starting               +      +      +       -        +        -     +     +      -      +
spot_running                +      +      +       -        +        -     +     +      -      +
notice                      -      =      =       +        +        -     +     +      -      +
grace                       -      =      =       =        +        -     =     +      -      +
notice_deleting             -      =      =       =        +        -     -     =      -      +
spot_stopping               -      -      -       -        +        -     =     +      -      +
spot_deleting               -      -      -       -        +        -     -     =      -      +
spot_stopped                -      -      -       -        -        +     -     +      +      +
spot_failed                 -      -      -       -        -        +     -     +      +      +
spot_deleted                -      -      -       -        -        -     -     =      -      -
promoted_running            =      -      -       -        +        -     +     +      =      +
promoted_stopping           =      -      -       -        +        -     =     +      =      +
promoted_stopped            =      -      -       -        -        +     -     +      =      +
promoted_deleted            -      -      -       -        -        -     -     =      -      -
standard_pending            -      -      -       -        -        -     +     +      =      +
standard_starting           -      -      -       -        +        -     +     +      =      +
standard_running            -      -      -       -        +        -     +     +      =      +
standard_stopping           -      -      -       -        +        -     =     +      =      +
standard_stopped            -      -      -       -        -        +     -     +      =      +
standard_failed             -      -      -       -        -        +     -     +      =      +
standard_deleting           -      -      -       -        +        -     -     =      -      +
standard_deleted            -      -      -       -        -        -     -     =      -      -
"""
ROWS = {row.split()[0]: row.split()[1:] for row in TABLE.strip().splitlines()}


def bring_about(world, situation):
    kind, _, state = situation.partition("_")
    if state == "pending":
        world.create(plan="large"), world.create(plan="large")
    server = world.create(spot=kind != "standard", settle=state != "starting")
    if kind == "promoted":
        world.owner.post(f"servers/{server}/promote")
    if kind in ("notice", "grace"):
        world.reclaim(server)
        world.wait(120 if kind == "grace" else 0)
    if state in ("stopping", "stopped"):
        world.owner.post(f"servers/{server}/stop")
    if state in ("deleting", "deleted"):
        world.owner.delete(f"servers/{server}")
    if state in ("stopped", "deleted", "failed"):
        world.power_off(server, Power.CRASHED if state == "failed" else Power.OFF)
    assert world.server(server)["state"] == (state or {"notice": "running", "grace": "stopping"}[kind])
    return server


def attempt(world, server, action):
    """Whether it succeeded."""
    if action == "reclaim":
        return not world.operator.post("reclaims", {"servers": [server], "reason": "test"}).json()["skipped"]
    patches = {"convert": {"availability": {"class": "standard"}}, "edit": {"notes": "new"}}
    if action in patches:
        reply = world.owner.patch(f"servers/{server}", patches[action])
    else:
        reply = (
            world.owner.delete(f"servers/{server}")
            if action == "delete"
            else world.owner.post(f"servers/{server}/{action}")
        )
    assert reply.status_code in (200, 202, 409)
    if reply.status_code == 409:
        assert reply.json()["code"] == ("not_promotable" if action == "promote" else "invalid_state")
    return reply.status_code != 409


@pytest.mark.parametrize("situation", ROWS)
def test_every_action(world, situation):
    server = bring_about(world, situation)

    def snapshot():
        shown = world.server(server)
        return shown | {"spot": (shown["spot"] or {}) | {"now": None}}, world.history(server)

    before, found = snapshot(), []
    for action in ACTIONS:
        with transaction.atomic():
            succeeded, changed = attempt(world, server, action), snapshot() != before
            assert succeeded or not changed
            found.append("+" if changed else "=" if succeeded else "-")
            transaction.set_rollback(True)
    assert dict(zip(ACTIONS, found, strict=True)) == dict(zip(ACTIONS, ROWS[situation], strict=True))

    offered = world.owner.get(f"servers/{server}").json()["allowed_actions"] + before[0]["allowed_actions"]
    assert set(offered) == {action for action, mark in zip(ACTIONS, found, strict=True) if mark == "+"}
