"""One server's page, which outlives it, and the changes that leave its state alone."""

import re
from typing import Any, NamedTuple

from django import forms
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse
from django.utils.translation import gettext as _
from django_stubs_ext import StrOrPromise

from spotweb.accounts.access import Right
from spotweb.core.refusals import NotFound, Refusal
from spotweb.events.models import Event
from spotweb.events.types import PHRASES
from spotweb.groups import comeback
from spotweb.notify import proof
from spotweb.servers import consoles, edits, lookup, reasons, verdicts
from spotweb.servers.models import Run, Server
from spotweb.servers.provisioner import metadata_url
from spotweb.servers.states import DOWN, GONE, Action
from spotweb.ui import paging
from spotweb.web import snippets
from spotweb.web.forms import NotesForm, PolicyForm
from spotweb.web.pages import ProjectRequest, done, posted, project_page, refusals_into, show_form

RUNS_SHOWN = 10
EVENTS_SHOWN = 15
TERMINAL_CODES = re.compile(r"\x1b\[[0-?]*[ -/]*[@-~]|[\x00-\x08\x0b-\x1f\x7f]")


class Button(NamedTuple):
    action: Action
    label: StrOrPromise
    url: str
    why_not: str | None


@project_page()
def show(request: ProjectRequest, server_id: str, number: int | None = None) -> HttpResponse:
    """With `number`, the top of the page tells of that earlier run."""
    server, access = lookup.find(request.access, server_id), request.access
    if server.id != server_id:  # a name may later mean another server
        return redirect("server", request.project.name, server.id)
    run = server.run if number is None else _run(server, number)
    newest = run.number if run else 0
    label = server.host.label if server.host else ""
    has_guest = bool(server.host and server.host.has_guests)
    context = {
        "server": server,
        "run": run,
        "is_earlier": run != server.run,
        "gone": server.state in GONE,
        "buttons": _buttons(request, server),
        "why_no_edit": verdicts.why_not(server, Action.EDIT, access),
        "why": run and reasons.sentence(run.why),
        "failure": PHRASES.get(server.failure),
        "fallback_at": server.restart_at and comeback.fallback_at(server),
        "proof": run and proof.of([run]).get(run.pk),
        "earlier": list(server.runs.filter(number__lt=newest).order_by("-number")[:RUNS_SHOWN]),
        "page": paging.page(request, Event.objects.filter(server_id=server.id).order_by("-id"), size=EVENTS_SHOWN),
        "label": label,
        "has_guest": has_guest,
        "long_poll": snippets.curl(f"servers/{server.id}/spot-status?wait=300"),
        "agent": snippets.agent(),
    }
    if access.can(Right.ACT):
        # A guest may print its token or its user data.
        context |= {"console": TERMINAL_CODES.sub("", consoles.read(server)), "metadata_url": metadata_url(server.id)}
    return render(request, "web/server.html", context)


@project_page(Right.ACT)
def policy(request: ProjectRequest, server_id: str) -> HttpResponse:
    return _edit(request, server_id, PolicyForm, "web/edit_policy.html")


@project_page(Right.ACT)
def notes(request: ProjectRequest, server_id: str) -> HttpResponse:
    return _edit(request, server_id, NotesForm, "web/edit_notes.html")


def _edit(request: ProjectRequest, server_id: str, form_class: type[forms.Form], template: str) -> HttpResponse:
    server = lookup.find(request.access, server_id)
    if why := verdicts.why_not(server, Action.EDIT, request.access):
        raise Refusal("invalid_state", why)
    initial: dict[str, Any] = {name: getattr(server, name) for name in form_class.base_fields}
    form = form_class(posted(request), initial=initial)
    if form.is_valid():
        with refusals_into(form):
            edits.edit(server.id, request.access.actor(), **form.cleaned_data)
            return done(request, _("Saved."), "server", server.id)
    return show_form(request, template, form, server=server)


def _run(server: Server, number: int) -> Run:
    for run in server.runs.filter(number=number):
        return run
    raise NotFound("not_found", _("This server has no such run."))


def _buttons(request: ProjectRequest, server: Server) -> list[Button]:
    actions = [
        Action.PROMOTE,
        *([Action.CONVERT] if server.spot and server.state in DOWN else []),
        Action.DRILL,
        *([Action.RELEASE] if server.situation.under_notice else []),
        Action.START,
        Action.STOP,
        Action.DELETE,
    ]
    url = reverse("server", args=[request.project.name, server.id])
    labels = {Action.STOP: _("Stop waiting")} if server.restart_at else {}
    return [
        Button(
            action,
            labels.get(action, action.label),
            f"{url}/{action}",
            verdicts.why_not(server, action, request.access),
        )
        for action in actions
    ]
