from datetime import datetime

from django.db.models import Count, Sum
from django.utils.translation import gettext as _

from spotweb.accounts.models import Project
from spotweb.core.refusals import Refusal
from spotweb.fleet.size import Size
from spotweb.servers.models import Server
from spotweb.servers.states import State


def require_active(project_id: int) -> None:
    if Project.objects.filter(id=project_id, suspended=True).exists():
        raise Refusal("project_suspended", _("This project is suspended. Ask support why."))


class Allowance:
    """What a project uses of its quotas. Take from it under `exclusive`, so that it stays true."""

    def __init__(self, project_id: int, now: datetime) -> None:
        self.project = Project.objects.get(id=project_id)
        self.spot = self.standard = self.vcpus = self.gpus = 0
        living = Server.objects.filter(project=project_id, state__in=set(State) - {State.DELETED})
        committed = Server.objects.filter(committed_until__gt=now, state=State.DELETED, project=project_id)
        for servers in (living, committed):
            totals = servers.values_list("state", "spot").annotate(Count("spot"), Sum("vcpus"), Sum("gpus"))
            for _state, spot, count, vcpus, gpus in totals:
                self._add(Size(vcpus=vcpus, gpus=gpus), spot, count)

    def take(self, size: Size, *, spot: bool) -> None:
        project = self.project
        if project.suspended:
            require_active(project.pk)
        limits = (
            [(_("spot servers"), self.spot, 1, project.spot_quota)]
            if spot
            else [
                (_("standard servers"), self.standard, 1, project.standard_quota),
                (_("vCPUs in standard servers"), self.vcpus, size.vcpus, project.vcpu_quota),
                (_("GPUs in standard servers"), self.gpus, size.gpus, project.gpu_quota),
            ]
        )
        for what, used, more, quota in limits:
            if more and quota is not None and used + more > quota:
                message = _("The project's quota for %(what)s is %(quota)d, and it already uses %(used)d.")
                raise Refusal("quota_exceeded", message % {"what": what, "quota": quota, "used": used})
        self._add(size, spot, 1)

    def _add(self, size: Size, spot: bool, count: int) -> None:
        if spot:
            self.spot += count
        else:
            self.standard += count
            self.vcpus += size.vcpus
            self.gpus += size.gpus
