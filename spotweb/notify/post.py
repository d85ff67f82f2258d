"""Hands letters to the mail server, and keeps trying for a day."""

import json
import logging
import smtplib
from collections.abc import Sequence
from datetime import timedelta
from urllib.parse import urlsplit

from django.conf import settings
from django.core.mail import EmailMultiAlternatives, mailers

from spotweb.core import sealing, timebase
from spotweb.core.database import release_connection
from spotweb.events import outbox
from spotweb.notify import wording
from spotweb.notify.models import Letter

logger = logging.getLogger(__name__)

SEND = "mail.send"
CONNECTIONS = 4
#: (while the letter is younger than this, retry after so many seconds)
RETRIES = ((timedelta(minutes=5), 2), (timedelta(hours=1), 30), (timedelta(days=1), 300))


def submit(letters: Sequence[Letter]) -> None:
    Letter.objects.bulk_create(letters)
    outbox.enqueue(outbox.Order(SEND, str(letter.pk), _channel(letter), outbox.NOTIFICATIONS) for letter in letters)


def send(letter_id: str) -> float | None:
    letter = Letter.objects.filter(id=letter_id, result__in=[Letter.Result.WAITING, Letter.Result.RETRYING]).first()
    if letter is None:
        return None
    message, retry = _message(letter), None
    release_connection()
    try:
        mailers["transport"].send_messages([message])
    except (OSError, ValueError) as error:
        logger.warning("cannot send letter %s: %r", letter.pk, error)
        age = timebase.now() - letter.created_at
        retry = None if _is_final(error) else next((seconds for limit, seconds in RETRIES if age < limit), None)
        letter.result, letter.error = Letter.Result.RETRYING if retry else Letter.Result.FAILED, repr(error)
    else:
        kept = settings.KEPT_MAIL_DIR
        letter.result, letter.error = Letter.Result.KEPT if kept else Letter.Result.SENT, ""
        letter.accepted_at = None if kept else timebase.now()
    letter.attempts += 1
    letter.sealed_message = letter.sealed_message if retry else ""
    letter.save()
    return retry


def _channel(letter: Letter) -> str:
    """Invitations and resets, which anyone can set off, never stand in a notice's way."""
    return "mail:accounts" if letter.sealed_message else f"mail:{letter.pk % CONNECTIONS}"


def _message(letter: Letter) -> EmailMultiAlternatives:
    parts = json.loads(sealing.unseal(letter.sealed_message)) if letter.sealed_message else wording.notice(letter)
    # The same on every attempt, so that a mailbox can drop a repeat.
    message_id = f"<{letter.pk}.{letter.created_at.timestamp():.3f}@{urlsplit(settings.BASE_URL).hostname}>"
    headers = {"Message-ID": message_id, "Auto-Submitted": "auto-generated"}
    return EmailMultiAlternatives(**parts, to=[letter.recipient], headers=headers)


def _is_final(error: Exception) -> bool:
    """The address itself is refused. Anything else, a wrong password included, may be put right."""
    if isinstance(error, smtplib.SMTPRecipientsRefused):
        return all(code >= 500 for code, _text in error.recipients.values())
    # A certificate that fails is both, and so is a password that SMTP cannot carry.
    return isinstance(error, ValueError) and not isinstance(error, OSError | UnicodeEncodeError)
