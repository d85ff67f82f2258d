"""What every page shares: its project and access, and how a refusal or a success is shown."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import wraps
from typing import Any

from django import forms
from django.contrib import messages
from django.contrib.auth.decorators import login_required
from django.db.models import Model, QuerySet
from django.http import HttpRequest, HttpResponse, HttpResponseBase, HttpResponseRedirect
from django.shortcuts import render
from django.urls import reverse
from django.utils.translation import gettext as _
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_http_methods
from django_filters import FilterSet
from django_htmx.http import trigger_client_event
from django_htmx.middleware import HtmxDetails

from spotweb.accounts.access import Access, Right, in_project
from spotweb.accounts.models import Project, User
from spotweb.core.refusals import Forbidden, Invalid, NotFound, Refusal

View = Callable[..., HttpResponseBase]

#: The live region that the frame puts on every page.
FRAME_REGION = "next-deadline"


class ProjectRequest(HttpRequest):
    user: User
    project: Project
    access: Access
    htmx: HtmxDetails


def page(view: View) -> View:
    """Shows a `Refusal` as a page, or in the dialog."""

    @wraps(view)
    def respond(request: HttpRequest, **arguments: Any) -> HttpResponseBase:
        try:
            return view(request, **arguments)
        except Refusal as refusal:
            return render(request, "web/refusal.html", {"refusal": refusal}, status=refusal.status)

    return never_cache(require_http_methods(["GET", "HEAD", "POST"])(respond))


def project_page(right: Right = Right.READ, *, post: Right = Right.ACT) -> Callable[[View], View]:
    """For a URL under `p/<slug:project>/`. Looking needs `right`, and a POST needs `post` as well."""

    def decorate(view: View) -> View:
        @wraps(view)
        def respond(request: ProjectRequest, project: str, **arguments: Any) -> HttpResponseBase:
            found = Project.objects.filter(name=project.lower()).first()
            request.access = in_project(request.user, found)
            assert found
            request.project = found
            if request.method == "GET" and request.headers.get("X-Live") == FRAME_REGION:
                return render(request, "web/base.html")  # nothing else on that page is live, so its view is spared
            request.access.require(right)
            if request.method == "POST":
                request.access.require(post)
            return view(request, **arguments)

        return login_required(page(respond))

    return decorate


def row_of[Row: Model](rows: QuerySet[Row], number: int) -> Row:
    for row in rows.filter(pk=number):
        return row
    raise NotFound("not_found", _("It is not in this project, or no longer."))


def checked[Filters: FilterSet](filters: Filters) -> Filters:
    """A mistake in the URL is refused, where ignoring it would list rows that were not asked for."""
    if not filters.is_valid():
        raise Invalid({name: " ".join(problems) for name, problems in filters.errors.items()})
    return filters


def posted(request: HttpRequest) -> Any:
    """A form's data: None unless this is a POST."""
    return request.POST if request.method == "POST" else None


@contextmanager
def refusals_into(form: forms.BaseForm) -> Iterator[None]:
    """Turn a verb's refusal into errors on the form, so that what was typed is kept."""
    try:
        yield
    except Forbidden, NotFound:
        raise
    except Invalid as invalid:
        for path, problems in invalid.details["fields"].items():
            name = path.rpartition(".")[2]
            form.add_error(name if name in form.fields else None, problems)
    except Refusal as refusal:
        form.add_error(None, refusal.message)


def show_form(request: HttpRequest, template: str, form: forms.BaseForm, **context: Any) -> HttpResponse:
    return render(request, template, {"form": form, **context}, status=400 if form.errors else 200)


def done(request: ProjectRequest, message: str, name: str, *arguments: Any, leave: bool = False) -> HttpResponse:
    """Go to the project's page of that URL name. A dialog just closes over its page instead, unless told to `leave`."""
    if request.htmx and not leave:
        return trigger_client_event(HttpResponse(status=204), "done", {"message": message})
    messages.success(request, message)
    return HttpResponseRedirect(reverse(name, args=[request.project.name, *arguments]))
