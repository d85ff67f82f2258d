"""The page of a verb, and that of a verb which takes capacity back and so shows its victims first."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

from django import forms
from django.contrib import messages
from django.core.exceptions import ValidationError
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.utils.translation import gettext as _
from django.utils.translation import ngettext
from django_stubs_ext import StrOrPromise

from spotweb.accounts.access import Right
from spotweb.core.refusals import Invalid, Refusal
from spotweb.reclaim.models import Reclaim
from spotweb.reclaim.operations import Intent, StalePreview
from spotweb.servers.models import Server
from spotweb.support import cells
from spotweb.support.site import access_of, site
from spotweb.support.verbs import ReasonForm, Verb

if TYPE_CHECKING:
    from spotweb.support.base import ReadOnlyAdmin

MOST_LISTED = 200


@dataclass(frozen=True)
class Reclaiming(Verb):
    #: What to reclaim. It travels in the URL, so a confirmation is always for the terms that were previewed.
    terms: type[forms.Form] = forms.Form


class Confirmation(ReasonForm):
    victims = forms.CharField(widget=forms.HiddenInput, required=False)


def reclaiming(label: StrOrPromise, explains: StrOrPromise, **options: Any) -> Callable[[Any], Reclaiming]:
    """Decorates `(row, intent, **terms) -> Reclaim`."""
    return lambda perform: Reclaiming(label, Right.OPERATE, explains, perform, danger=True, anonymous=True, **options)


def ask(request: HttpRequest, admin: ReadOnlyAdmin, verb: Verb, row: Any) -> HttpResponse:
    form = verb.form(request.POST if request.method == "POST" else None, row=row)
    status = Invalid.status if form.is_bound else 200
    if form.is_valid():
        try:
            done = verb.perform(row, verb.actor(access_of(request), form.cleaned_data["reason"]), form)
        except Refusal as refusal:
            form.add_error(None, refusal.message)
            status = refusal.status
        except ValidationError as problems:
            form.add_problems(problems)
        else:
            messages.success(request, done)
            return redirect(admin.url(form.row))
    context = {"form": form, "obstacle": None if form.is_bound else verb.obstacle(row)}
    return site.page(request, "support/verb.html", _context(admin, verb, row) | context, status)


def preview(request: HttpRequest, admin: ReadOnlyAdmin, verb: Reclaiming, row: Any) -> HttpResponse:
    confirmation = Confirmation(request.POST if request.method == "POST" else None)
    asked = request.GET or confirmation.is_bound or not verb.terms.base_fields
    terms = verb.terms(request.GET if asked else None)
    decision, problem, status = None, None, Invalid.status if terms.errors or confirmation.errors else 200
    if terms.is_valid():
        sure = confirmation.cleaned_data if confirmation.is_valid() else None
        intent = Intent(verb.actor(access_of(request), sure["reason"] if sure else ""), dry_run=True)
        if sure:
            intent = replace(intent, dry_run=False, expected_victims=sure["victims"].split())
        try:
            decision = verb.perform(row, intent, **terms.cleaned_data)
        except Refusal as refusal:
            problem, status = refusal.message, refusal.status
            decision = refusal.preview if isinstance(refusal, StalePreview) else None
        if decision and decision.id:
            messages.success(request, _given_notice(len(decision.victims)))
            return redirect(cells.url(decision))
    context = {"terms": terms, "form": confirmation, "problem": problem}
    if decision:
        context |= described(decision) | {"expected": " ".join(victim["id"] for victim in decision.victims)}
    return site.page(request, "support/preview.html", _context(admin, verb, row) | context, status)


def described(decision: Reclaim) -> dict[str, Any]:
    """The context of support/decision.html, for a preview and a stored decision alike."""
    lists = {name: getattr(decision, name) for name in ("victims", "already_under_notice", "skipped")}
    ids = [entry["id"] for entries in lists.values() for entry in entries[:MOST_LISTED]]
    ids += [server_id for option in decision.alternatives for server_id in option["servers"]]
    servers = Server.objects.select_related("project", "run").in_bulk(ids)
    shown = {
        name: {
            "count": len(entries),
            "unlisted": max(0, len(entries) - MOST_LISTED),
            "entries": [entry | {"server": servers[entry["id"]]} for entry in entries[:MOST_LISTED]],
        }
        for name, entries in lists.items()
    }
    options = [option | {"servers": [servers[each] for each in option["servers"]]} for option in decision.alternatives]
    return shown | {
        "decision": decision,
        "alternatives": options,
        "wait": (decision.ready_at - decision.at).total_seconds(),
    }


def _given_notice(count: int) -> str:
    if not count:
        return _("Done. No server needed a notice.")
    return ngettext("%(count)d server got its notice.", "%(count)d servers got their notice.", count) % {"count": count}


def _context(admin: ReadOnlyAdmin, verb: Verb, row: Any) -> dict[str, Any]:
    return {
        "title": verb.label,
        "admin": admin,
        "verb": verb,
        "subject": row and admin.name_of(row),
        "consequence": verb.consequence(row),
        "back": admin.url(row),
    }
