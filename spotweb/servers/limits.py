"""Limits on what owners and staff type, the same through every way in."""

from django.core.validators import RegexValidator
from django.utils.translation import gettext_lazy as _

NOTES = 2000
REASON = 1000
USER_DATA = 64 * 1024
SSH_KEYS = 32
FALLBACK_SECONDS = 30 * 24 * 3600

validate_ssh_key = RegexValidator(
    r"\A(?:ssh|ecdsa|sk)-[\w@.-]{1,60} [A-Za-z0-9+/]{16,4096}={0,2}(?: [^\x00-\x1f\x7f\x85\u2028\u2029]{0,200})?\Z",
    _("Give one OpenSSH public key on one line, such as: ssh-ed25519 AAAA… comment"),
)
