from datetime import datetime
from functools import cached_property
from typing import NamedTuple

from django.db.models import Count, QuerySet, Sum
from django.utils.translation import gettext as _

from spotweb.accounts.models import Project
from spotweb.core.refusals import Refusal
from spotweb.fleet.size import Size
from spotweb.servers.models import Server
from spotweb.servers.states import State


def require_active(project_id: int) -> None:
    if Project.objects.filter(id=project_id, suspended=True).exists():
        raise Refusal("project_suspended", _("This project is suspended. Ask support why."))


class Use(NamedTuple):
    servers: int
    vcpus: int
    gpus: int


class Allowance:
    """What a project uses of its quotas. Take from it under `exclusive`, so that it stays true.

    A class is added up when it is first needed, so take from it before storing the change.
    """

    def __init__(self, project_id: int, now: datetime) -> None:
        self.project, self._now = Project.objects.get(id=project_id), now

    @cached_property
    def spot(self) -> int:
        return sum(servers.count() for servers in self._holders(spot=True))

    @cached_property
    def standard(self) -> Use:
        sums = {"servers": Count("spot"), "vcpus": Sum("vcpus", default=0), "gpus": Sum("gpus", default=0)}
        parts = [servers.aggregate(**sums) for servers in self._holders(spot=False)]
        return Use(*(sum(part[name] for part in parts) for name in Use._fields))

    def take(self, size: Size, *, spot: bool) -> None:
        project = self.project
        if project.suspended:
            require_active(project.pk)
        if spot:
            _require(_("spot servers"), self.spot, 1, project.spot_quota)
            self.spot += 1
        else:
            servers, vcpus, gpus = self.standard
            _require(_("standard servers"), servers, 1, project.standard_quota)
            _require(_("vCPUs in standard servers"), vcpus, size.vcpus, project.vcpu_quota)
            _require(_("GPUs in standard servers"), gpus, size.gpus, project.gpu_quota)
            self.standard = Use(servers + 1, vcpus + size.vcpus, gpus + size.gpus)

    def _holders(self, spot: bool) -> list[QuerySet[Server]]:
        own = Server.objects.filter(project=self.project, spot__in=[spot])  # SQLite seeks by `IN`, but not by `NOT`
        living = own.filter(state__in=set(State) - {State.DELETED})
        return [living, own.filter(state=State.DELETED, committed_until__gt=self._now)]


def _require(what: str, used: int, more: int, quota: int | None) -> None:
    if more and quota is not None and used + more > quota:
        message = _("The project's quota for %(what)s is %(quota)d, and it already uses %(used)d.")
        raise Refusal("quota_exceeded", message % {"what": what, "quota": quota, "used": used})
