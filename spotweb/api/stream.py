from django.http import HttpResponse
from drf_spectacular.utils import OpenApiParameter, OpenApiResponse, extend_schema
from rest_framework.request import Request
from rest_framework.serializers import BooleanField, IntegerField, Serializer

from spotweb.accounts.access import Right
from spotweb.api.base import ViewSet
from spotweb.core.refusals import Invalid
from spotweb.events import log
from spotweb.events.models import Event
from spotweb.events.types import Type
from spotweb.servers.filters import EventFilter
from spotweb.wire import feeds, sequels
from spotweb.wire.feeds import Feed
from spotweb.wire.grants import Grant

RESUME = "Last-Event-ID"
FILTERS = ("server", "type")
EXAMPLE = 'id: 42\ndata: {"id": 42, "type": "spot.notice", "code": "instance.00002", …}\n\n'


class StreamQuery(Serializer):
    after = IntegerField(min_value=0, required=False, help_text="Start after this event, rather than from now.")
    digest = BooleanField(default=False, help_text="Only say that the log has moved on, at most four times a second.")


class EventStream(ViewSet):
    rights = {"stream": Right.READ}

    @extend_schema(
        operation_id="events_stream",
        parameters=[
            StreamQuery,
            OpenApiParameter("server", description="A server's id or name."),
            OpenApiParameter("type", enum=Type.values),
            OpenApiParameter(RESUME, int, "header", description="Resume after this event. It overrides `after`."),
        ],
        responses={
            (200, "text/event-stream"): OpenApiResponse(
                {"type": "string", "example": EXAMPLE}, "One message for each event, as `GET /events` shows it."
            )
        },
    )
    def stream(self, request: Request) -> HttpResponse:
        """The project's events as they happen, as server-sent events. Resuming loses and repeats none."""
        query = StreamQuery(data=request.query_params)
        query.is_valid(raise_exception=True)
        visible = self.access.scope(Event.objects.all())
        wanted = EventFilter({name: request.query_params.get(name) for name in FILTERS}, visible, request=request)
        if not wanted.is_valid():
            raise Invalid({name: " ".join(problems) for name, problems in wanted.errors.items()})
        feed = Feed(wanted.qs, for_staff=self.access.can(Right.AUDIT), digest=query.validated_data["digest"])

        after, newest = _resume_after(request, query.validated_data.get("after")), log.newest(visible)
        # An id beyond the log, as after a restore from a backup, would hide events until the log got there.
        start = newest if after is None else min(after, newest)
        page = feed.page(start)
        opening = feeds.RECONNECT + (b"" if start == after else feeds.position(start))
        headers = {"Content-Type": "text/event-stream", "X-Accel-Buffering": "no"}
        response = HttpResponse(opening + feed.keep_alive(page.at) + page.text, headers=headers)
        sequels.attach(response, sequels.Stream(Grant.of(request), feed, page.cursor))
        return response


def _resume_after(request: Request, default: int | None) -> int | None:
    text = request.headers.get(RESUME, "")
    if text and not (text.isascii() and text.isdigit() and len(text) < 20):
        raise Invalid({RESUME: "Give the id of an event."})
    return int(text) if text else default
