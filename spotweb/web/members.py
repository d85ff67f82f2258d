"""Who is in a project, and how they join it."""

from typing import Any

from allauth.account.utils import perform_login
from django import forms
from django.contrib import messages
from django.contrib.auth import password_validation
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse
from django.utils.translation import gettext_lazy as _

from spotweb.accounts.access import Right
from spotweb.accounts.models import Role, User
from spotweb.core import timebase
from spotweb.people import invitations, members
from spotweb.ui import paging
from spotweb.web.pages import ProjectRequest, done, page, posted, project_page, refusals_into, row_of, show_form


class RoleForm(forms.Form):
    role = forms.ChoiceField(
        label=_("Role"),
        choices=[
            (Role.VIEWER, _("Viewer: reads the project.")),
            (Role.MEMBER, _("Member: also acts on its servers and groups.")),
            (Role.OWNER, _("Owner: also manages members, tokens and webhooks, and gets every notice by email.")),
        ],
        initial=Role.MEMBER,
        widget=forms.RadioSelect,
    )


class InviteForm(RoleForm):
    email = forms.EmailField(label=_("Email"), max_length=254)
    field_order = ["email", "role"]


class PasswordForm(forms.Form):
    password = forms.CharField(
        label=_("Choose a password"),
        help_text=_("At least 8 characters, and not a common one."),
        max_length=1000,
        strip=False,
        validators=[password_validation.validate_password],
        widget=forms.PasswordInput({"autocomplete": "new-password"}),
    )


@project_page()
def show(request: ProjectRequest) -> HttpResponse:
    project = request.project
    context = {
        "page": paging.page(request, project.memberships.select_related("user").order_by("user__email")),
        "invitations": project.invitations.filter(expires_at__gt=timebase.now()).order_by("email"),
    }
    return render(request, "web/members.html", context)


@project_page(Right.MANAGE)
def invite(request: ProjectRequest) -> HttpResponse:
    form = InviteForm(posted(request))
    if form.is_valid():
        with refusals_into(form):
            invitations.invite(request.project, actor=request.access.actor(), **form.cleaned_data)
            return done(request, _("%(email)s was invited.") % form.cleaned_data, "members")
    return show_form(request, "web/invite.html", form, days=invitations.VALID_DAYS)


@project_page(Right.MANAGE)
def withdraw(request: ProjectRequest, number: int) -> HttpResponse:
    invitation = row_of(request.project.invitations.all(), number)
    if request.method != "POST":
        return render(request, "web/withdraw.html", {"invitation": invitation})
    invitation.delete()
    return done(request, str(_("The invitation was withdrawn.")), "members")


@project_page(Right.MANAGE)
def change_role(request: ProjectRequest, number: int) -> HttpResponse:
    member = row_of(request.project.memberships.all(), number)
    form = RoleForm(posted(request), initial={"role": member.role})
    if form.is_valid():
        with refusals_into(form):
            members.set_role(member.user, member.project_id, form.cleaned_data["role"], request.access.actor())
            return done(request, str(_("Saved.")), "members")
    return show_form(request, "web/change_role.html", form, member=member)


@project_page(Right.MANAGE)
def remove(request: ProjectRequest, number: int) -> HttpResponse:
    member = row_of(request.project.memberships.all(), number)
    if request.method != "POST":
        return render(request, "web/remove_member.html", {"member": member})
    members.remove(member.user, member.project_id, request.access.actor())
    if member.user == request.user:
        return redirect("home")
    return done(request, _("%(email)s was removed from the project.") % {"email": member.user.email}, "members")


@page
def join(request: HttpRequest, secret: str) -> HttpResponse:
    """The link makes a new account, but is never a way into one that exists."""
    invitation = invitations.find(secret)
    context: dict[str, Any] = {"invitation": invitation}
    if getattr(request.user, "email", None) == invitation.email:
        form = forms.Form(posted(request))
    elif request.user.is_authenticated or User.objects.filter(email=invitation.email).exists():
        return render(request, "web/join.html", context, status=403 if request.method == "POST" else 200)
    else:
        form = PasswordForm(posted(request))
    if not form.is_valid():
        return show_form(request, "web/join.html", form, may_join=True, **context)

    password = form.cleaned_data.get("password")
    user, overview = invitations.accept(secret, password), reverse("overview", args=[invitation.project.name])
    messages.success(request, _("You have joined %(project)s.") % {"project": invitation.project.name})
    if password and user.check_password(password):
        return perform_login(request, user, redirect_url=overview)
    return redirect(overview)
