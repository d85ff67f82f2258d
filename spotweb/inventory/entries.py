"""Saving one inventory entry, with the checks that need to know what is running. For `apply` and the admin."""

from collections.abc import Mapping
from typing import Any

from django.core.exceptions import ValidationError
from django.db.models import Sum

from spotweb import drivers
from spotweb.accounts.access import Actor
from spotweb.accounts.models import Project
from spotweb.core import timebase
from spotweb.core.database import exclusive
from spotweb.events import heartbeats, log
from spotweb.events.types import Type
from spotweb.fleet import hosts
from spotweb.fleet.models import Host, Image, Plan, Pool
from spotweb.fleet.size import Size
from spotweb.reclaim import capacity
from spotweb.servers import billing
from spotweb.servers.states import State

Entry = Pool | Host | Plan | Image | Project
Changes = dict[str, tuple[Any, Any]]

_SIZE = ("vcpus", "memory_mib", "gpus", "disk_gib")
#: The fields that operators set. A name is an entry's identity and never changes.
KEYS: dict[type[Entry], tuple[str, ...]] = {
    Pool: ("notice_seconds", "grace_seconds", "stop_seconds", "default", "retired"),
    Host: ("pool", "driver", *_SIZE, "machine", "options", "retired"),
    Plan: (*_SIZE, "hourly_price", "spot_hourly_price", "retired"),
    Image: ("description", "spec", "retired"),
    Project: ("spot_quota", "standard_quota", "vcpu_quota", "gpu_quota", "suspended"),
}
IMAGE_TYPES = {"command": list, "path": str, "kernel": str, "initrd": str, "kernel_args": str}
TYPE_NAMES = {str: "a string", int: "a whole number", bool: "true or false", list: "a list of strings"}


def problems(entry: Entry) -> dict[str, str]:
    """What is wrong with an entry whose fields are each valid alone. Keys are fields, or those inside a JSON field."""
    if isinstance(entry, Host):
        return _driver_problems(entry) or _load_problems(entry)
    if isinstance(entry, Image):
        if found := _type_problems(entry.spec, IMAGE_TYPES):
            return found
        return {} if any(entry.spec.get("command", ["x"])[:1]) else {"command": "must name a program"}
    return {}


@exclusive()
def save(entry: Entry, actor: Actor) -> Changes:
    """Returns (old, new) for each field that changed. Raises ValidationError by key."""
    model: Any = type(entry)
    if found := problems(entry):
        raise ValidationError(found)
    old = model.objects.filter(pk=entry.pk).first()
    entry.name = old.name if old else entry.name.lower()
    if isinstance(entry, Host):
        entry.machine = (entry.machine or hosts.this_machine()) if entry.driver_class.local else ""
    pairs = {key: (getattr(old, key, None), getattr(entry, key)) for key in KEYS[model]}
    changes = {key: pair for key, pair in pairs.items() if pair[0] != pair[1]}
    if not changes:
        return {}
    entry.save(update_fields=changes if old else None)

    if isinstance(entry, Pool) and entry.default:
        Pool.objects.exclude(id=entry.pk).update(default=False)
    if isinstance(entry, Plan) and old and {"hourly_price", "spot_hourly_price"} & set(changes):
        billing.reprice(entry, timebase.now())
    if isinstance(entry, Host) and entry.driver_class.has_guests:
        hosts.rebind(entry)
    # Options can hold a password, so the log only says that they changed.
    logged = {key: "…" if key in ("options", "spec") else str(new) for key, (_old, new) in changes.items()}
    if isinstance(entry, Project):
        log.record(Type.PROJECT_UPDATED if old else Type.PROJECT_CREATED, entry.pk, actor, changes=logged)
    else:
        log.record(Type.INVENTORY_UPDATED, None, actor, entry=f"{model._meta.model_name} {entry.name}", changes=logged)
    return changes


def _driver_problems(host: Host) -> dict[str, str]:
    try:
        driver = drivers.find(host.driver)
    except LookupError as error:
        return {"driver": str(error)}
    return _type_problems(host.options, driver.option_types) or driver.check_options(host.options, host.gpus)


def _type_problems(values: Mapping[str, Any], types: Mapping[str, type]) -> dict[str, str]:
    found = {}
    for key, value in values.items():
        texts = value if isinstance(value, list) else [value] if isinstance(value, str) else []
        if key not in types:
            found[key] = "is not a known key"
        elif type(value) is not types[key] or not all(isinstance(text, str) and "\0" not in text for text in texts):
            found[key] = f"must be {TYPE_NAMES.get(types[key], types[key].__name__)}"
    return found


def _load_problems(host: Host) -> dict[str, str]:
    old = Host.objects.select_related("pool").filter(pk=host.pk).first()
    if old is None:
        return {}
    servers, found = old.servers.exclude(state=State.DELETED), {}
    for key in ("pool", "driver"):
        if getattr(host, key) != getattr(old, key) and (servers.exists() or old.holds.exists()):
            found[key] = "cannot change while the host has servers or held room"
    # Another machine's worker would find none of them, and take them for gone.
    in_use = old.runs.filter(ended_at=None).exists() and hosts.queue_of(old.machine) in heartbeats.alive()
    if old.machine and (host.machine or hosts.this_machine()) != old.machine and in_use:
        found["machine"] = "cannot change while guests are running there"
    load = capacity.survey([old], timebase.now())[old.pk]
    # What is promised must still fit once those who are leaving have left.
    later = load.used.plus(load.promised).minus(load.room().leaving)
    needed = dict(zip(Size._fields, map(max, load.used, later, strict=True), strict=True))
    needed["disk_gib"] = sum(rows.aggregate(gib=Sum("disk_gib"))["gib"] or 0 for rows in (servers, old.holds.all()))
    for key, amount in needed.items():
        wanted = getattr(host, key)
        if wanted is not None and wanted != getattr(old, key) and wanted < amount:
            found[key] = f"cannot shrink to {wanted}: its servers use {amount}"
    return found
