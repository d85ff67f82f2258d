from django.db import models


class Reply(models.Model):
    """What a POST with an Idempotency-Key answered, to answer the same again."""

    #: A digest of the caller and their key.
    id = models.CharField(primary_key=True, max_length=64)
    request_digest = models.CharField(max_length=64)
    status = models.PositiveSmallIntegerField()
    sealed_body = models.TextField()
    created_at = models.DateTimeField(db_index=True)
