"""A project's API tokens."""

from datetime import timedelta

from django import forms
from django.db.models import QuerySet
from django.http import HttpResponse
from django.shortcuts import render
from django.utils.translation import gettext_lazy as _

from spotweb.accounts.access import Right
from spotweb.accounts.models import Token
from spotweb.core import timebase
from spotweb.people import credentials
from spotweb.ui import paging
from spotweb.web import snippets
from spotweb.web.pages import ProjectRequest, done, posted, project_page, row_of, show_form


class TokenForm(forms.Form):
    name = forms.CharField(label=_("Name"), help_text=_("What will use it, such as: nightly training."), max_length=100)
    days = forms.TypedChoiceField(
        label=_("Expires"),
        choices=[
            (7, _("In 7 days")),
            (30, _("In 30 days")),
            (90, _("In 90 days")),
            (365, _("In a year")),
            (0, _("Never")),
        ],
        coerce=int,
        initial=90,
    )
    read_only = forms.BooleanField(label=_("It may only read"), required=False)


@project_page(Right.MANAGE)
def show(request: ProjectRequest) -> HttpResponse:
    page = paging.page(request, _own(request).select_related("user").order_by("-id"))
    return render(request, "web/tokens.html", {"page": page, "now": timebase.now()})


@project_page(Right.MANAGE)
def issue(request: ProjectRequest) -> HttpResponse:
    form = TokenForm(posted(request))
    if not form.is_valid():
        return show_form(request, "web/new_token.html", form)
    given = form.cleaned_data
    expires_at = timebase.now() + timedelta(days=given["days"]) if given["days"] else None
    terms = {"name": given["name"], "read_only": given["read_only"], "expires_at": expires_at}
    secret = credentials.issue(request.user, request.project, request.access.actor(), **terms)
    return render(request, "web/token_issued.html", {"secret": secret, "curl": snippets.curl("servers")})


@project_page(Right.MANAGE)
def revoke(request: ProjectRequest, number: int) -> HttpResponse:
    token = row_of(_own(request), number)
    if request.method != "POST":
        return render(request, "web/revoke_token.html", {"token": token})
    credentials.revoke(Token.objects.filter(id=token.pk), request.access.actor())
    return done(request, str(_("The token was revoked.")), "tokens")


def _own(request: ProjectRequest) -> QuerySet[Token]:
    """Through the memberships, since the project's other tokens are its guests', two for each server."""
    return Token.objects.filter(membership__among=list(request.project.memberships.values_list("id", flat=True)))
