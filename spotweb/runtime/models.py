from django.db import models


class Installation(models.Model):
    """The one row of what all processes on this database share."""

    #: Tells whether a process has the secret key that this database's secrets were sealed with.
    key_fingerprint = models.CharField(max_length=16, blank=True)
    #: The last event that `trail` has seen.
    logged_event = models.BigIntegerField(null=True)

    @classmethod
    def get(cls) -> Installation:
        return cls.objects.get_or_create(pk=1)[0]
