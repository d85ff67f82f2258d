"""A server in requests and replies."""

from datetime import datetime
from typing import Any

from rest_framework.serializers import BooleanField, CharField, ChoiceField, IntegerField, ListField, Serializer

from spotweb.accounts.access import Access
from spotweb.core.names import validate_label
from spotweb.core.timebase import rfc3339
from spotweb.fleet.models import Image, Plan, Pool
from spotweb.reclaim.admission import Wish
from spotweb.servers import limits, reasons, status, verdicts
from spotweb.servers.models import Server
from spotweb.servers.states import Action, Cause, Policy, State, Status
from spotweb.wire.bodies import Body, Moment, Named, Text


class Availability(Body):
    def get_fields(self) -> dict[str, Any]:
        return {"class": ChoiceField(["spot", "standard"], required=False)}


class AvailabilityPolicy(Body):
    preemption = ChoiceField(Policy.values, required=False, allow_null=True, help_text="Null on a standard server.")
    auto_restart = BooleanField(required=False, help_text="After a preemption, start again when room returns.")
    fallback_seconds = IntegerField(
        min_value=0,
        max_value=limits.FALLBACK_SECONDS,
        required=False,
        allow_null=True,
        help_text="Restart as a standard server after waiting this long for spot room.",
    )


class Template(Body):
    plan = Named(Plan)
    image = Named(Image)
    pool = Named(Pool, required=False, allow_null=True)
    availability = Availability(required=False)
    availability_policy = AvailabilityPolicy(required=False)
    notes = Text(max_length=limits.NOTES, required=False, allow_blank=True)
    ssh_keys = ListField(child=Text(validators=[limits.validate_ssh_key]), max_length=limits.SSH_KEYS, required=False)
    user_data = Text(max_length=limits.USER_DATA, required=False, allow_blank=True, trim_whitespace=False)


class NewServer(Template):
    name = Text(validators=[validate_label], required=False, trim_whitespace=False)


class ServerEdit(Body):
    availability = Availability(required=False)
    availability_policy = AvailabilityPolicy(required=False)
    notes = Text(max_length=limits.NOTES, required=False, allow_blank=True)


class Drill(Body):
    delete = BooleanField(default=False, help_text="Must be true if the server's policy is delete.")


class Promotion(Body):
    reason = Text(max_length=limits.REASON, required=False, help_text="For staff who promote for a customer.")


def wish(body: dict[str, Any]) -> Wish:
    flat = {key: value for key, value in body.items() if not key.startswith("availability")}
    return Wish(**flat, **body.get("availability_policy", {}), spot=body.get("availability", {}).get("class") == "spot")


class SpotStatus(Serializer):
    id = CharField()
    name = CharField()
    run = IntegerField()
    status = ChoiceField(Status.values)
    notified_at = Moment(allow_null=True)
    terminate_at = Moment(allow_null=True, help_text="When the OS shutdown is sent. It never moves.")
    force_at = Moment(allow_null=True)
    shutdown_sent_at = Moment(allow_null=True)
    off_by = Moment(allow_null=True, help_text="The signal plus the grace.")
    terminated_at = Moment(allow_null=True)
    promoted_at = Moment(allow_null=True)
    cause = ChoiceField(Cause.values, allow_null=True)
    preemption = ChoiceField(Policy.values, help_text="The policy in force for this run.")
    now = Moment(help_text="spotweb's time. Count down from this, not from the guest's clock.")


class ServerReply(Serializer):
    """Documents `show`."""

    id = CharField()
    name = CharField()
    project = CharField()
    plan = CharField()
    image = CharField()
    pool = CharField()
    group = CharField(allow_null=True)
    state = ChoiceField(State.values)
    failure = CharField(allow_null=True, help_text="Why it is `failed`.")
    ready_at = Moment(allow_null=True, help_text="When a `pending` server should start.")
    restart_at = Moment(allow_null=True, help_text="When a preempted server next tries to come back.")
    availability = Availability()
    availability_policy = AvailabilityPolicy()
    spot = SpotStatus(allow_null=True)
    why = CharField(allow_null=True, help_text="Why this server was chosen, if its current run had a notice.")
    overdue = BooleanField(help_text="It should be off by now, and is not yet.")
    checkpoint_at = Moment(allow_null=True)
    allowed_actions = ListField(child=ChoiceField(Action.values))
    vcpus = IntegerField()
    memory_mib = IntegerField()
    gpus = IntegerField()
    disk_gib = IntegerField()
    address = CharField(allow_null=True)
    host_label = CharField(allow_null=True, help_text='A caution such as "simulated" or "no isolation".')
    notes = CharField(allow_blank=True)
    ssh_keys = ListField(child=CharField())
    created_at = Moment()
    deleted_at = Moment(allow_null=True)


def show(server: Server, access: Access, now: datetime) -> dict[str, Any]:
    """Built by hand: a serializer takes ten times as long over a page of servers."""
    run = server.run
    return {
        "id": server.id,
        "name": server.name,
        **{key: getattr(server, key).name for key in ("project", "plan", "image", "pool")},
        "group": server.group or None,
        "state": server.state,
        "failure": server.failure if server.state == State.FAILED else None,
        "availability": {"class": server.availability_class},
        "availability_policy": {
            "preemption": server.preemption if server.spot else None,
            "auto_restart": server.auto_restart,
            "fallback_seconds": server.fallback_seconds,
        },
        "spot": status.of(server, now),
        "why": run and reasons.sentence(run.why),
        "overdue": bool(run and run.is_overdue(now)),
        "checkpoint_at": run and rfc3339(run.checkpoint_at),
        "allowed_actions": verdicts.allowed_actions(server, access),
        **{key: getattr(server, key) for key in ("vcpus", "memory_mib", "gpus", "disk_gib", "notes", "ssh_keys")},
        "address": (run and not run.ended_at and run.address) or None,
        "host_label": (server.host and server.host.label) or None,
        **{key: rfc3339(getattr(server, key)) for key in ("ready_at", "restart_at", "created_at", "deleted_at")},
    }


class Checkpoint(Serializer):
    checkpoint_at = Moment()
