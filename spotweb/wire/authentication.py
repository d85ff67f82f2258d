"""Turns a token or a browser session into `request.auth`, an `Access`."""

from typing import Any

from django.utils.translation import gettext as _
from rest_framework import authentication, permissions
from rest_framework.request import Request

from spotweb.accounts import access, tokens
from spotweb.accounts.access import Access
from spotweb.accounts.models import Project, User
from spotweb.core.names import DNS_LABEL
from spotweb.core.refusals import Invalid, NotFound
from spotweb.servers import lookup
from spotweb.servers.models import Server


class TokenAuthentication(authentication.BaseAuthentication):
    def authenticate(self, request: Request) -> tuple[None, Access] | None:
        secret = presented_secret(request)
        if secret is None:
            return None
        granted = tokens.authenticate(secret)
        if "project" not in request.query_params:
            return None, granted
        project = _named_project(request)
        if project is None or granted.project_id not in (None, project.pk):
            raise NotFound("not_found", _("You have no project of that name."))
        return None, granted._replace(project_id=project.pk)

    def authenticate_header(self, request: Request) -> str:
        return "Bearer"


class SessionAuthentication(authentication.SessionAuthentication):
    def authenticate(self, request: Request) -> tuple[User, Access] | None:
        signed_in = super().authenticate(request)
        if signed_in is None:
            return None
        user, reference = signed_in[0], (request.parser_context or {}).get("kwargs", {}).get("name", "")
        if "project" in request.query_params:
            return user, access.in_project(user, _named_project(request))
        if lookup.SERVER_ID.match(reference):
            own = Server.objects.filter(id=reference.lower(), project__memberships__user=user).first()
            return user, access.in_project(user, own.project) if own else access.as_staff(user)
        projects = [] if user.is_staff else list(Project.objects.filter(memberships__user=user)[:2])
        return user, access.in_project(user, projects[0]) if len(projects) == 1 else access.as_staff(user)


class HasAccess(permissions.BasePermission):
    """Each view maps its actions to the right they need. One that is left out raises, rather than being open."""

    def has_permission(self, request: Request, view: Any) -> bool:
        granted: Any = request.auth
        if granted is None:
            return False
        if not (granted.role or granted.staff_role):
            if lookup.SERVER_ID.match(view.kwargs.get("name", "")):
                raise lookup.not_found()
            raise Invalid({"project": _("Say which project you mean, with ?project=NAME.")})
        if request.method != "OPTIONS" and view.action:  # otherwise the reply is a 405
            granted.require(view.rights[view.action])
        return True


def presented_secret(request: Request) -> str | None:
    return tokens.presented(request.headers.get("Authorization", ""), request.headers.get("X-APITOKEN", ""))


def _named_project(request: Request) -> Project | None:
    name = request.query_params["project"]
    return Project.objects.filter(name=name.lower()).first() if DNS_LABEL.match(name) else None
