"""What people ask of groups. These verbs store the wish, and the clock carries it out: see `scaling`."""

import random
from dataclasses import replace
from decimal import Decimal
from math import ceil
from typing import Any

from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from spotweb.accounts.access import Actor
from spotweb.core import sealing, timebase
from spotweb.core.database import exclusive
from spotweb.core.refusals import Invalid, NotFound, Refusal
from spotweb.events import log
from spotweb.events.types import Type
from spotweb.fleet.models import Pool
from spotweb.groups import launching, members, news
from spotweb.groups.models import Group
from spotweb.reclaim import admission
from spotweb.servers import edits, lifecycle, quotas
from spotweb.servers.states import Policy, Status

MAX_SIZE = 10_000
MAX_POOLS = 20
MAX_PER_PROJECT = 200
NONE_TO_DRILL = gettext_lazy("The group has no spot member that is on and not already under notice.")
#: A template's keys are `Group`'s fields, but with `user_data` in the clear and `pools` as `Pool`s.
Template = dict[str, Any]


@exclusive()
def create(project_id: int, name: str, size: int, template: Template, actor: Actor) -> Group:
    now, siblings = timebase.now(), Group.objects.filter(project=project_id)
    group = Group(project_id=project_id, name=name.lower(), size=size, created_at=now, looked_at=now, due_at=now)
    _apply(group, template)
    quotas.require_active(project_id)
    if siblings.filter(name=group.name).exists():
        raise Refusal("name_taken", _("The project already has a group named %(name)s.") % {"name": name})
    if siblings.count() >= MAX_PER_PROJECT:
        raise Refusal("quota_exceeded", _("A project can have %(most)d groups.") % {"most": MAX_PER_PROJECT})
    news.subscribe()
    group.save()
    log.record(Type.GROUP_CREATED, project_id, actor, group=group.name, size=size)
    return group


@exclusive()
def edit(group_id: int, actor: Actor, *, size: int | None = None, template: Template | None = None) -> Group:
    """A template's changes apply to new members only."""
    group = _get(group_id)
    before = _settings(group)
    group.size = group.size if size is None else size
    if template:
        _apply(group, template)
    changes = {key: value for key, value in _settings(group).items() if value != before[key]}
    if changes:
        group.due_at = timebase.now()
        # A new template may cure what was wrong. A new size cannot, and an autoscaler sends many.
        if changes.keys() != {"size"}:
            group.struck_at, group.held_until, group.short_since = None, None, group.short_since and group.due_at
        group.save()
        logged = {key: "…" if key in ("user_data", "ssh_keys") else value for key, value in changes.items()}
        log.record(Type.GROUP_UPDATED, group.project_id, actor, group=group.name, changes=logged)
    return group


@exclusive()
def delete(group_id: int, actor: Actor) -> None:
    """Scale in to nothing. Members under notice keep the rest of it, and then follow their policy."""
    group = _get(group_id)
    members.see_off(group)
    members.scale_in(group, None, actor)
    members.detach(group, members.ids(members.of(group)), actor)
    log.record(Type.GROUP_DELETED, group.project_id, actor, group=group.name)
    group.delete()


@exclusive()
def drill(group_id: int, actor: Actor, *, share: Decimal = Decimal(1), delete: bool = False) -> list[str]:
    """Preempt a share of the spot members, rounded up and drawn at random. Returns their ids."""
    candidates = members.of(_get(group_id)).filter(members.SERVING, run__status=Status.OK)
    if not delete and candidates.filter(run__preemption=Policy.DELETE).exists():
        problem = _("A drill deletes the members whose policy is delete, with their disks. Confirm that you want this.")
        raise Invalid({"delete": problem})
    if not (server_ids := members.ids(candidates)):
        raise Refusal("invalid_state", NONE_TO_DRILL)
    return lifecycle.drill(random.sample(server_ids, ceil(share * len(server_ids))), actor, delete=delete).changed


def _get(group_id: int) -> Group:
    for group in Group.objects.select_related("project", "plan", "image").filter(id=group_id):
        return group
    raise NotFound("not_found", _("There is no such group."))


def _apply(group: Group, template: Template) -> None:
    """Lay a template, or part of one, over the group's own. Refuses one that could never give a server."""
    fields = dict(template)
    pools = fields.pop("pools", None) or list(Pool.objects.filter(name__in=group.pools)) or [None]
    if "user_data" in fields:
        user_data = fields.pop("user_data")
        if user_data != group.user_data:  # sealing the same text twice gives two results
            group.sealed_user_data = user_data and sealing.seal(user_data)
    if not fields.get("spot", group.spot):
        group.preemption, group.fallback_seconds = "", None
    for key, value in fields.items():
        setattr(group, key, value)
    group.preemption = group.preemption or (Policy.DELETE if group.spot else "")
    try:
        if not group.spot:
            edits.check_policy(fields, spot=False)
        wish = launching.wish(group, None, spot=group.spot)
        checked = [admission.check(replace(wish, pool=pool)).name for pool in pools]
    except Invalid as error:
        raise Invalid({f"template.{key}": problem for key, [problem] in error.details["fields"].items()}) from None
    if template.get("pools") or not group.pools:
        group.pools = list(dict.fromkeys(checked))


def _settings(group: Group) -> dict[str, Any]:
    plain = ("size", "preemption", "fallback_seconds", "notes", "ssh_keys")
    return {key: getattr(group, key) for key in plain} | {
        "plan": group.plan.name,
        "image": group.image.name,
        "pools": ", ".join(group.pools),
        "class": group.availability_class,
        "user_data": group.sealed_user_data,
    }
