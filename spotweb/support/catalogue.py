"""Pools, plans and images."""

from django.contrib import admin
from django.utils.translation import gettext_lazy as _

from spotweb.fleet.models import Image, Plan, Pool
from spotweb.support import editing
from spotweb.support.base import ReadOnlyAdmin
from spotweb.support.site import site
from spotweb.ui.templatetags.ui import price


class EntryAdmin(ReadOnlyAdmin):
    section = "capacity"
    list_filter = ("retired",)
    ordering = ("retired", "name")
    change_form_template = "support/entry.html"


@admin.register(Pool, site=site)
class PoolAdmin(EntryAdmin):
    title, symbol, position = _("Pools"), "clock", 3
    list_display = ("name", "notice_seconds", "grace_seconds", "stop_seconds", "default", "retired")
    _add, _edit = editing.add_and_edit(
        Pool,
        _("Add a pool"),
        _("Running servers keep the timings that they booted with."),
        help_texts={
            "notice_seconds": _("From the notice to the OS shutdown."),
            "grace_seconds": _("From the OS shutdown to the force-off."),
            "stop_seconds": _("How long a guest has to power off when it is stopped or deleted outside a notice."),
            "default": _("For requests that name no pool."),
        },
    )
    verbs, list_verbs = (_edit, editing.retire, editing.reinstate), (_add,)


@admin.register(Plan, site=site)
class PlanAdmin(EntryAdmin):
    title, symbol, position = _("Plans"), "receipt", 4
    list_display = ("name", "vcpus", "memory_mib", "gpus", "disk_gib", "standard_price", "spot_price", "retired")
    _add, _edit = editing.add_and_edit(
        Plan, _("Add a plan"), _("New prices apply to running servers from now on. No server is resized.")
    )
    verbs, list_verbs = (_edit, editing.retire, editing.reinstate), (_add,)

    @admin.display(description=_("hourly price"))
    def standard_price(self, plan: Plan) -> str:
        return price(plan.hourly_price)

    @admin.display(description=_("spot hourly price"))
    def spot_price(self, plan: Plan) -> str:
        return price(plan.spot_hourly_price)


@admin.register(Image, site=site)
class ImageAdmin(EntryAdmin):
    title, symbol, position = _("Images"), "terminal-2", 5
    list_display = ("name", "description", "retired")
    fields = ("description", "spec", "retired")
    _add, _edit = editing.add_and_edit(
        Image,
        _("Add an image"),
        _("Running servers are not affected."),
        spec=editing.JsonObject(
            _("Definition"), _('In JSON: {"command": ["…"]} for process hosts, {"path": "….qcow2"} for libvirt hosts.')
        ),
    )
    verbs, list_verbs = (_edit, editing.retire, editing.reinstate), (_add,)
