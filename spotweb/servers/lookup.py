"""From the name or id in a URL to a server that the caller may see."""

import re

from django.db.models import Q, QuerySet
from django.utils.translation import gettext as _

from spotweb.accounts.access import Access
from spotweb.core.names import DNS_LABEL
from spotweb.core.refusals import NotFound
from spotweb.servers.models import Server

SERVER_ID = re.compile(r"\Asrv_[a-z0-9]{1,16}\Z", re.ASCII | re.IGNORECASE)


def detailed() -> QuerySet[Server]:
    return Server.objects.select_related("project", "run", "pool", "plan", "image", "host")


def listed() -> QuerySet[Server]:
    """For many rows: they share a few inventory entries, which a join would build again for each."""
    return Server.objects.select_related("run").prefetch_related("project", "pool", "plan", "image", "host")


def key(access: Access, reference: str) -> str:
    """A `Server.id` or a `Server.handle`. What can be neither never reaches the database."""
    if SERVER_ID.match(reference):
        return reference.lower()
    if not DNS_LABEL.match(reference):
        raise not_found()
    if access.project_id is None:
        raise NotFound("not_found", _("A name needs a project. Use the server's id, or add ?project=."))
    return f"{access.project_id}/{reference.lower()}"


def may_see(access: Access, server_id: str, project_id: int) -> bool:
    if access.server_id:
        return server_id == access.server_id
    return project_id == access.project_id or (access.project_id is None and bool(access.staff_role))


def find(access: Access, reference: str) -> Server:
    wanted = key(access, reference)
    for server in detailed().filter(Q(handle=wanted) if "/" in wanted else Q(id=wanted)):
        if may_see(access, server.id, server.project_id):
            return server
    raise not_found()


def not_found() -> NotFound:
    return NotFound("not_found", _("There is no such server."))
