"""How a value looks, the same in a list and on a row's page."""

from datetime import datetime
from typing import Any

from django.contrib.admin import ModelAdmin
from django.contrib.admin.utils import display_for_field, display_for_value, label_for_field, lookup_field
from django.db.models import Model
from django.utils.html import format_html
from django.utils.translation import gettext_lazy as _

from spotweb.core.logs import SECRETS
from spotweb.support.site import site
from spotweb.ui.templatetags.ui import local_time

EMPTY = "\N{EM DASH}"
#: Django derives these names from the code, and so never translates them.
DERIVED_NAMES = {
    "at": _("When"),
    "count": _("Servers"),
    "data": _("Data"),
    "host": _("Host"),
    "image": _("Image"),
    "plan": _("Plan"),
    "pool": _("Pool"),
    "project": _("Project"),
    "reclaim": _("Reclaim"),
    "run": _("Run"),
    "server": _("Server"),
    "user": _("User"),
}


def label(admin: ModelAdmin, name: Any) -> str:
    return worded(label_for_field(name, admin.model, admin))


def worded(name: Any) -> str:
    """The name of a field or a model: translated, and with a capital unless it has its own, as "vCPUs" does."""
    text = str(DERIVED_NAMES.get(str(name), name))
    return text if text[1:2].isupper() else text[:1].upper() + text[1:]


def cell(admin: ModelAdmin, row: Model, name: Any, *, linked: bool = True) -> Any:
    field, _attribute, value = lookup_field(name, row, admin)
    if isinstance(value, datetime):
        return local_time(value)
    if isinstance(value, bool):
        return _("Yes") if value else _("No")
    if isinstance(value, Model):
        return link(value) if linked else str(value)
    return display_for_field(value, field, EMPTY) if field else display_for_value(value, EMPTY)


def url(row: Model) -> str:
    admin: Any = site.get_model_admin(type(row))
    return admin.url(row)


def link(row: Model, text: Any = None) -> str:
    if not site.is_registered(type(row)):
        return str(row)
    admin: Any = site.get_model_admin(type(row))
    return format_html('<a href="{}" class="sw-name">{}</a>', admin.url(row), text or admin.name_of(row))


def blanked(error: str) -> str:
    """What a mail server or a driver says can quote a link or a password."""
    return SECRETS.sub("[hidden]", error)
