from django.db import models

from spotweb.accounts.models import Project
from spotweb.servers.models import Server


class EcsAction(models.Model):
    """A request made through the ECS API, which its clients watch by id. How it went is read from the event log."""

    class Kind(models.TextChoices):
        CREATE = "create_server"
        POWER_ON = "power_on"
        POWER_OFF = "power_off"
        DELETE = "delete_server"

    project = models.ForeignKey(Project, models.PROTECT, db_index=False, related_name="+")
    server = models.ForeignKey(Server, models.PROTECT, related_name="+")
    kind = models.CharField(max_length=13, choices=Kind)
    actor = models.CharField(max_length=300)
    created_at = models.DateTimeField()
    #: The server's last event when the request was accepted. None if that left nothing to wait for.
    after_event = models.BigIntegerField(null=True)

    class Meta:
        indexes = [models.Index(fields=["project", "id"], name="ecs_action_by_project")]
