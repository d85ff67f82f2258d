"""Django's email backend: mail is stored and sent by a worker, so a slow mail server slows no page."""

import json
from collections.abc import Sequence

from django.core.mail import EmailMessage
from django.core.mail.backends.base import BaseEmailBackend
from django.db import transaction

from spotweb.core import sealing, timebase
from spotweb.notify import post
from spotweb.notify.models import Letter


class OutboxBackend(BaseEmailBackend):
    @transaction.atomic
    def send_messages(self, email_messages: Sequence[EmailMessage]) -> int:
        for message in email_messages:
            alternatives = getattr(message, "alternatives", [])
            parts = {"subject": str(message.subject), "body": str(message.body), "alternatives": alternatives}
            sealed, now = sealing.seal(json.dumps(parts)), timebase.now()
            post.submit([Letter(recipient=to, sealed_message=sealed, created_at=now) for to in message.recipients()])
        return len(email_messages)
