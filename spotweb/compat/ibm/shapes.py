"""An instance in IBM's requests and replies, and its errors. A profile is a plan, and a zone is a pool."""

import hashlib
from typing import Any
from uuid import uuid4

import orjson
from django.conf import settings
from rest_framework.serializers import BooleanField, ChoiceField, IntegerField, ListField

from spotweb.compat.vendor import Honoured, NotSupported, Query
from spotweb.core.names import validate_label
from spotweb.core.refusals import Refusal
from spotweb.core.timebase import rfc3339
from spotweb.fleet.models import Image, Plan, Pool
from spotweb.reclaim.admission import Wish
from spotweb.servers import limits, reasons
from spotweb.servers.models import Server
from spotweb.servers.states import DOWN, PREEMPTIONS, Ending, Policy, State
from spotweb.wire.bodies import Named, Text

CLASSES = ["spot", "standard"]
DEFAULT_LIMIT, MAX_LIMIT = 50, 100
LIFECYCLE = {State.PENDING: "pending", State.DELETING: "deleting", State.FAILED: "failed"}
#: IBM has no code for a guest that crashed.
FAILURES = {
    "no_capacity": ("cannot_start_capacity", "No room became free in time."),
    Ending.BOOT_FAILED: ("cannot_start", "The instance could not boot."),
    Ending.HOST_LOST: ("stopped_by_host_failure", "The instance's host was lost."),
}


class Versioned(Query):
    version = Text(required=False)
    generation = ChoiceField(["2"], required=False)


class ListQuery(Versioned):
    start = Text(required=False)
    limit = IntegerField(min_value=1, max_value=MAX_LIMIT, default=DEFAULT_LIMIT)
    name = Text(required=False)

    def get_fields(self) -> dict[str, Any]:
        return super().get_fields() | {"availability.class": ChoiceField(CLASSES, required=False, source="class")}


class Profile(Honoured):
    name = Named(Plan)


class Zone(Honoured):
    name = Named(Pool)


class ImageIdentity(Honoured):
    id = Named(Image)


class Key(Honoured):
    """spotweb stores no keys, so a key's id is the key itself."""

    id = Text(validators=[limits.validate_ssh_key])


class Network(Honoured):
    """A pool has one network, which stands for both the VPC and the subnet. Its id is the pool's name."""

    id = Text(max_length=100)


class Interface(Honoured):
    subnet = Network()


class Attachment(Honoured):
    virtual_network_interface = Interface()


class Availability(Honoured):
    def get_fields(self) -> dict[str, Any]:
        return {"class": ChoiceField(CLASSES, required=False)}


class AvailabilityPolicy(Honoured):
    preemption = ChoiceField(Policy.values, required=False)
    host_failure = ChoiceField(["restart", "stop"], required=False)

    def validate_host_failure(self, value: str) -> str:
        if value == "restart":
            raise NotSupported("Restarting after a host failure", 'A disk is lost with its host. Use "stop".')
        return value


class InstancePatch(Honoured):
    availability = Availability(required=False)
    availability_policy = AvailabilityPolicy(required=False)


class InstancePrototype(InstancePatch):
    name = Text(validators=[validate_label], required=False, trim_whitespace=False)
    profile = Profile()
    image = ImageIdentity()
    zone = Zone()
    keys = ListField(child=Key(), max_length=limits.SSH_KEYS, required=False)
    user_data = Text(max_length=limits.USER_DATA, required=False, allow_blank=True, trim_whitespace=False)
    vpc = Network(required=False)
    primary_network_interface = Interface(required=False)
    primary_network_attachment = Attachment(required=False)

    def validate(self, body: dict[str, Any]) -> dict[str, Any]:
        zone = body["zone"]["name"].name
        attached = body.get("primary_network_attachment", {}).get("virtual_network_interface", {})
        for network in body.get("vpc"), body.get("primary_network_interface", {}).get("subnet"), attached.get("subnet"):
            if network and network["id"].lower() != zone:
                raise NotSupported("Choosing a VPC or a subnet", f'This zone has one network, whose id is "{zone}".')
        return body


class InstanceAction(Honoured):
    type = ChoiceField(["start", "stop", "reboot"])
    force = BooleanField(default=False)

    def validate(self, body: dict[str, Any]) -> dict[str, Any]:
        if body["type"] == "reboot":
            raise NotSupported("The action reboot", "Stop the instance, then start it.")
        if body["type"] == "stop" and body["force"]:
            raise NotSupported("A forced stop", "Leave out force: a guest that outlasts its stop time is forced off.")
        return body


def wish(body: dict[str, Any]) -> Wish:
    return Wish(
        body["profile"]["name"],
        body["image"]["id"],
        body["zone"]["name"],
        spot=body.get("availability", {}).get("class") == "spot",
        name=body.get("name", ""),
        preemption=body.get("availability_policy", {}).get("preemption"),
        ssh_keys=[key["id"] for key in body.get("keys", [])],
        user_data=body.get("user_data", ""),
    )


def href(server_id: str) -> str:
    return f"{settings.BASE_URL}/ibm/v1/instances/{server_id}"


def show(server: Server) -> dict[str, Any]:
    run, network = server.run, {"id": server.pool.name, "name": server.pool.name}
    address = (run and not run.ended_at and run.address) or "0.0.0.0"  # IBM's word for "none yet"
    return {
        "id": server.id,
        "href": href(server.id),
        "resource_type": "instance",
        "name": server.name,
        "created_at": rfc3339(server.created_at),
        "status": server.state,
        "status_reasons": _status_reasons(server),
        "lifecycle_state": LIFECYCLE.get(State(server.state), "stable"),
        "startable": server.state in DOWN,
        "availability": {"class": server.availability_class},
        "availability_policy": {"host_failure": "stop", "preemption": server.preemption},
        "profile": {"name": server.plan.name},
        "zone": {"name": server.pool.name},
        "image": {"id": server.image.name, "name": server.image.name},
        "vcpu": {"count": server.vcpus},
        "memory": server.memory_mib // 1024 if server.memory_mib % 1024 == 0 else server.memory_mib / 1024,
        **({"gpu": {"count": server.gpus}} if server.gpus else {}),
        "vpc": network,
        "primary_network_interface": {"subnet": network, "primary_ip": {"address": address}},
    }


def etag(shown: dict[str, Any]) -> str:
    return f'W/"{hashlib.sha256(orjson.dumps(shown)).hexdigest()[:32]}"'


def error(refusal: Refusal) -> dict[str, Any]:
    problem = {"code": refusal.code, "message": refusal.message}
    return {"errors": [problem], "status_code": refusal.status, "trace": str(uuid4())}


def _status_reasons(server: Server) -> list[dict[str, Any]]:
    run = server.run
    if server.state == State.FAILED and server.failure in FAILURES:
        code, message = FAILURES[server.failure]
        return [{"code": code, "message": message}]
    if server.state == State.STOPPED and run and run.cause in PREEMPTIONS:
        return [{"code": "stopped_by_preemption", "message": reasons.sentence(run.why)}]
    return []
