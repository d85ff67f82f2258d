from typing import Any

from django.db.models import QuerySet
from drf_spectacular.utils import OpenApiParameter, extend_schema, extend_schema_field
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.serializers import (
    BooleanField,
    CharField,
    ChoiceField,
    DictField,
    IntegerField,
    ListField,
    Serializer,
)

from spotweb.accounts.access import Right
from spotweb.api.base import ViewSet
from spotweb.core.refusals import Invalid
from spotweb.core.timebase import rfc3339
from spotweb.webhooks import addresses, filters, messages, verbs
from spotweb.webhooks.models import Answered, Delivery, Webhook
from spotweb.wire.bodies import Body, Moment, Text

ID = OpenApiParameter("name", str, "path", description="The webhook's id.")
MESSAGE = OpenApiParameter("message", str, "path", description="The delivery's id, as in the `webhook-id` header.")
RESULT = OpenApiParameter("result", enum=Delivery.Result.values)
ONE_DELIVERY = "deliveries/(?P<message>[^/]+)"


@extend_schema_field({"type": "string", "enum": filters.NAMES})
class EventName(Text):
    pass


class NewWebhook(Body):
    url = Text(max_length=addresses.MAX_URL)
    events = ListField(child=EventName(), max_length=100, required=False, help_text="Leave it out for all events.")


class WebhookEdit(NewWebhook):
    url = Text(max_length=addresses.MAX_URL, required=False)
    enabled = BooleanField(required=False)


class WebhookReply(Serializer):
    id = CharField()
    url = CharField(allow_null=True, help_text="Only owners get this, since it can hold a secret.")
    host = CharField()
    events = ListField(child=CharField())
    enabled = BooleanField()
    state = ChoiceField(["enabled", "disabled", "gone"], help_text="`gone`: disabled because it answered 410.")
    failing_since = Moment(allow_null=True)
    created_at = Moment()


class WebhookWithSecret(WebhookReply):
    secret = CharField(help_text="Shown only this once.")


class AnswerReply(Serializer):
    status = IntegerField(allow_null=True, help_text="The receiver's HTTP status.")
    problem = ChoiceField(Answered.Problem.values, allow_null=True, help_text="Why there is no status.")


class AttemptReply(AnswerReply):
    at = Moment()
    milliseconds = IntegerField()
    reply = CharField(allow_null=True, allow_blank=True, help_text="The start of its body. Only owners get this.")


class DeliveryReply(AnswerReply):
    id = CharField(help_text="The `webhook-id` header.")
    type = CharField()
    event = IntegerField(allow_null=True, help_text="Null for a test.")
    server = CharField(allow_null=True)
    result = ChoiceField(Delivery.Result.values)
    created_at = Moment()
    delivered_at = Moment(allow_null=True)
    next_attempt_at = Moment(allow_null=True)


class DeliveryDetail(DeliveryReply):
    payload = DictField()
    attempts = AttemptReply(many=True)


class Redelivered(Serializer):
    count = IntegerField()


def on_webhook(status: int, reply: Any, *parameters: Any, request: Any = None, **more: Any) -> Any:
    return extend_schema(request=request, responses={status: reply}, parameters=[ID, *parameters], **more)


class Webhooks(ViewSet):
    queryset = Webhook.objects.none()
    rights = {
        **dict.fromkeys(["list", "retrieve", "deliveries", "delivery"], Right.READ),
        **dict.fromkeys(["create", "partial_update", "destroy", "rotate_secret"], Right.MANAGE),
        **dict.fromkeys(["test", "redeliver", "redeliver_failed"], Right.MANAGE),
    }

    def get_queryset(self) -> QuerySet[Webhook]:
        return self.access.scope(verbs.existing()) if self.request.auth else Webhook.objects.none()

    @extend_schema(responses=WebhookReply(many=True))
    def list(self, request: Request) -> Response:
        """The project's webhooks, oldest first."""
        return self.page(self.get_queryset(), self._show)

    @extend_schema(request=NewWebhook, responses={201: WebhookWithSecret})
    def create(self, request: Request) -> Response:
        """Send the project's events to a URL from now on, in the Standard Webhooks format."""
        webhook, secret = verbs.create(self.project_id(), self.access.actor(), **self.body(NewWebhook))
        return Response(self._show(webhook) | {"secret": secret}, 201)

    @on_webhook(200, WebhookReply)
    def retrieve(self, request: Request, name: str) -> Response:
        """A webhook, and since when it has been failing."""
        return Response(self._show(self._webhook()))

    @on_webhook(200, WebhookReply, request=WebhookEdit)
    def partial_update(self, request: Request, name: str) -> Response:
        """Change the URL or the events, or switch it off or on."""
        return Response(self._show(verbs.edit(self._webhook().pk, self.access.actor(), **self.body(WebhookEdit))))

    @on_webhook(204, None)
    def destroy(self, request: Request, name: str) -> Response:
        """Nothing more is sent. The proof of past notices stays."""
        verbs.delete(self._webhook().pk, self.access.actor())
        return Response(status=204)

    @on_webhook(200, WebhookWithSecret)
    @action(detail=True, methods=["post"], url_path="rotate-secret")
    def rotate_secret(self, request: Request, name: str) -> Response:
        """Make a new secret. For a day, messages are signed with the old one as well."""
        webhook = self._webhook(empty_body=True)
        return Response(self._show(webhook) | {"secret": verbs.rotate_secret(webhook.pk, self.access.actor())})

    @on_webhook(202, DeliveryReply)
    @action(detail=True, methods=["post"])
    def test(self, request: Request, name: str) -> Response:
        """Send one `webhook.test` message. Read the delivery for its answer."""
        return Response(_show_delivery(verbs.send_test(self._webhook(empty_body=True).pk)), 202)

    @on_webhook(200, DeliveryReply(many=True), RESULT, operation_id="webhooks_deliveries_list")
    @action(detail=True)
    def deliveries(self, request: Request, name: str) -> Response:
        """What was sent or is still owed, oldest first."""
        rows = self._webhook().deliveries.prefetch_related("event")
        if result := request.query_params.get("result"):
            if result not in Delivery.Result.values:
                raise Invalid({"result": f"Give one of: {', '.join(Delivery.Result.values)}."})
            rows = rows.filter(result=result)
        return self.page(rows, _show_delivery)

    @on_webhook(200, DeliveryDetail, MESSAGE)
    @action(detail=True, url_path=ONE_DELIVERY)
    def delivery(self, request: Request, name: str, message: str) -> Response:
        """One delivery, with its payload and every attempt."""
        delivery = verbs.find_delivery(self._webhook(), message)
        attempts = [
            {
                "at": rfc3339(attempt.at),
                "milliseconds": attempt.milliseconds,
                **_show_answer(attempt),
                "reply": attempt.reply if self.access.can(Right.MANAGE) else None,
            }
            for attempt in delivery.attempts.all()
        ]
        payload = messages.payload(delivery, delivery.webhook.project.name)
        return Response(_show_delivery(delivery) | {"payload": payload, "attempts": attempts})

    @on_webhook(202, DeliveryReply, MESSAGE)
    @action(detail=True, methods=["post"], url_path=f"{ONE_DELIVERY}/redeliver")
    def redeliver(self, request: Request, name: str, message: str) -> Response:
        """Send it again now, with the same id."""
        webhook = self._webhook(empty_body=True)
        verbs.redeliver(verbs.find_delivery(webhook, message), self.access.actor())
        return Response(_show_delivery(verbs.find_delivery(webhook, message)), 202)

    @on_webhook(202, Redelivered)
    @action(detail=True, methods=["post"], url_path="redeliver-failed")
    def redeliver_failed(self, request: Request, name: str) -> Response:
        """Send every event that has not got through."""
        count = verbs.redeliver_failed(self._webhook(empty_body=True).pk, self.access.actor())
        return Response({"count": count}, 202)

    def _webhook(self, *, empty_body: bool = False) -> Webhook:
        webhook = verbs.find(self.get_queryset(), self.kwargs["name"])
        if empty_body:
            self.body(Body)
        return webhook

    def _show(self, webhook: Webhook) -> dict[str, Any]:
        return {
            "url": webhook.url if self.access.can(Right.MANAGE) else None,
            **{key: getattr(webhook, key) for key in ("id", "host", "events", "enabled", "state")},
            **{key: rfc3339(getattr(webhook, key)) for key in ("failing_since", "created_at")},
        }


def _show_delivery(delivery: Delivery) -> dict[str, Any]:
    return {
        "id": delivery.message_id,
        "type": delivery.type,
        "event": delivery.event_id,
        "server": (delivery.event and delivery.event.server_id) or None,
        "result": delivery.result,
        **_show_answer(delivery),
        "created_at": rfc3339(delivery.created_at),
        "delivered_at": rfc3339(delivery.delivered_at),
        "next_attempt_at": rfc3339(delivery.next_attempt_at),
    }


def _show_answer(answered: Answered) -> dict[str, Any]:
    return {"status": answered.status, "problem": answered.problem or None}
