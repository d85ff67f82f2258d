"""Ties a database to its secret key. With another key, sealed secrets are unreadable and sessions invalid."""

from django.utils.crypto import salted_hmac

from spotweb.runtime.models import Installation


def fingerprint() -> str:
    return salted_hmac("spotweb.fingerprint", "key", algorithm="sha256").hexdigest()[:16]


def is_ours() -> bool:
    """The first process to ask makes its key the database's."""
    if not Installation.get().key_fingerprint:
        Installation.objects.filter(key_fingerprint="").update(key_fingerprint=fingerprint())
    return Installation.get().key_fingerprint == fingerprint()


def adopt() -> None:
    Installation.objects.update_or_create(pk=1, defaults={"key_fingerprint": fingerprint()})
