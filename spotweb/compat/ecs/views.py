from typing import Any

from django.db.models import QuerySet
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.routers import SimpleRouter

from spotweb.accounts.access import Right
from spotweb.compat.ecs import actions, catalogue, shapes
from spotweb.compat.ecs.actions import Kind
from spotweb.compat.models import EcsAction
from spotweb.compat.vendor import VendorViewSet, anything_else
from spotweb.core.database import exclusive
from spotweb.core.refusals import NotFound
from spotweb.fleet.models import Pool
from spotweb.reclaim import admission
from spotweb.servers import edits, lifecycle, lookup
from spotweb.servers.models import Server
from spotweb.servers.states import State

VERBS: dict[Kind, Any] = {Kind.POWER_ON: admission.start, Kind.POWER_OFF: lifecycle.stop, Kind.DELETE: lifecycle.delete}


def ok(**fields: Any) -> Response:
    return Response({"status": "ok", **fields})


class EcsViewSet(VendorViewSet):
    error_shape = shapes.error


class Servers(EcsViewSet):
    rights = {
        **dict.fromkeys(["list", "retrieve", "status"], Right.READ),
        **dict.fromkeys(["create", "update", "destroy", "actions"], Right.ACT),
    }

    def list(self, request: Request) -> Response:
        servers = shapes.show(self.access.scope(Server.objects.exclude(state=State.DELETED)))
        return ok(count=len(servers), server=servers)

    def create(self, request: Request) -> Response:
        wish, actor = shapes.wish(self.body(shapes.NewServer)), self.access.actor()
        with exclusive():
            [server_id] = admission.create(self.project_id(), wish, actor)
            action_id = actions.record(server_id, Kind.CREATE, actor)
        return ok(action_id=action_id, server=_shown(server_id))

    def retrieve(self, request: Request, name: str) -> Response:
        return ok(server=_shown(lookup.find(self.access, name).id))

    def update(self, request: Request, name: str) -> Response:
        server, body = lookup.find(self.access, name), self.body(shapes.ServerEdit)
        edits.edit(
            server.id, self.access.actor(), **({"notes": body.get("notes") or body.get("note", "")} if body else {})
        )
        return ok(server=_shown(server.id))

    def destroy(self, request: Request, name: str) -> Response:
        server = lookup.find(self.access, name)
        if server.state == State.DELETED:
            raise lookup.not_found()  # clients repeat the request until they get this
        return ok(action=self._do(server, Kind.DELETE))

    @action(detail=True)
    def status(self, request: Request, name: str) -> Response:
        server = lookup.find(self.access, name)
        return ok(server={"name": server.name, "current_status": shapes.power(server)})

    @action(detail=True, methods=["post"])
    def actions(self, request: Request, name: str) -> Response:
        """The one reply that has no envelope."""
        return Response(self._do(lookup.find(self.access, name), Kind(self.body(shapes.PowerAction)["type"])))

    def _do(self, server: Server, kind: Kind) -> dict[str, Any]:
        actor = self.access.actor()
        with exclusive():
            outcome = VERBS[kind]([server.id], actor)
            outcome.check()
            action_id = actions.record(server.id, kind, actor, repeated=not outcome.changed)
        return actions.show(EcsAction.objects.filter(id=action_id))[0]


class Actions(EcsViewSet):
    rights = dict.fromkeys(["list", "retrieve"], Right.READ)
    queries = {"list": shapes.ActionsQuery}
    lookup_value_regex = "[0-9]{1,18}"

    def get_queryset(self) -> QuerySet[EcsAction]:
        return self.access.scope(EcsAction.objects.all())

    def list(self, request: Request) -> Response:
        rows, start = self.get_queryset(), self.query["start"]
        if "resource" in self.query:
            rows = rows.filter(server=lookup.find(self.access, self.query["resource"]))
        page = rows.order_by("-id").values("id")[start : start + self.query["length"]]
        shown = actions.show(EcsAction.objects.filter(id__in=page).order_by("-id"))
        return ok(actions=shown, total_actions=rows.count())

    def retrieve(self, request: Request, name: str) -> Response:
        for shown in actions.show(self.get_queryset().filter(id=int(name))):
            return ok(action=shown)
        raise NotFound("not_found", "There is no such action.")


class Plans(EcsViewSet):
    rights = dict.fromkeys(["list", "availables"], Right.READ)

    def list(self, request: Request) -> Response:
        return ok(plans=catalogue.plans())

    @action(detail=False)
    def availables(self, request: Request) -> Response:
        return ok(plans=catalogue.available_plans())


class Regions(EcsViewSet):
    rights = dict.fromkeys(["list", "availables"], Right.READ)

    def list(self, request: Request) -> Response:
        return ok(regions=[catalogue.region(pool) for pool in Pool.objects.filter(retired=False)])

    @action(detail=False, methods=["post"])
    def availables(self, request: Request) -> Response:
        [pools] = catalogue.Regions().open_to([self.body(shapes.PlanQuestion)["plan"]])
        return ok(regions=[pool.name for pool in pools])


class Images(EcsViewSet):
    rights = {"list": Right.READ}

    def list(self, request: Request) -> Response:
        return ok(images=catalogue.images())


def _shown(server_id: str) -> dict[str, Any]:
    return shapes.show(Server.objects.filter(id=server_id))[0]


router = SimpleRouter()
router.trailing_slash = "/?"
router.register("servers", Servers, "ecs-server")
router.register("actions", Actions, "ecs-action")
router.register("plans", Plans, "ecs-plan")
router.register("regions", Regions, "ecs-region")
router.register("images/basics", Images, "ecs-image")
router.register("images/cloud-images", Images, "ecs-cloud-image")

urlpatterns = [*router.urls, anything_else(shapes.error, "It offers servers, actions, plans, regions and images.")]
