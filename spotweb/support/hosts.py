from typing import Any

from django.contrib import admin
from django.db.models import Q, QuerySet
from django.http import HttpRequest
from django.utils.html import format_html, format_html_join
from django.utils.translation import gettext_lazy as _
from django.utils.translation import ngettext

from spotweb.accounts.access import Actor, Right
from spotweb.core import timebase
from spotweb.fleet.models import Host
from spotweb.reclaim import capacity, operations
from spotweb.reclaim.models import Reclaim
from spotweb.reclaim.operations import Intent
from spotweb.support import editing, gauges
from spotweb.support.asking import reclaiming
from spotweb.support.base import ReadOnlyAdmin
from spotweb.support.site import site
from spotweb.support.verbs import ReasonForm, verb
from spotweb.ui.templatetags.ui import badge, driver_label

#: Hosts that need an operator. One that is lost or retired has had its answer.
TROUBLED = (Q(unreachable__gt="", lost=False, retired=False)) | ~Q(strays=[])


@verb(
    _("Cordon"),
    Right.OPERATE,
    _("No more servers are placed here, and room that is held here is released. Its servers keep running."),
    obstacle=lambda host: _("It is already cordoned.") if host.cordoned else None,
    paired=True,
    anonymous=True,
)
def cordon(host: Host, actor: Actor, form: ReasonForm) -> str:
    operations.cordon(host, actor)
    return _("%(host)s is cordoned.") % {"host": host}


@verb(
    _("Uncordon"),
    Right.OPERATE,
    _("Servers are placed here again. A host that was declared lost is taken back."),
    obstacle=lambda host: None if host.cordoned or host.lost else _("It is not cordoned."),
    paired=True,
    anonymous=True,
)
def uncordon(host: Host, actor: Actor, form: ReasonForm) -> str:
    operations.uncordon(host, actor)
    return _("%(host)s is no longer cordoned.") % {"host": host}


@reclaiming(
    _("Drain"), _("The host is cordoned, and each of its spot servers gets its notice. Nobody can take a notice back.")
)
def drain(host: Host, intent: Intent) -> Reclaim:
    return operations.drain(host, intent)


def _why_not_lost(host: Host) -> Any:
    if host.lost:
        return _("It was already declared lost.")
    return None if host.unreachable else _("This host still answers, so its guests may be running. Drain it instead.")


def _would_fail(host: Host) -> str:
    count = host.runs.filter(ended_at=None).count()
    text = ngettext("%(count)d running server ends as a failure.", "%(count)d running servers end as failures.", count)
    return text % {"count": count}


@verb(
    _("Declare lost"),
    Right.OPERATE,
    _("You vouch that its guests are off and its disks are gone. Power the host off first. Ended runs stay ended."),
    obstacle=_why_not_lost,
    consequence=_would_fail,
    danger=True,
    anonymous=True,
)
def declare_lost(host: Host, actor: Actor, form: ReasonForm) -> str:
    operations.declare_lost(host, actor)
    return _("%(host)s was declared lost.") % {"host": host}


add, edit = editing.add_and_edit(
    Host,
    _("Add a host"),
    _("A host cannot shrink below its load, nor change its pool or driver while it has servers."),
    options=editing.JsonObject(_("Driver options"), _('In JSON, such as {"uri": "qemu:///system"} for libvirt.')),
    help_texts={
        "driver": _("process, simulated, libvirt, or the import path of a driver of your own."),
        "disk_gib": _("Leave empty if the disk is not a limit."),
        "machine": _("For process hosts. Left empty, it is the machine that serves this page."),
    },
)


class Condition(admin.SimpleListFilter):
    title, parameter_name = _("condition"), "condition"

    def lookups(self, request: HttpRequest, model_admin: Any) -> list[tuple[str, Any]]:
        return [("troubled", _("In trouble")), ("cordoned", _("Cordoned")), ("lost", _("Lost"))]

    def queryset(self, request: HttpRequest, queryset: QuerySet[Host]) -> QuerySet[Host]:
        conditions = {"troubled": TROUBLED, "cordoned": Q(cordoned=True), "lost": Q(lost=True)}
        return queryset.filter(conditions.get(self.value() or "", Q()))


@admin.register(Host, site=site)
class HostAdmin(ReadOnlyAdmin):
    title, section, symbol, position = _("Hosts"), "capacity", "server", 2
    list_display = ("name", "condition", "pool", "driver_name", "vcpus_used", "memory_used", "gpus_used")
    list_filter = (Condition, "pool", "retired")
    lookups = ("pool",)
    search_fields = ("name",)
    ordering = ("name",)
    fields = ("condition", "pool", "driver_name", "vcpus", "memory_mib", "gpus", "disk_gib", "machine", "option_names")
    verbs = (edit, cordon, uncordon, editing.retire, editing.reinstate, drain, declare_lost)
    list_verbs = (add,)
    change_form_template = "support/host.html"

    def get_queryset(self, request: HttpRequest) -> QuerySet[Host]:
        return Host.objects.select_related("pool")

    def prepare(self, rows: list[Any]) -> None:
        loads = capacity.survey(rows, timebase.now())
        for host in rows:
            host.load = loads[host.pk]

    def page_context(self, request: HttpRequest, row: Any) -> dict[str, Any]:
        return {"host": row, "gauges": gauges.of([row.load])}

    @admin.display(description=_("Condition"))
    def condition(self, host: Host) -> str:
        marks = [
            (host.lost, _("Lost"), "bad"),
            (host.unreachable and not host.lost, _("Unreachable"), "bad"),
            (host.strays, _("Unexpected guests"), "warn"),
            (host.cordoned and not host.lost, _("Cordoned"), "warn"),
            (host.retired, _("Retired"), "quiet"),
        ]
        badges = [(badge(label, tone),) for applies, label, tone in marks if applies]
        return format_html_join(" ", "{}", badges) or badge(_("In service"), "good")

    @admin.display(description=_("Driver"))
    def driver_name(self, host: Host) -> str:
        label = host.label
        return format_html("{} {}", "" if label == host.driver else host.driver, driver_label(label))

    @admin.display(description=_("Driver options"))
    def option_names(self, host: Host) -> str:
        """Their values can hold a password."""
        return ", ".join(sorted(host.options))

    @admin.display(description=_("vCPUs in use"))
    def vcpus_used(self, host: Any) -> str:
        return f"{host.load.used.vcpus} / {host.vcpus}"

    @admin.display(description=_("Memory (GiB)"))
    def memory_used(self, host: Any) -> str:
        return f"{round(host.load.used.memory_mib / 1024, 1):g} / {round(host.memory_mib / 1024, 1):g}"

    @admin.display(description=_("GPUs"))
    def gpus_used(self, host: Any) -> str | None:
        return f"{host.load.used.gpus} / {host.gpus}" if host.gpus else None
