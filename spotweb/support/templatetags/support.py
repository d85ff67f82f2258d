from typing import Any

from django import template
from django.db.models import Model
from django.utils.http import urlencode
from django.utils.translation import gettext_lazy as _

from spotweb.servers import reasons
from spotweb.support import cells
from spotweb.support.site import site

register = template.Library()
register.filter(cells.link)
register.filter(cells.blanked)
register.filter("told_as", reasons.sentence)

#: `reasons.SENTENCES`, as short as a column needs them.
CHOSEN_FOR = {
    reasons.NAMED: _("Named by the operator"),
    reasons.DRAIN: _("On the drained host"),
    "only_choice": _("No way without it"),
    "recent_checkpoint": _("Recent checkpoint"),
    "no_checkpoint": _("No recent checkpoint"),
    "least_work": _("Least work lost"),
}


@register.filter
def chosen_for(why: str) -> Any:
    return CHOSEN_FOR.get(why, why)


@register.filter
def kind(row: Model) -> Any:
    return cells.worded(row._meta.verbose_name)


@register.simple_tag
def lists_by(lookup: str, row: Model) -> list[tuple[Any, str]]:
    """The title and URL of each list that can be narrowed to this row."""
    admins = [admin for admin in site.admins() if lookup in admin.lookups]
    return [(admin.heading, f"{admin.url()}?{urlencode({lookup: row.pk})}") for admin in admins]
