from typing import Any

from allauth.mfa.models import Authenticator
from django import forms
from django.contrib import admin
from django.db.models import Exists, OuterRef, QuerySet
from django.http import HttpRequest
from django.utils.translation import gettext_lazy as _

from spotweb.accounts.access import Actor, Right
from spotweb.accounts.models import Role, StaffRole, User
from spotweb.people import accounts
from spotweb.support.base import ReadOnlyAdmin
from spotweb.support.projects import OWNERS
from spotweb.support.site import site
from spotweb.support.verbs import ReasonForm, verb


@verb(
    _("Reset two-factor sign-in"),
    Right.OPERATE,
    _("Their password alone will sign them in, so first make sure who is asking. They are told by email."),
    obstacle=lambda user: None if user.has_mfa else accounts.NO_MFA,
    danger=True,
)
def reset_mfa(user: User, actor: Actor, form: ReasonForm) -> str:
    accounts.reset_mfa(user, actor)
    return _("Two-factor sign-in was reset for %(email)s.") % {"email": user}


def _left_ownerless(user: User) -> str | None:
    shared = OWNERS.exclude(user=user).values("project")
    alone = user.memberships.filter(role=Role.OWNER).exclude(project__in=shared)
    if names := ", ".join(alone.values_list("project__name", flat=True)):
        return _("No active owner would be left to get the notices of: %(projects)s.") % {"projects": names}
    return None


@verb(
    _("Deactivate"),
    Right.OPERATE,
    _("Their sessions and tokens stop working at once, and they get no more notices. Their servers keep running."),
    obstacle=lambda user: None if user.is_active else _("This user is already deactivated."),
    paired=True,
    consequence=_left_ownerless,
    danger=True,
)
def deactivate(user: User, actor: Actor, form: ReasonForm) -> str:
    accounts.set_active(user, False, actor)
    return _("%(email)s is deactivated.") % {"email": user}


@verb(
    _("Reactivate"),
    Right.OPERATE,
    _("They can sign in again, and their tokens work again."),
    obstacle=lambda user: _("This user is active.") if user.is_active else None,
    paired=True,
)
def reactivate(user: User, actor: Actor, form: ReasonForm) -> str:
    accounts.set_active(user, True, actor)
    return _("%(email)s is active again.") % {"email": user}


class StaffRoleForm(ReasonForm):
    role = forms.ChoiceField(label=_("Staff role"), choices=[("none", _("Not staff")), *StaffRole.choices])

    def __init__(self, data: Any = None, *, row: Any = None) -> None:
        super().__init__(data, row=row, initial={"role": row.staff_role or "none"})


@verb(
    _("Change the staff role"),
    Right.OPERATE,
    _("Support reads every project. Operators also reclaim, and change inventory, projects and users."),
    form=StaffRoleForm,
)
def staff_role(user: User, actor: Actor, form: StaffRoleForm) -> str:
    chosen = form.cleaned_data["role"]
    accounts.set_staff_role(user, chosen if chosen in StaffRole.values else "", actor)
    return _("The staff role of %(email)s was saved.") % {"email": user}


@admin.register(User, site=site)
class UserAdmin(ReadOnlyAdmin):
    title, section, symbol, position = _("Users"), "customers", "users", 3
    list_display = ("email", "staff_role", "is_active", "two_factor", "last_login")
    list_filter = ("staff_role", "is_active")
    search_fields = ("email",)
    ordering = ("email",)
    fields = ("staff_role", "is_active", "two_factor", "language", "last_login", "created_at")
    verbs = (staff_role, reactivate, reset_mfa, deactivate)
    change_form_template = "support/user.html"

    def get_queryset(self, request: HttpRequest) -> QuerySet[User]:
        return User.objects.annotate(has_mfa=Exists(Authenticator.objects.filter(user=OuterRef("pk"))))

    def page_context(self, request: HttpRequest, row: User) -> dict[str, Any]:
        return {"memberships": row.memberships.select_related("project").order_by("project__name")}

    @admin.display(description=_("Two-factor sign-in"))
    def two_factor(self, user: Any) -> bool:
        return user.has_mfa
