"""The components that the dashboard and the support console share: `{% load ui %}`."""

import re
from datetime import UTC, datetime
from decimal import Decimal
from functools import cache
from math import ceil
from typing import Any

from django import forms, template
from django.template import Context
from django.templatetags.static import static
from django.utils.html import conditional_escape, format_html
from django.utils.safestring import SafeString, mark_safe
from django.utils.translation import get_language
from django.utils.translation import gettext_lazy as _
from django_stubs_ext import StrOrPromise

from spotweb.core import money, timebase
from spotweb.fleet.models import Pool
from spotweb.servers.models import Run, Server
from spotweb.servers.states import Cause, Ending, State, Status
from spotweb.ui import phases
from spotweb.ui.charts import Chart
from spotweb.ui.paging import Page

register = template.Library()

RFC3339 = re.compile(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{3}Z")
#: Each tone has its own shape, so that nothing is told by colour alone.
TONE_ICONS = {
    "good": "circle-check",
    "warn": "alert-triangle",
    "bad": "alert-circle",
    "info": "info-circle",
    "quiet": "circle-minus",
}
LOOKS: dict[str, tuple[str, str]] = {
    State.PENDING: ("info", "hourglass"),
    State.STARTING: ("info", "player-play"),
    State.RUNNING: ("good", "player-play"),
    State.STOPPING: ("warn", "power"),
    State.STOPPED: ("quiet", "player-stop"),
    State.DELETING: ("warn", "trash"),
    State.DELETED: ("quiet", "trash"),
    State.FAILED: ("bad", "alert-circle"),
    Status.OK: ("good", "circle-check"),
    Status.TERMINATING: ("warn", "alert-triangle"),
    Status.TERMINATED: ("quiet", "power"),
    Status.PROMOTED: ("info", "shield-check"),
}
DRIVER_LABELS = {
    "simulated": (_("simulated"), _("There is no real guest behind this.")),
    "no isolation": (_("no isolation"), _("Guests here are plain processes that share one OS user.")),
}


# Badges


@register.simple_tag
@cache
def icon(name: str) -> SafeString:
    sprite = static("vendor/tabler/icons.svg")
    return format_html('<svg class="sw-icon" aria-hidden="true"><use href="{}#{}"></use></svg>', sprite, name)


@register.simple_tag
def badge(text: StrOrPromise, tone: str = "quiet", symbol: str = "") -> SafeString:
    return format_html('<span class="sw-badge sw-{}">{}{}</span>', tone, icon(symbol or TONE_ICONS[tone]), text)


@register.simple_tag
def state_badge(server: Server) -> SafeString:
    return value_badge(State(server.state))


@register.simple_tag
def status_badge(run: Run | None) -> str:
    return value_badge(Status(run.status)) if run and run.status else ""


@register.simple_tag
def value_badge(value: State | Status) -> SafeString:
    return _value_badge(value, get_language())


@cache
def _value_badge(value: State | Status, language: str) -> SafeString:
    """A list draws a hundred of these."""
    return badge(value.label, *LOOKS[value])


@register.simple_tag
def cause_badge(run: Run) -> str:
    looks = {Cause.RECLAIM: ("warn", "bolt"), Cause.DRILL: ("info", "refresh"), Cause.FAILURE: ("bad", "")}
    return badge(Cause(run.cause).label, *looks.get(Cause(run.cause), ("quiet", ""))) if run.cause else ""


@register.simple_tag
def ending_badge(run: Run) -> str:
    return badge(Ending(run.ending).label, "good" if run.ending == Ending.CLEAN else "bad") if run.ending else ""


@register.simple_tag
def driver_label(label: str) -> str:
    """A driver's caution. One of somebody's own driver is shown as it is."""
    text, meaning = DRIVER_LABELS.get(label, (label, ""))
    return format_html('<span class="sw-label" title="{}">{}</span>', meaning, text) if label else ""


# Times and amounts


def _now(context: Context) -> datetime:
    """Read once for each page, since on PostgreSQL it is a query."""
    kept: dict[Any, Any] = context.render_context.dicts[0]
    if "now" not in kept:
        kept["now"] = timebase.now()
    return kept["now"]


@register.simple_tag
def server_time() -> str | None:
    return timebase.rfc3339(timebase.now())


@register.simple_tag
def local_time(moment: datetime | None, style: str = "full") -> str:
    """UTC, until the browser puts it in its own zone. `style` is "full", "time" or "date"."""
    if not moment:
        return "—"
    utc = f"{moment.astimezone(UTC):%Y-%m-%d %H:%M:%S} UTC"
    element = '<time datetime="{}" data-local="{}" title="{}">{}</time>'
    return mark_safe(element.format(timebase.rfc3339(moment), conditional_escape(style), utc, utc))


@register.filter
def local_times(sentence: str) -> SafeString:
    """For the core's sentences, which give times as the API does."""

    def shown(found: re.Match[str]) -> str:
        try:
            return local_time(datetime.fromisoformat(found[0]))
        except ValueError:  # a refusal quotes what was typed
            return found[0]

    return mark_safe(RFC3339.sub(shown, conditional_escape(sentence)))


@register.simple_tag(takes_context=True)
def countdown(context: Context, until: datetime, in_title: bool = False) -> SafeString:
    minutes, seconds = divmod(max(0, ceil((until - _now(context)).total_seconds())), 60)
    text = f"{minutes // 60}:{minutes % 60:02}:{seconds:02}" if minutes >= 60 else f"{minutes}:{seconds:02}"
    element = '<span class="sw-countdown" role="timer" data-until="{}"{}>{}</span>'
    return format_html(element, timebase.rfc3339(until), " data-in-title" if in_title else "", text)


@register.filter
def duration(seconds: float | None) -> str:
    if seconds is None:
        return "—"
    if seconds < 180:
        return _("%(seconds)s s") % {"seconds": f"{round(seconds, 1):g}"}
    if seconds < 2 * 3600:
        return _("%(minutes)d min") % {"minutes": round(seconds / 60)}
    if seconds < 72 * 3600:
        return _("%(hours)s h") % {"hours": f"{round(seconds / 3600, 1):g}"}
    return _("%(days)d days") % {"days": round(seconds / 86400)}


@register.filter
def price(amount: Decimal) -> str:
    return f"{money.price(amount)}\N{NO-BREAK SPACE}{money.currency()}"


# A run's way down


@register.simple_tag(takes_context=True)
def phase(context: Context, run: Run | None, large: bool = False) -> str:
    """ "Shutdown in 1:23", or nothing if the run is not on its way down."""
    now = phases.current(run, _now(context))
    if run is None or now is None:
        return ""
    clock = countdown(context, now.until, in_title=bool(run.notified_at)) if now.until else ""
    element = '<span class="sw-phase sw-{}{}"><span>{}</span> {}</span>'
    return format_html(element, now.tone, " sw-large" if large else "", now.words, clock)


@register.inclusion_tag("ui/timeline.html", takes_context=True)
def timeline(context: Context, run: Run) -> dict[str, Any]:
    return {"stretches": phases.lived(run, _now(context)), "fate": phases.fate(run.preemption), "run": run}


@register.inclusion_tag("ui/timeline.html")
def pool_timeline(pool: Pool, preemption: str = "") -> dict[str, Any]:
    return {"stretches": phases.planned(pool.notice_seconds, pool.grace_seconds), "fate": phases.fate(preemption)}


# Parts of pages


@register.inclusion_tag("ui/bar_chart.html")
def bar_chart(chart: Chart) -> dict[str, Any]:
    return {"chart": chart}


@register.simple_block_tag
def empty(content: str, title: str, symbol: str = "server") -> SafeString:
    return format_html('<div class="sw-empty">{}<h2>{}</h2><div>{}</div></div>', icon(symbol), title, content)


@register.simple_block_tag
def note(content: str, tone: str = "info") -> SafeString:
    return format_html('<div class="sw-note sw-{}">{}<div>{}</div></div>', tone, icon(TONE_ICONS[tone]), content)


@register.inclusion_tag("ui/pager.html", takes_context=True)
def pager(context: Context, page: Page) -> dict[str, Any]:
    return {"page": page, "query": context["request"].GET}


@register.inclusion_tag("ui/copyable.html")
def copyable(text: str, label: str = "") -> dict[str, Any]:
    return {"text": text, "label": label}


@register.simple_tag
def dialog_button(label: str, url: str, why_not: str | None = None, style: str = "", symbol: str = "") -> SafeString:
    """Opens `url` in the dialog. With `why_not` it stays in view, and says that when it is pointed at or pressed."""
    content = format_html("{}{}", icon(symbol) if symbol else "", label)
    if why_not:
        element = '<button type="button" class="btn {}" aria-disabled="true" data-why="{}" title="{}">{}</button>'
        return format_html(element, style, why_not, why_not, content)
    return format_html('<button type="button" class="btn {}" data-dialog="{}">{}</button>', style, url, content)


# Forms


@register.inclusion_tag("ui/field.html")
def field(bound: forms.BoundField) -> dict[str, Any]:
    widget = bound.field.widget
    is_group = isinstance(widget, forms.RadioSelect)  # CheckboxSelectMultiple is one too
    is_check = isinstance(widget, forms.CheckboxInput)
    kind = "check-input" if is_check or is_group else "select" if isinstance(widget, forms.Select) else "control"
    classes = [f"form-{kind}", widget.attrs.get("class", ""), "is-invalid" if bound.errors else ""]
    control = None if is_group else bound.as_widget(attrs={"class": " ".join(filter(None, classes))})
    return {"field": bound, "control": control, "is_check": is_check}


@register.inclusion_tag("ui/fields.html")
def fields(form: forms.BaseForm) -> dict[str, Any]:
    return {"form": form}
