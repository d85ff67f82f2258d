"""Where a webhook may point. Owners choose the URL, so it must not be a way into the operator's network."""

import re
import socket
import string
from base64 import b64encode
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network
from typing import NamedTuple
from urllib.parse import quote, unquote_to_bytes, urlsplit

from django.conf import settings
from django.utils.translation import gettext as _

from spotweb.core.refusals import Invalid

MAX_URL = 2000
PORTS = {"http": 80, "https": 443}
HOST = re.compile(r"[a-z0-9._:-]{1,253}")
GLOBAL_UNICAST = ip_network("2000::/3")
NAT64 = ip_network("64:ff9b::/96")
#: Not public, though `is_global` says so in some or all versions of Python.
SPECIAL = [
    ip_network("168.63.129.16/32"),  # Azure's host agent
    ip_network("192.0.0.0/24"),  # protocol assignments
    ip_network("192.88.99.0/24"),  # 6to4 relays
    ip_network("2002::/16"),  # 6to4, which can wrap any IPv4 address
    ip_network("3fff::/20"),  # documentation
]


class Target(NamedTuple):
    """A URL, as a request needs it: all in ASCII."""

    host: str
    port: int
    tls: bool
    path: str
    headers: dict[str, str]


def is_allowed(text: str) -> bool:
    address = ip_address(text)
    if isinstance(address, IPv6Address):
        address = address.ipv4_mapped or address
    return any(address in network for network in settings.WEBHOOK_ALLOWED_NETWORKS) or _is_public(address)


def resolve(host: str, seconds: float) -> list[str]:
    """The host's allowed addresses. Connect to these and never to the name, which could resolve anew."""
    resolver = ThreadPoolExecutor(1)  # getaddrinfo has no timeout of its own
    lookup = resolver.submit(socket.getaddrinfo, host, None, type=socket.SOCK_STREAM)
    resolver.shutdown(wait=False)
    return list(filter(is_allowed, dict.fromkeys(str(entry[4][0]) for entry in lookup.result(seconds))))


def host_of(url: str) -> str:
    """Refuses what can be told from the URL alone. A name's addresses are checked at each sending."""
    try:
        host = parse(url).host
    except ValueError:
        problem = _("Give a full URL that starts with https:// or http://, of at most 2,000 characters.")
        raise Invalid({"url": problem}) from None
    if (address := _literal(host)) and not is_allowed(address):
        problem = _("%(host)s is not a public address. Only an operator can open other networks to webhooks.")
        raise Invalid({"url": problem % {"host": host}})
    return host


def parse(url: str) -> Target:
    if len(url) > MAX_URL or not url.isprintable() or " " in url:
        raise ValueError(url)
    parts = urlsplit(url)
    host = (parts.hostname or "").encode("idna").decode()
    if parts.scheme not in PORTS or parts.port == 0 or not HOST.fullmatch(host):
        raise ValueError(url)
    authority = f"[{IPv6Address(host)}]" if ":" in host else host
    headers = {"Host": f"{authority}:{parts.port}" if parts.port else authority}
    if parts.username or parts.password:
        login = unquote_to_bytes(f"{parts.username}:{parts.password or ''}")
        headers["Authorization"] = f"Basic {b64encode(login).decode()}"
    path = quote(f"{parts.path or '/'}{'?' if parts.query else ''}{parts.query}", safe=string.punctuation)
    return Target(host, parts.port or PORTS[parts.scheme], parts.scheme == "https", path, headers)


def _literal(host: str) -> str | None:
    """The address that a host spells out, in any form that a resolver takes, such as 2130706433 or 127.1."""
    if f".{host}".rstrip(".").endswith(".localhost"):
        return "127.0.0.1"
    with suppress(OSError):
        return host if ":" in host else socket.inet_ntoa(socket.inet_aton(host))
    return None


def _is_public(address: IPv4Address | IPv6Address) -> bool:
    if address in NAT64:
        return _is_public(IPv4Address(address.packed[-4:]))
    unicast = address in GLOBAL_UNICAST if address.version == 6 else not address.is_multicast
    return unicast and address.is_global and not any(address in network for network in SPECIAL)
