"""A run in replies."""

from typing import Any

from rest_framework.serializers import CharField, ChoiceField, FloatField, IntegerField, Serializer

from spotweb.core.timebase import rfc3339
from spotweb.notify import proof
from spotweb.notify.models import Letter
from spotweb.servers import limits, reasons, status
from spotweb.servers.models import Run
from spotweb.servers.states import Cause, Ending, Policy, Status
from spotweb.webhooks.models import Delivery
from spotweb.wire.bodies import Body, Moment, Text

TIMES = ("booted_at", *status.TIMES, "forced_at", "ended_at")


class Resend(Body):
    reason = Text(max_length=limits.REASON)


class EmailProof(Serializer):
    recipient = CharField()
    result = ChoiceField(Letter.Result.values)
    accepted_at = Moment(allow_null=True)
    error = CharField(allow_null=True, help_text="Only staff get this.")


class WebhookProof(Serializer):
    webhook = CharField()
    host = CharField()
    result = ChoiceField(Delivery.Result.values)
    delivered_at = Moment(allow_null=True)
    answer = CharField(allow_null=True, help_text="To the latest attempt.")


class Proof(Serializer):
    emails = EmailProof(many=True)
    webhooks = WebhookProof(many=True)
    guest_saw_at = Moment(allow_null=True)


class RunReply(Serializer):
    run = IntegerField()
    status = ChoiceField(Status.values, allow_null=True, help_text="Null for a server that was never spot.")
    preemption = ChoiceField(Policy.values)
    cause = ChoiceField(Cause.values, allow_null=True)
    actor = CharField(allow_null=True)
    why = CharField(allow_null=True)
    ending = ChoiceField(Ending.values, allow_null=True)
    seconds_used = FloatField(allow_null=True, help_text="From the shutdown signal to being off.")
    proof = Proof(allow_null=True, help_text="Who was told of the notice, and when.")

    def get_fields(self) -> dict[str, Any]:
        return {**super().get_fields(), **{name: Moment(allow_null=True) for name in TIMES}}


def show(run: Run, *, for_staff: bool = False) -> dict[str, Any]:
    told = proof.of([run], for_staff=for_staff).get(run.pk)
    return {
        "run": run.number,
        **{key: getattr(run, key) or None for key in ("status", "preemption", "cause", "actor", "ending")},
        "why": reasons.sentence(run.why),
        "seconds_used": run.seconds_used,
        **{key: rfc3339(getattr(run, key)) for key in TIMES},
        "proof": _show_proof(told) if told else None,
    }


def _show_proof(told: proof.Proof) -> dict[str, Any]:
    emails = [
        {"recipient": mail.to, "result": mail.result, "accepted_at": rfc3339(mail.at), "error": mail.detail or None}
        for mail in told.emails
    ]
    webhooks = [
        {
            "webhook": hook.webhook_id,
            "host": hook.to,
            "result": hook.result,
            "delivered_at": rfc3339(hook.at),
            "answer": hook.detail or None,
        }
        for hook in told.webhooks
    ]
    return {"emails": emails, "webhooks": webhooks, "guest_saw_at": rfc3339(told.guest_saw_at)}
