"""The way in, a project's overview, and its log."""

from django.http import HttpResponse
from django.shortcuts import redirect, render

from spotweb.accounts.models import Project
from spotweb.events.models import Event
from spotweb.servers.filters import EventFilter
from spotweb.servers.models import Server
from spotweb.servers.states import State, Status
from spotweb.ui import paging
from spotweb.web import census, preemptions, snippets
from spotweb.web.pages import ProjectRequest, checked, project_page

UNDER_NOTICE_SHOWN = 12
RECENT_SHOWN = 6


def home(request: ProjectRequest) -> HttpResponse:
    """The project last chosen, or else the first."""
    projects = Project.objects.filter(memberships__user=request.user).order_by("name")
    if project := projects.filter(name=request.session.get("project")).first() or projects.first():
        return redirect("overview", project.name)
    return render(request, "web/no_project.html", {"command": snippets.join_project(request.user.email)})


@project_page()
def overview(request: ProjectRequest) -> HttpResponse:
    project = request.project
    if "X-Live" not in request.headers and request.session.get("project") != project.name:
        request.session["project"] = project.name
    counts = census.take(project, Server.objects.filter(project=project))
    statuses, states = counts.by("status"), counts.by("state")
    noticed = list(census.under_notice(project).select_related("server")[:UNDER_NOTICE_SHOWN])
    context = {
        "first_run": not states,
        "noticed": noticed,
        "more_noticed": max(0, statuses[Status.TERMINATING] - len(noticed)),
        "statuses": [(status, statuses[status]) for status in Status],
        "states": [(state, states[state]) for state in State if states[state] and state != State.DELETED],
        "classes": counts.by("class"),
        "recent": preemptions.log(project).select_related("server")[:RECENT_SHOWN],
        "list_servers": snippets.curl("servers"),
    }
    return render(request, "web/overview.html", context)


@project_page()
def activity(request: ProjectRequest) -> HttpResponse:
    events = Event.objects.filter(project=request.project).order_by("-id")
    filters = checked(EventFilter({"type": request.GET.get("type")}, events))
    return render(request, "web/activity.html", {"page": paging.page(request, filters.qs), "form": filters.form})
