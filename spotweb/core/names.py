import re

from django.core.validators import RegexValidator
from django.utils.translation import gettext_lazy as _

DNS_LABEL = re.compile(r"\A[A-Za-z0-9](?:[A-Za-z0-9-]{0,61}[A-Za-z0-9])?\Z")

validate_label = RegexValidator(
    DNS_LABEL.pattern, _("Use 1 to 63 letters, digits or hyphens, with no hyphen at the start or the end.")
)
#: Plans, images and hosts are often named like "g1.large", "debian_12" or "node-1.rack-2".
validate_inventory_name = RegexValidator(
    r"\A[A-Za-z0-9][A-Za-z0-9._-]{0,62}\Z",
    _("Use 1 to 63 letters, digits, dots, hyphens or underscores, starting with a letter or a digit."),
)
