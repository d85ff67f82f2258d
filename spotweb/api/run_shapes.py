"""A run in replies."""

from typing import Any

from django.db.models import QuerySet
from rest_framework.serializers import CharField, ChoiceField, FloatField, IntegerField, Serializer

from spotweb.api.base import Body, Moment, Text
from spotweb.core.timebase import rfc3339
from spotweb.notify.models import Letter
from spotweb.servers import limits, reasons, status
from spotweb.servers.models import Run
from spotweb.servers.states import Cause, Ending, Policy, Status

TIMES = ("booted_at", *status.TIMES, "forced_at", "ended_at")


class Resend(Body):
    reason = Text(max_length=limits.REASON)


class EmailProof(Serializer):
    recipient = CharField()
    result = ChoiceField(Letter.Result.values)
    accepted_at = Moment(allow_null=True)


class Proof(Serializer):
    emails = EmailProof(many=True)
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


def with_proof(runs: QuerySet[Run]) -> QuerySet[Run]:
    return runs.prefetch_related("letters")


def show(run: Run) -> dict[str, Any]:
    emails = [
        {"recipient": letter.recipient, "result": letter.result, "accepted_at": rfc3339(letter.accepted_at)}
        for letter in run.letters.all()
    ]
    return {
        "run": run.number,
        **{key: getattr(run, key) or None for key in ("status", "preemption", "cause", "actor", "ending")},
        "why": reasons.sentence(run.why),
        "seconds_used": run.seconds_used,
        **{key: rfc3339(getattr(run, key)) for key in TIMES},
        "proof": run.notified_at and {"emails": emails, "guest_saw_at": rfc3339(run.seen_at)},
    }
