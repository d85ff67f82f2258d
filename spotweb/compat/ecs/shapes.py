"""A server in ECS's requests and replies, and its errors."""

from collections.abc import Mapping
from typing import Any

from django.db.models import QuerySet
from rest_framework.serializers import ChoiceField, Field, IntegerField, ValidationError

from spotweb.compat.ecs import catalogue
from spotweb.compat.vendor import Honoured, NotSupported, Query
from spotweb.core.refusals import NotFound, Refusal
from spotweb.core.timebase import rfc3339
from spotweb.fleet.models import Image, Pool
from spotweb.reclaim.admission import Wish
from spotweb.servers import limits
from spotweb.servers.models import Server
from spotweb.servers.states import State
from spotweb.wire.bodies import Named, Text

#: ECS has no word for "stopped": a server that is powered off stays Booted, and its `current_status` tells.
STATUS = {
    **dict.fromkeys([State.PENDING, State.STARTING], "Booting"),
    **dict.fromkeys([State.RUNNING, State.STOPPING, State.STOPPED], "Booted"),
    State.DELETING: "Deleting",
    State.DELETED: "Deleted",
    State.FAILED: "Fail",
}


class OfferName(Field):
    def to_internal_value(self, data: Any) -> catalogue.Offer:
        name = Text(max_length=70).run_validation(data)
        if offer := catalogue.offers().get(name.lower()):
            return offer
        raise ValidationError(f'There is no plan named "{name}".')


class Ungrouped(Honoured):
    """Go clients send every field, blank if unset, and Terraform takes a server out of its group before deleting it."""

    def to_internal_value(self, data: Mapping[str, Any]) -> Any:
        wanted = {key: value for key, value in data.items() if key in self.fields or value not in (None, "", [])}
        if wanted.get("group") == "nogroup":
            del wanted["group"]
        return super().to_internal_value(wanted)


class NewServer(Ungrouped):
    plan = OfferName()
    image = Named(Image)
    location = Named(Pool, required=False)
    notes = Text(max_length=limits.NOTES, required=False, allow_blank=True, allow_null=True)
    ssh_key = Text(required=False, allow_blank=True, allow_null=True, validators=[limits.validate_ssh_key])
    user_customize = Text(
        max_length=limits.USER_DATA, required=False, allow_blank=True, allow_null=True, trim_whitespace=False
    )

    advice = {
        "is_spot": "Ask for the plan NAME-spot.",
        "password": "Give an OpenSSH public key as ssh_key.",
    }

    def to_internal_value(self, data: Mapping[str, Any]) -> Any:
        if str(data.get("user_customize")).isdecimal():
            raise NotSupported("A stored script", "Give the script's text as user_customize.")
        if isinstance(key := data.get("ssh_key"), str) and key and " " not in key:
            raise NotSupported("A stored key", "Give the OpenSSH public key itself as ssh_key.")
        return super().to_internal_value(data)


class ServerEdit(Ungrouped):
    notes = Text(max_length=limits.NOTES, required=False, allow_blank=True)
    #: The Go client's spelling.
    note = Text(max_length=limits.NOTES, required=False, allow_blank=True)


class PowerAction(Honoured):
    type = ChoiceField(["power_on", "power_off"])

    def to_internal_value(self, data: Mapping[str, Any]) -> Any:
        if data.get("type") in ("rollback", "console"):
            raise NotSupported(f"The action {data['type']}", "It takes power_on and power_off.")
        return super().to_internal_value(data)


class PlanQuestion(Honoured):
    plan = OfferName()


class ActionsQuery(Query):
    start = IntegerField(min_value=0, max_value=10**9, default=0)
    length = IntegerField(min_value=1, max_value=1000, default=50)
    resource = Text(required=False)


def wish(body: dict[str, Any]) -> Wish:
    return Wish(
        body["plan"].plan,
        body["image"],
        body.get("location"),
        spot=body["plan"].spot,
        notes=body.get("notes") or "",
        ssh_keys=[body["ssh_key"]] if body.get("ssh_key") else [],
        user_data=body.get("user_customize") or "",
    )


def show(servers: QuerySet[Server]) -> list[dict[str, Any]]:
    """From plain rows, because ECS's list has no pages and so may be long."""
    rows = servers.order_by("id").values_list(
        "name", "state", "spot", "notes", "vcpus", "memory_mib", "disk_gib", "gpus", "created_at", "deleted_at",
        "project__name", "plan__name", "image__name", "pool__name", "run__address", "run__ended_at", named=True,
    )  # fmt: skip
    return [_show(row) for row in rows]


def _show(row: Any) -> dict[str, Any]:
    address = "" if row.run__ended_at else row.run__address or ""
    status = STATUS[row.state]
    return {
        "name": row.name,
        "notes": row.notes,
        "user": row.project__name,
        "status": status,
        "progress": 0 if status in ("Booting", "Deleting") else 100,
        "active_flag": row.deleted_at is None,
        "ipv4": "" if ":" in address else address,
        "ipv6": address if ":" in address else "",
        "plan": catalogue.offer_name(row.plan__name, row.spot),
        "plan_size": {
            "core": str(row.vcpus),
            "ram": str(row.memory_mib),
            "disk": str(row.disk_gib),
            "gpu": str(row.gpus),
            "gpu_label": None,
            "host_type": catalogue.HOST_TYPE,
        },
        "location": row.pool__name,
        "location_label": row.pool__name,
        "so": row.image__name,
        "so_label": row.image__name,
        "creation_date": rfc3339(row.created_at),
        "deletion_date": rfc3339(row.deleted_at),
        "group": None,
        "is_reserved": False,
        "reserved_plans": [],
        "reserved_until": "",
        **catalogue.API_VERSION,
    }


def power(server: Server) -> str:
    return "RUNNING" if server.run and server.run.booted_at and not server.run.ended_at else "SHUTOFF"


def error(refusal: Refusal) -> dict[str, Any]:
    # Schedulers know a full region only by these words, and a finished deletion by this status.
    message = f"No capacity. {refusal.message}" if refusal.code == "no_capacity" else refusal.message
    status = "not_found" if isinstance(refusal, NotFound) else "error"
    return {"status": status, "error_code": refusal.status, "code": refusal.code, "message": message}
