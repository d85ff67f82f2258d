from typing import Any

from django import forms
from django.contrib import admin
from django.http import HttpRequest
from django.utils.translation import gettext_lazy as _

from spotweb.accounts.access import Actor, Right
from spotweb.accounts.models import Membership, Project, Role
from spotweb.core import sql, timebase
from spotweb.people import invitations
from spotweb.servers.quotas import Allowance
from spotweb.support import editing
from spotweb.support.base import ReadOnlyAdmin
from spotweb.support.site import site
from spotweb.support.verbs import ReasonForm, verb

OWNERS = Membership.objects.filter(role=Role.OWNER, user__is_active=True)
OWNERS_SHOWN = 3


class OwnerForm(ReasonForm):
    email = forms.EmailField(label=_("Email"), max_length=254)


@verb(
    _("Invite its first owner"),
    Right.OPERATE,
    _("The link goes only to this address. It replaces any open invitation to be this project's owner."),
    form=OwnerForm,
    obstacle=invitations.why_no_first_owner,
)
def invite(project: Project, actor: Actor, form: OwnerForm) -> str:
    invitations.invite_first_owner(project, form.cleaned_data["email"], actor)
    return _("%(email)s was invited.") % form.cleaned_data


@verb(
    _("Suspend"),
    Right.OPERATE,
    _("Its servers keep running and can be stopped or deleted, but nothing can be created, started or promoted."),
    obstacle=lambda project: _("It is already suspended.") if project.suspended else None,
    paired=True,
    danger=True,
)
def suspend(project: Project, actor: Actor, form: ReasonForm) -> str:
    editing.set_flags(project, actor, suspended=True)
    return _("%(project)s is suspended.") % {"project": project}


@verb(
    _("Lift the suspension"),
    Right.OPERATE,
    _("Its members can create, start and promote servers again."),
    obstacle=lambda project: None if project.suspended else _("It is not suspended."),
    paired=True,
)
def resume(project: Project, actor: Actor, form: ReasonForm) -> str:
    editing.set_flags(project, actor, suspended=False)
    return _("%(project)s is no longer suspended.") % {"project": project}


add, edit = editing.add_and_edit(
    Project,
    _("Create a project"),
    _("A lower quota ends no server. It only keeps new ones from being made."),
    help_texts=dict.fromkeys(["vcpu_quota", "gpu_quota"], _("For standard servers. Leave empty for no limit.")),
)


@admin.register(Project, site=site)
class ProjectAdmin(ReadOnlyAdmin):
    title, section, symbol, position = _("Projects"), "customers", "layout-dashboard", 2
    list_display = ("name", "owners", "spot_quota", "standard_quota", "suspended", "created_at")
    list_filter = ("suspended",)
    search_fields = ("name",)
    ordering = ("name",)
    fields = ("suspended", "created_at")
    verbs, list_verbs = (edit, invite, resume, suspend), (add,)
    change_form_template = "support/project.html"

    def prepare(self, rows: list[Any]) -> None:
        owners = sql.alike(OWNERS.filter(project__in=rows).order_by("id"), "user__email", "project")
        for project in rows:
            project.owners = owners[project.pk,]

    def page_context(self, request: HttpRequest, row: Project) -> dict[str, Any]:
        now = timebase.now()
        used = Allowance(row.pk, now)
        return {
            "project_quotas": [
                (_("Spot servers"), used.spot, row.spot_quota),
                (_("Standard servers"), used.standard.servers, row.standard_quota),
                (_("vCPUs in standard servers"), used.standard.vcpus, row.vcpu_quota),
                (_("GPUs in standard servers"), used.standard.gpus, row.gpu_quota),
            ],
            "memberships": row.memberships.select_related("user").order_by("user__email"),
            "invitations": row.invitations.filter(expires_at__gt=now).order_by("email"),
        }

    @admin.display(description=_("Owners"))
    def owners(self, project: Any) -> str:
        return ", ".join(project.owners[:OWNERS_SHOWN]) + (", …" if project.owners[OWNERS_SHOWN:] else "")
