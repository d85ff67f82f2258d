from typing import Any

from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.routers import SimpleRouter
from rest_framework.utils.urls import remove_query_param, replace_query_param

from spotweb.accounts.access import Right
from spotweb.compat.ibm import shapes
from spotweb.compat.vendor import VendorViewSet, anything_else
from spotweb.core import ids, timebase
from spotweb.core.database import exclusive
from spotweb.core.refusals import Refusal
from spotweb.reclaim import admission
from spotweb.servers import edits, lifecycle, lookup
from spotweb.servers.models import Server
from spotweb.servers.states import State

VERBS: dict[str, Any] = {"start": admission.start, "stop": lifecycle.stop}


class Changed(Refusal):
    status = 412


class Instances(VendorViewSet):
    error_shape = shapes.error
    plain_query = shapes.Versioned
    queries = {"list": shapes.ListQuery}
    rights = {
        **dict.fromkeys(["list", "retrieve"], Right.READ),
        **dict.fromkeys(["create", "partial_update", "destroy", "actions"], Right.ACT),
    }

    def list(self, request: Request) -> Response:
        query, url = self.query, request.build_absolute_uri()
        servers = self.access.scope(lookup.listed()).exclude(state=State.DELETED)
        if "name" in query:
            servers = servers.filter(name=query["name"].lower(), deleted_at=None)  # as its unique index has it
        if "class" in query:
            servers = servers.filter(spot=query["class"] == "spot")
        limit = query["limit"]
        rows = list(servers.filter(id__gte=query.get("start", "")).order_by("id")[: limit + 1])
        page = {
            "instances": [shapes.show(server) for server in rows[:limit]],
            "limit": limit,
            "total_count": servers.count(),
            "first": {"href": remove_query_param(url, "start")},
        }
        if len(rows) > limit:
            page["next"] = {"href": replace_query_param(url, "start", rows[limit].id)}
        return Response(page)

    def create(self, request: Request) -> Response:
        wish = shapes.wish(self.body(shapes.InstancePrototype))
        [server_id] = admission.create(self.project_id(), wish, self.access.actor())
        return _reply(self._find(server_id), 201)

    def retrieve(self, request: Request, name: str) -> Response:
        return _reply(self._find(name))

    def partial_update(self, request: Request, name: str) -> Response:
        body = self.body(shapes.InstancePatch)
        policy = {key: value for key, value in body.get("availability_policy", {}).items() if key == "preemption"}
        with exclusive():
            server = self._unchanged(name)
            edits.edit(server.id, self.access.actor(), body.get("availability", {}).get("class"), **policy)
            return _reply(self._find(server.id))

    def destroy(self, request: Request, name: str) -> Response:
        with exclusive():
            lifecycle.delete([self._unchanged(name).id], self.access.actor()).check()
        return Response(status=204)

    @action(detail=True, methods=["post"])
    def actions(self, request: Request, name: str) -> Response:
        """As at IBM, the way to follow an action is to watch the instance's status."""
        server, body, now = self._find(name), self.body(shapes.InstanceAction), timebase.now()
        VERBS[body["type"]]([server.id], self.access.actor()).check()
        action_id = ids.new_id("act", now)
        facts = {"id": action_id, "href": f"{shapes.href(server.id)}/actions/{action_id}", "status": "running"}
        return Response({**body, **facts, "created_at": timebase.rfc3339(now)}, 201)

    def _find(self, reference: str) -> Server:
        """IBM has no status for a deleted instance: scripts wait for the 404."""
        server = lookup.find(self.access, reference)
        if server.state == State.DELETED:
            raise lookup.not_found()
        return server

    def _unchanged(self, reference: str) -> Server:
        server, expected = self._find(reference), self.request.headers.get("If-Match", "*")
        if expected not in ("*", shapes.etag(shapes.show(server))):
            raise Changed("precondition_failed", "The instance has changed since you read the ETag in If-Match.")
        return server


def _reply(server: Server, status: int = 200) -> Response:
    shown = shapes.show(server)
    return Response(shown, status, headers={"ETag": shapes.etag(shown)})


router = SimpleRouter()
router.trailing_slash = "/?"
router.register("instances", Instances, "ibm-instance")

urlpatterns = [*router.urls, anything_else(shapes.error, "It offers instances and their actions.")]
