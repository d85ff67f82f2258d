from typing import Any

from django.db.models import QuerySet
from drf_spectacular.utils import OpenApiParameter, extend_schema
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from spotweb.accounts.access import Right
from spotweb.api import run_shapes
from spotweb.api import server_shapes as shapes
from spotweb.api.base import ViewSet
from spotweb.api.server_shapes import ServerReply, SpotStatus
from spotweb.core import timebase
from spotweb.notify import proof, waves
from spotweb.reclaim import admission
from spotweb.servers import edits, lifecycle, lookup, status
from spotweb.servers.filters import ServerFilter
from spotweb.servers.models import Server
from spotweb.servers.states import Status
from spotweb.servers.verdicts import RIGHT_TO
from spotweb.wire import polls, sequels
from spotweb.wire.bodies import Body
from spotweb.wire.grants import Grant

NAME = OpenApiParameter("name", str, "path", description="The server's name or id.")
WAIT = OpenApiParameter(
    "wait",
    {"type": "number", "minimum": 0, "maximum": polls.MAX_WAIT_SECONDS},
    description="Hold for up to this many seconds while the status equals `while`.",
)
WHILE = OpenApiParameter("while", enum=Status.values, default="ok")


def on_server(status_code: int, reply: Any, request: Any = None, **more: Any) -> Any:
    return extend_schema(
        request=request, responses={status_code: reply}, parameters=[NAME, *more.pop("parameters", [])], **more
    )


class Servers(ViewSet):
    filterset_class = ServerFilter
    queryset = Server.objects.none()
    rights = {
        **{action.value: right for action, right in RIGHT_TO.items()},
        **dict.fromkeys(["list", "retrieve", "runs"], Right.READ),
        **dict.fromkeys(["create", "partial_update", "destroy"], Right.ACT),
        "spot_status": Right.STATUS,
        "resend_notice": Right.SUPPORT,
    }

    def get_queryset(self) -> QuerySet[Server]:
        return self.access.scope(lookup.listed()) if self.request.auth else Server.objects.none()

    @extend_schema(responses=ServerReply(many=True))
    def list(self, request: Request) -> Response:
        """The project's servers, oldest first."""
        now = timebase.now()
        return self.page(
            self.filter_queryset(self.get_queryset()), lambda server: shapes.show(server, self.access, now)
        )

    @extend_schema(request=shapes.NewServer, responses={201: ServerReply})
    def create(self, request: Request) -> Response:
        """Spot takes only free room. A standard server may reclaim spot ones, and is `pending` until they are off."""
        [server_id] = admission.create(self.project_id(), shapes.wish(self.body(shapes.NewServer)), self.access.actor())
        return self._server(server_id, 201)

    @on_server(200, ServerReply)
    def retrieve(self, request: Request, name: str) -> Response:
        """A server, also after it is deleted."""
        return self._server(name, 200)

    @on_server(200, ServerReply, shapes.ServerEdit)
    def partial_update(self, request: Request, name: str) -> Response:
        """Change the policy or the notes, or convert a stopped spot server to standard."""
        server, body, actor = lookup.find(self.access, name), self.body(shapes.ServerEdit), self.access.actor()
        wanted_class = body.pop("availability", {}).get("class")
        wanted = body.pop("availability_policy", {}) | body
        if wanted.get("preemption", "") is None:
            del wanted["preemption"]
        edits.edit(server.id, actor, wanted_class, **wanted)
        return self._server(server.id, 200)

    @on_server(202, ServerReply)
    def destroy(self, request: Request, name: str) -> Response:
        """Shut the server down and remove its disk. Its record stays."""
        return self._server(self._do(lifecycle.delete), 202)

    @on_server(200, SpotStatus, parameters=[WAIT, WHILE])
    @action(detail=True, url_path="spot-status")
    def spot_status(self, request: Request, name: str) -> Response:
        """Never stale, and readable after the server is deleted."""
        wait, reading = polls.Wait.parse(request.query_params), polls.answer_one(self.access, name)
        response = Response(reading.shown)
        if wait.holds(reading):
            sequels.attach(response, sequels.Pause(Grant.of(request), reading.server_id, wait.seconds))
        return response

    @on_server(200, SpotStatus, shapes.Promotion)
    @action(detail=True, methods=["post"])
    def promote(self, request: Request, name: str) -> Response:
        """Make a running spot server standard, for good. Too late once it is under notice."""
        server = lookup.find(self.access, name)
        lifecycle.promote([server.id], self.access.actor(**self.body(shapes.Promotion))).check()
        return self._status(server.id, 200)

    @on_server(202, SpotStatus, shapes.Drill)
    @action(detail=True, methods=["post"])
    def drill(self, request: Request, name: str) -> Response:
        """Preempt your own server for real, to rehearse."""
        return self._status(self._do(lifecycle.drill, shapes.Drill), 202)

    @on_server(202, SpotStatus)
    @action(detail=True, methods=["post"])
    def release(self, request: Request, name: str) -> Response:
        """Under notice: send the shutdown now. The whole grace still follows."""
        return self._status(self._do(lifecycle.release), 202)

    @on_server(202, ServerReply)
    @action(detail=True, methods=["post"])
    def start(self, request: Request, name: str) -> Response:
        """Open the next run of a stopped or failed server, on the host that holds its disk."""
        return self._server(self._do(admission.start), 202)

    @on_server(202, ServerReply)
    @action(detail=True, methods=["post"])
    def stop(self, request: Request, name: str) -> Response:
        """Send the OS shutdown, and force the server off after its pool's stop time. Under notice, release it."""
        return self._server(self._do(lifecycle.stop), 202)

    @on_server(200, shapes.Checkpoint)
    @action(detail=True, methods=["post"])
    def checkpoint(self, request: Request, name: str) -> Response:
        """Report that the server's work is saved as of now."""
        run = lookup.find(self.access, self._do(lambda ids, actor: edits.checkpoint(ids))).run
        return Response({"checkpoint_at": run and timebase.rfc3339(run.checkpoint_at)})

    @on_server(200, run_shapes.RunReply(many=True), filters=False)
    @action(detail=True)
    def runs(self, request: Request, name: str) -> Response:
        """Each boot of the server: how it ended, and the proof of its notice."""
        runs, for_staff = lookup.find(self.access, name).runs.all(), self.access.can(Right.AUDIT)
        return self.page(proof.prefetched(runs), lambda run: run_shapes.show(run, for_staff=for_staff))

    @on_server(202, ServerReply, run_shapes.Resend)
    @action(detail=True, methods=["post"], url_path="resend-notice")
    def resend_notice(self, request: Request, name: str) -> Response:
        """For staff: mail the current run's notice again."""
        server = lookup.find(self.access, name)
        waves.resend(server.id, self.access.actor(**self.body(run_shapes.Resend)))
        return self._server(server.id, 202)

    def _do(self, verb: Any, shape: type[Body] = Body) -> str:
        server = lookup.find(self.access, self.kwargs["name"])
        verb([server.id], self.access.actor(), **self.body(shape)).check()
        return server.id

    def _server(self, reference: str, status_code: int) -> Response:
        return Response(shapes.show(lookup.find(self.access, reference), self.access, timebase.now()), status_code)

    def _status(self, reference: str, status_code: int) -> Response:
        shown = status.of(lookup.find(self.access, reference), timebase.now())
        if shown is None:
            raise status.not_spot()
        return Response(shown, status_code)
