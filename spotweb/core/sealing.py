"""Encryption at rest, for the secrets that spotweb must be able to read back."""

from base64 import urlsafe_b64encode

from cryptography.fernet import Fernet
from django.utils.crypto import salted_hmac


def seal(text: str) -> str:
    return _cipher().encrypt(text.encode()).decode()


def unseal(sealed: str) -> str:
    return _cipher().decrypt(sealed).decode()


def _cipher() -> Fernet:
    return Fernet(urlsafe_b64encode(salted_hmac("spotweb.sealing", "key", algorithm="sha256").digest()))
