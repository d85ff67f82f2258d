import random
import time

import pytest

from spotweb.accounts import tokens
from spotweb.accounts.access import PLATFORM
from spotweb.accounts.models import Project, Token
from spotweb.core.database import exclusive
from spotweb.events import log
from spotweb.events.models import Event
from spotweb.events.types import Type
from spotweb.lane import holds, streams
from spotweb.wire import feeds


def happen(count=1, project="acme"):
    """Commit some events together, and return their ids."""
    project_id = Project.objects.get(name=project).pk
    with exclusive():
        for _ in range(count):
            log.record(Type.PROJECT_UPDATED, project_id, PLATFORM, changes={"notes": "two\n\nid: 1\rlines"})
    return sorted(Event.objects.order_by("-id").values_list("id", flat=True)[:count])


def test_a_stream_starts_now_and_carries_what_the_list_shows(world, lane):
    server = world.create("web")
    after = world.events(server)[-1]["id"]
    owner, viewer = lane.listen(world.owner), lane.listen(world.browser("viewer"), "project=acme")
    staff, narrow = lane.listen(world.operator), lane.listen(world.owner, "server=web&type=spot.notice")
    assert owner.reply.getheader("Content-Type") == "text/event-stream"
    happen(project="other")
    world.reclaim(server, reason="a bigger customer")
    happen()

    ours = world.owner.get(f"events?after={after}").json()["results"]
    assert [event["type"] for event in ours] == ["spot.notice", "project.updated"]
    assert owner.events(2) == viewer.events(2) == ours
    assert (narrow.event(), ours[0]["actor"]) == (ours[0], "platform")
    everything = staff.events(3)
    assert everything == world.operator.get(f"events?after={everything[0]['id'] - 1}").json()["results"]
    assert everything[1]["reason"] == "a bigger customer"


def test_reconnecting_at_any_point_loses_and_repeats_nothing(world, lane, monkeypatch):
    monkeypatch.setattr(feeds, "PAGE_EVENTS", 3)
    chance, written, read = random.Random(5), [], []
    stream = lane.listen(world.owner)
    while stream.last_id is None:  # even before its first event, a client knows where it stands
        stream.message()
    for _ in range(12):
        happen(project="other")
        written += happen(chance.randint(1, 8))
        last_id = stream.last_id
        stream.close(abruptly=chance.random() < 0.5)
        stream = lane.listen(world.owner, "after=0", **{"Last-Event-ID": last_id})
        written += happen(chance.randint(1, 8))
        read += stream.events(chance.randint(1, len(written) - len(read)))
    written += happen()
    read += stream.events(len(written) - len(read))
    assert [event["id"] for event in read] == written


def test_an_id_beyond_the_log_hides_nothing(world, lane):
    stream = lane.listen(world.owner, f"after={10**30}")
    assert happen() == [stream.event()["id"]]


def test_a_digest_says_once_that_a_wave_has_happened(world, lane, monkeypatch):
    monkeypatch.setattr(streams, "KEEP_ALIVE_SECONDS", 0.05)
    [rendered_at], [missed] = happen(), happen()
    tab = lane.listen(world.browser(), f"project=acme&digest=true&after={rendered_at}")
    assert tab.event("changed") == {"id": missed}
    began, wave = time.monotonic(), happen(50)
    assert tab.event("changed") == {"id": wave[-1]}
    assert happen() == [tab.event("changed")["id"]]
    assert time.monotonic() - began >= streams.DIGEST_SECONDS
    assert tab.message() == {"event": "ping", "data": f'{{"now":"{world.now:%Y-%m-%dT%H:%M:%S}.000Z"}}'}


def test_a_quiet_stream_is_kept_alive_by_comments(world, lane, monkeypatch):
    monkeypatch.setattr(streams, "KEEP_ALIVE_SECONDS", 0.02)
    stream = lane.listen(world.owner, f"after={happen()[0]}")
    assert [stream.message() for _ in range(4)] == [{"retry": "1000"}, *[{"": "keep-alive"}] * 3]


def test_nothing_that_follows_a_revocation_is_sent(world, serve, monkeypatch):
    monkeypatch.setattr(holds, "CHECK_SECONDS", 60)
    stream = serve().listen(world.owner)
    Token.objects.filter(digest=tokens.digest(world.owner.token)).delete()
    happen()
    assert stream.event() is None


@pytest.mark.parametrize(
    ("query", "headers", "field"),
    [
        ("after=-1", {}, "after"),
        ("digest=perhaps", {}, "digest"),
        ("type=nothing", {}, "type"),
        ("server=a%00b", {}, "server"),
        ("", {"Last-Event-ID": "9" * 5000}, "Last-Event-ID"),
        ("", {"Last-Event-ID": "²"}, "Last-Event-ID"),
    ],
)
def test_a_bad_request_is_named(world, query, headers, field):
    reply = world.owner.get(f"events/stream?{query}", **headers)
    assert (reply.status_code, list(reply.json()["fields"])) == (400, [field])


def test_only_those_who_may_read_the_log_may_stream_it(world, lane):
    guest = world.guest_api(world.create())
    refused = [(None, ""), (guest, ""), (world.owner, "project=other"), (world.browser(), "project=other")]
    assert [lane.listen(*request).status for request in refused] == [401, 403, 404, 404]
    assert lane.held() == 0


def test_the_schema_describes_the_stream(world):
    operation = world.owner.get("schema").json()["paths"]["/api/v2/events/stream"]["get"]
    assert "text/event-stream" in operation["responses"]["200"]["content"]
    assert {"after", "digest", "project", "Last-Event-ID"} <= {each["name"] for each in operation["parameters"]}
