"""Reads the SPOTWEB_* variables for the settings, and says which one is wrong."""

import os
import secrets
import tempfile
from collections.abc import Collection, Sequence
from contextlib import suppress
from email.errors import MessageError
from email.headerregistry import Address
from ipaddress import IPv4Network, IPv6Network, ip_network
from pathlib import Path
from urllib.parse import urlsplit

import platformdirs
from django.core.exceptions import ImproperlyConfigured


def text(name: str, default: str = "") -> str:
    return os.environ.get(name, "").strip() or default


def choice(name: str, choices: Sequence[str]) -> str:
    """The first choice is the default."""
    value = text(name, choices[0])
    if value not in choices:
        raise ImproperlyConfigured(f"{name} must be {' or '.join(choices)}, not {value!r}")
    return value


def url(name: str, schemes: Collection[str]) -> str:
    value = text(name)
    try:
        parts = urlsplit(value)
        parts.port  # noqa: B018  raises on a port that is no number
    except ValueError as error:
        raise ImproperlyConfigured(f"{name} is not a URL: {error}") from error
    if value and parts.scheme not in schemes:
        raise ImproperlyConfigured(f"{name} must start with {' or '.join(f'{scheme}://' for scheme in schemes)}")
    return value


def origin(name: str) -> str:
    value = url(name, ["http", "https"]).rstrip("/")
    parts = urlsplit(value)
    if value and (not parts.hostname or parts.path or parts.query or parts.username):
        raise ImproperlyConfigured(f"{name} must be a scheme and a host alone, such as https://spot.example.com")
    return value


def sender(name: str, host: str) -> str:
    """Quoted as mail demands, which a name such as `Acme, Inc.` seldom is when typed."""
    value = text(name, f"spotweb <spotweb@{f'[{host}]' if ':' in host else host}>")
    shown, _, address = value.removesuffix(">").rpartition("<")
    with suppress(ValueError, IndexError, MessageError):
        mailbox = Address(shown.strip(' "'), addr_spec=address)
        if mailbox.username.isascii():  # plain SMTP carries no other
            return str(mailbox)
    raise ImproperlyConfigured(f"{name} must look like Acme <spot@example.com>, not {value!r}")


def number(name: str, default: int) -> int:
    value = text(name, str(default))
    if not value.isdecimal():
        raise ImproperlyConfigured(f"{name} must be a whole number, not {value!r}")
    return int(value)


def networks(name: str) -> list[IPv4Network | IPv6Network]:
    try:
        return [ip_network(part.strip()) for part in text(name).split(",") if part.strip()]
    except ValueError as error:
        raise ImproperlyConfigured(f"{name}: {error}") from error


def data_folder() -> Path:
    folder = Path(text("SPOTWEB_DATA_DIR") or platformdirs.user_data_dir("spotweb")).expanduser().resolve()
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    if folder.stat().st_mode & 0o077:
        folder.chmod(0o700)
    return folder


def kept_secret(path: Path) -> str:
    """A random value that is made once, with mode 0600, even if several processes start together."""
    if not path.exists():
        with tempfile.NamedTemporaryFile("w", dir=path.parent) as draft:
            draft.write(secrets.token_urlsafe(48))
            draft.flush()
            os.fsync(draft.fileno())
            with suppress(FileExistsError):
                os.link(draft.name, path)
    return path.read_text().strip()
