"""The Create page, and the preview that follows what is chosen on it."""

from typing import Any

from django.http import HttpResponse
from django.shortcuts import render
from django.utils.translation import gettext as _

from spotweb.accounts.access import Right
from spotweb.core.refusals import Invalid, Refusal
from spotweb.fleet.models import Image, Plan, Pool
from spotweb.reclaim import admission, outlook
from spotweb.reclaim.admission import Wish
from spotweb.web import snippets
from spotweb.web.forms import CreateForm
from spotweb.web.pages import ProjectRequest, done, posted, project_page, refusals_into, show_form


@project_page()
def create(request: ProjectRequest) -> HttpResponse:
    first = _first_choices()
    if first is None:
        return render(request, "web/create.html")
    form = CreateForm(posted(request), initial=first)
    if form.is_valid() and (wish := form.wish()):
        with refusals_into(form):
            (server_id,) = admission.create(request.project.pk, wish, request.access.actor())
            return done(request, _("The server was created."), "server", server_id, leave=True)
    shown = (form.is_bound and _wish(request.POST)) or _wish(first)
    return show_form(request, "web/create.html", form, **_preview(shown))


@project_page(post=Right.READ)
def preview(request: ProjectRequest) -> HttpResponse:
    if wish := _wish(request.POST):
        return render(request, "web/create_preview.html", _preview(wish))
    return HttpResponse(status=204)


def _first_choices() -> dict[str, str] | None:
    """None if the inventory offers nothing yet."""
    entries = {
        "plan": Plan.objects.order_by("hourly_price", "name"),
        "image": Image.objects.order_by("id"),
        "pool": Pool.objects.all(),
    }
    names = {
        key: rows.filter(retired=False).values_list("name", flat=True).first() or "" for key, rows in entries.items()
    }
    return {**names, "availability": "spot", "preemption": "stop"} if all(names.values()) else None


def _wish(data: Any) -> Wish | None:
    form = CreateForm(data)
    form.full_clean()
    return form.wish()


def _preview(wish: Wish | None) -> dict[str, Any]:
    if wish is None or wish.pool is None:
        return {}
    return {
        "wish": wish,
        "outlooks": outlook.by_pool([wish.pool])[wish.pool.pk],
        "obstacle": _obstacle(wish),
        "curl": snippets.curl("servers", _body(wish)),
    }


def _obstacle(wish: Wish) -> str | None:
    try:
        admission.check(wish)
    except Invalid as invalid:
        return " ".join(problems[0] for problems in invalid.details["fields"].values())
    except Refusal as refusal:
        return refusal.message
    return None


def _body(wish: Wish) -> dict[str, Any]:
    def given(**fields: Any) -> dict[str, Any]:
        return {name: value for name, value in fields.items() if value or type(value) is int}

    policy = given(preemption=wish.preemption, auto_restart=wish.auto_restart, fallback_seconds=wish.fallback_seconds)
    return given(
        name=wish.name,
        plan=wish.plan.name,
        image=wish.image.name,
        pool=str(wish.pool),
        availability={"class": "spot" if wish.spot else "standard"},
        availability_policy=policy,
        ssh_keys=wish.ssh_keys,
        user_data=wish.user_data,
    )
