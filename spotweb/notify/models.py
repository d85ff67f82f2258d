from django.db import models
from django.utils.translation import gettext_lazy as _

from spotweb.servers.models import Run


class Letter(models.Model):
    """One email to one person, and what became of it."""

    class Result(models.TextChoices):
        WAITING = "waiting", _("Waiting")
        SENT = "sent", _("Accepted by the mail server")
        KEPT = "kept", _("Kept, not sent")
        RETRYING = "retrying", _("Failed, retrying")
        FAILED = "failed", _("Failed")

    recipient = models.EmailField(_("recipient"))
    language = models.CharField(max_length=10, blank=True)
    #: A notice lists these runs. It is worded when it is sent, so it can say if they are already gone.
    runs = models.ManyToManyField(Run, related_name="letters")
    #: Any other mail, which may hold a sign-in link. Emptied once it is settled.
    sealed_message = models.TextField(blank=True)

    result = models.CharField(_("result"), max_length=8, choices=Result, default=Result.WAITING, db_index=True)
    created_at = models.DateTimeField(_("created"))
    accepted_at = models.DateTimeField(_("accepted"), null=True)
    attempts = models.PositiveIntegerField(_("attempts"), default=0)
    #: For staff only: it can name the mail server.
    error = models.TextField(_("error"), blank=True)
