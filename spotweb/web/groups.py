from django.http import HttpResponse
from django.shortcuts import render
from django.urls import path
from django.utils.translation import gettext as _
from django.utils.translation import ngettext

from spotweb.accounts.access import Right
from spotweb.core.refusals import NotFound
from spotweb.groups import members, standing, verbs
from spotweb.groups.models import Group
from spotweb.servers.states import Policy, Status
from spotweb.ui import paging
from spotweb.web.actions import ConfirmForm
from spotweb.web.group_forms import DrillForm, NewGroupForm, SizeForm, TemplateForm
from spotweb.web.pages import ProjectRequest, done, posted, project_page, refusals_into, show_form


@project_page()
def groups(request: ProjectRequest) -> HttpResponse:
    page = paging.page(request, standing.listed().filter(project=request.project).order_by("name"))
    return render(request, "groups/list.html", {"page": page, "standings": standing.of_each(page.rows)})


@project_page(Right.ACT)
def create(request: ProjectRequest) -> HttpResponse:
    form = NewGroupForm(posted(request))
    if form.is_valid():
        name, size = form.cleaned_data["name"], form.cleaned_data["size"]
        with refusals_into(form):
            group = verbs.create(request.project.pk, name, size, form.template(), request.access.actor())
            return done(request, _("The group was created."), "group", group.name, leave=True)
    return show_form(request, "groups/form.html", form)


@project_page()
def detail(request: ProjectRequest, name: str) -> HttpResponse:
    state = standing.of(_group(request, name))
    page = paging.page(request, members.listed(state.group))
    for server in page.rows:
        server.host_label = server.host.label if server.host else ""
    context = {
        "group": state.group,
        "standing": state,
        "page": page,
        "history": standing.history(state.group),
        "cannot_drill": request.access.why_not(Right.ACT) or (None if state.census.spot else verbs.NONE_TO_DRILL),
    }
    return render(request, "groups/detail.html", context)


@project_page(Right.ACT)
def edit(request: ProjectRequest, name: str) -> HttpResponse:
    group = _group(request, name)
    form = TemplateForm(posted(request), group)
    if form.is_valid():
        with refusals_into(form):
            verbs.edit(group.pk, request.access.actor(), template=form.template())
            return done(request, _("The template was saved. It applies to new members."), "group", group.name)
    return show_form(request, "groups/form.html", form, group=group)


@project_page(Right.ACT)
def resize(request: ProjectRequest, name: str) -> HttpResponse:
    group = _group(request, name)
    form = SizeForm(posted(request), initial={"size": group.size})
    if form.is_valid():
        size = verbs.edit(group.pk, request.access.actor(), size=form.cleaned_data["size"]).size
        return done(request, _("The group's size is now %(size)d.") % {"size": size}, "group", group.name)
    return show_form(request, "groups/resize.html", form, group=group)


@project_page(Right.ACT)
def drill(request: ProjectRequest, name: str) -> HttpResponse:
    group = _group(request, name)
    deletes = members.of(group).filter(members.SERVING, run__status=Status.OK, run__preemption=Policy.DELETE).exists()
    form = DrillForm(posted(request), name=group.name if deletes else None)
    if form.is_valid():
        with refusals_into(form):
            drilled = verbs.drill(group.pk, request.access.actor(), share=form.share, delete=deletes)
            message = ngettext("%(count)d member got its notice.", "%(count)d members got their notice.", len(drilled))
            return done(request, message % {"count": len(drilled)}, "group", group.name)
    return show_form(request, "groups/drill.html", form, group=group, deletes=deletes)


@project_page(Right.ACT)
def delete(request: ProjectRequest, name: str) -> HttpResponse:
    group = _group(request, name)
    doomed = members.of(group).filter(members.SERVING).exclude(members.PROMOTED).count()
    form = ConfirmForm(posted(request), name=group.name if doomed else None)
    if form.is_valid():
        verbs.delete(group.pk, request.access.actor())
        return done(request, _("Group %(name)s was deleted.") % {"name": group.name}, "groups", leave=True)
    return show_form(request, "groups/delete.html", form, group=group, doomed=doomed)


def _group(request: ProjectRequest, name: str) -> Group:
    for group in standing.listed().filter(project=request.project, name=name.lower()):
        return group
    raise NotFound("not_found", _("There is no such group."))


urlpatterns = [
    path("p/<slug:project>/groups", groups, name="groups"),
    # No group's name has an underscore.
    path("p/<slug:project>/groups/_new", create, name="group-create"),
    path("p/<slug:project>/groups/<slug:name>", detail, name="group"),
    path("p/<slug:project>/groups/<slug:name>/template", edit, name="group-edit"),
    path("p/<slug:project>/groups/<slug:name>/resize", resize, name="group-resize"),
    path("p/<slug:project>/groups/<slug:name>/drill", drill, name="group-drill"),
    path("p/<slug:project>/groups/<slug:name>/delete", delete, name="group-delete"),
]
