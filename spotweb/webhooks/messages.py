"""A delivery in the Standard Webhooks format."""

import secrets
from base64 import b64encode
from collections.abc import Iterable, Iterator
from datetime import datetime
from typing import Any

import orjson
import standardwebhooks
from django.utils import translation

from spotweb.core import sealing
from spotweb.core.timebase import rfc3339
from spotweb.events import log
from spotweb.webhooks.courier import Message
from spotweb.webhooks.models import Delivery, Webhook


def new_secret() -> str:
    return f"whsec_{b64encode(secrets.token_bytes(24)).decode()}"


def payload(delivery: Delivery, project: str) -> dict[str, Any]:
    if event := delivery.event:
        with translation.override("en"):  # a page shows the payload as it is sent, whatever its reader's language
            at, data = event.at, log.as_json(event) | {"server_name": event.server_name or None}
    else:
        at, data = delivery.created_at, {"message": "This is a test. Nothing has happened to any server."}
    return {"type": delivery.type, "timestamp": rfc3339(at), "data": data | {"project": project}}


def signed(webhook: Webhook, deliveries: Iterable[Delivery], now: datetime) -> Iterator[Message]:
    """Lazily, since a round often ends early. Load the events and the project first."""
    sealed = [webhook.sealed_secret]
    if webhook.old_secret_until and now < webhook.old_secret_until:
        sealed.append(webhook.sealed_old_secret)
    signers = [standardwebhooks.Webhook(sealing.unseal(secret)) for secret in sealed]
    for delivery in deliveries:
        body = orjson.dumps(payload(delivery, webhook.project.name))
        headers = {
            "webhook-id": delivery.message_id,
            "webhook-timestamp": str(int(now.timestamp())),
            "webhook-signature": " ".join(signer.sign(delivery.message_id, now, body.decode()) for signer in signers),
        }
        yield Message(headers, body)
