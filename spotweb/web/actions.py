"""The buttons that change servers. Each asks first, for one server or for the ticked ones."""

from collections.abc import Callable, Sequence
from decimal import Decimal
from functools import partial
from typing import Any, NamedTuple

from django import forms
from django.http import HttpResponse
from django.shortcuts import render
from django.utils.translation import gettext_lazy as _
from django_stubs_ext import StrOrPromise

from spotweb.accounts.access import Right
from spotweb.core.database import exclusive
from spotweb.core.refusals import Invalid, Refusal
from spotweb.reclaim import admission
from spotweb.servers import lifecycle, limits, lookup, verdicts
from spotweb.servers.models import Server
from spotweb.servers.states import Action, Policy
from spotweb.servers.verdicts import Outcome
from spotweb.web.pages import ProjectRequest, done, posted, project_page, show_form

MOST = 200


class Verb(NamedTuple):
    run: Callable[..., Outcome]
    question: StrOrPromise
    result: StrOrPromise


VERBS = {
    Action.PROMOTE: Verb(
        lifecycle.promote, _("Promote %(name)s to standard?"), _("%(name)s is now a standard server.")
    ),
    Action.CONVERT: Verb(
        lifecycle.convert, _("Convert %(name)s to standard?"), _("%(name)s is now a standard server.")
    ),
    # `ConfirmForm` has asked for the name wherever a drill deletes.
    Action.DRILL: Verb(partial(lifecycle.drill, delete=True), _("Drill %(name)s?"), _("%(name)s is under notice.")),
    Action.RELEASE: Verb(lifecycle.release, _("Release %(name)s now?"), _("%(name)s is released.")),
    Action.START: Verb(admission.start, _("Start %(name)s?"), _("%(name)s was asked to start.")),
    Action.STOP: Verb(lifecycle.stop, _("Stop %(name)s?"), _("%(name)s was asked to stop.")),
    Action.DELETE: Verb(lifecycle.delete, _("Delete %(name)s?"), _("%(name)s is being deleted.")),
}
BULK = {
    Action.PROMOTE: _("Promote the ticked servers?"),
    Action.DRILL: _("Drill the ticked servers?"),
    Action.STOP: _("Stop the ticked servers?"),
    Action.DELETE: _("Delete the ticked servers?"),
}


class ConfirmForm(forms.Form):
    confirm = forms.CharField(widget=forms.TextInput({"autocomplete": "off", "autocapitalize": "none"}))
    reason = forms.CharField(label=_("Your reason, which only staff see"), max_length=limits.REASON)

    def __init__(self, data: Any, *, name: str | None, is_staff: bool = False) -> None:
        """`name` is what must be typed, if a disk is at stake."""
        super().__init__(data)
        self.name = name
        demand = _("Type %(name)s to confirm.") % {"name": name}
        self.fields["confirm"].label = self.fields["confirm"].error_messages["required"] = demand
        if not name:
            del self.fields["confirm"]
        if not is_staff:
            del self.fields["reason"]

    def clean_confirm(self) -> None:
        if self.cleaned_data["confirm"].lower() != self.name:
            raise forms.ValidationError(_("That is not %(name)s.") % {"name": self.name})


@project_page(post=Right.READ)
def one(request: ProjectRequest, server_id: str, action: Action) -> HttpResponse:
    server = lookup.find(request.access, server_id)
    request.access.require(verdicts.RIGHT_TO[action])
    if request.method != "POST" and (why := verdicts.why_not(server, action, request.access)):
        raise Refusal("invalid_state", why)
    form, (server,), outcome = _confirm(request, action, [server.id])
    if outcome is None:
        question = VERBS[action].question % {"name": server.name}
        return show_form(
            request, "web/act.html", form, question=question, server=server, **_stakes(request, action, [server])
        )
    outcome.check()
    return done(request, VERBS[action].result % {"name": server.name}, "server", server.id)


@project_page(post=Right.READ)
def ticked(request: ProjectRequest, action: Action) -> HttpResponse:
    request.access.require(verdicts.RIGHT_TO[action])
    ids = request.GET.getlist("server")
    if not ids:
        raise Refusal("invalid", _("Tick at least one server first."))
    if len(ids) > MOST or not all(map(lookup.SERVER_ID.match, ids)):
        raise Invalid({"server": _("Give at most %(most)d server ids.") % {"most": MOST}})
    form, servers, outcome = _confirm(request, action, ids)
    reasons = {server.id: verdicts.why_not(server, action, request.access) for server in servers}
    if outcome is None:
        rows = [(server, reasons[server.id]) for server in servers]
        return show_form(
            request, "web/act.html", form, question=BULK[action], rows=rows, **_stakes(request, action, servers)
        )
    reasons |= {server_id: refusal.message for server_id, refusal in outcome.refused.items()}
    rows = [(server, None if server.id in outcome.changed else reasons[server.id]) for server in servers]
    return render(request, "web/acted.html", {"action": action, "rows": rows, "changed": len(outcome.changed)})


def _confirm(
    request: ProjectRequest, action: Action, ids: list[str]
) -> tuple[ConfirmForm, list[Server], Outcome | None]:
    def confirm() -> tuple[ConfirmForm, list[Server], Outcome | None]:
        servers = list(lookup.listed().filter(project=request.project, id__in=ids).order_by("name"))
        if len(servers) != len(set(ids)):
            raise lookup.not_found()
        name = servers[0].name if len(servers) == 1 else request.project.name
        at_stake = any(_deletes(request, action, server) for server in servers)
        form = ConfirmForm(
            posted(request), name=name if at_stake else None, is_staff=bool(request.access.actor().staff)
        )
        if not form.is_valid():
            return form, servers, None
        return form, servers, VERBS[action].run(ids, request.access.actor(form.cleaned_data.get("reason", "")))

    # Under the lock, so that no notice or change of policy can put a disk at stake after the form was checked.
    return exclusive()(confirm)() if request.method == "POST" else confirm()


def _deletes(request: ProjectRequest, action: Action, server: Server) -> bool:
    if not verdicts.is_open(server, action, request.access):
        return False
    preempts = action == Action.DRILL or (action in (Action.STOP, Action.RELEASE) and server.situation.under_notice)
    return action == Action.DELETE or bool(preempts and server.run and server.run.preemption == Policy.DELETE)


def _stakes(request: ProjectRequest, action: Action, servers: Sequence[Server]) -> dict[str, Any]:
    affected = [server for server in servers if verdicts.is_open(server, action, request.access)]
    return {
        "action": action,
        "affected": len(affected),
        "deleted": sum(_deletes(request, action, server) for server in affected),
        "under_notice": any(server.situation.under_notice for server in affected),
        "spot_price": sum((server.plan.spot_hourly_price for server in affected), Decimal(0)),
        "standard_price": sum((server.plan.hourly_price for server in affected), Decimal(0)),
    }
