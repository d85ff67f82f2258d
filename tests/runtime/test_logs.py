import json
import logging

import pytest
from hypothesis import given
from hypothesis import strategies as st

from spotweb.core.logs import Formatter, Outage
from spotweb.runtime import trail

SECRET = "0123456789abcdef0123456789abcdef"


def line(message, as_json=True, **extra):
    return Formatter(as_json).format(logging.makeLogRecord({"msg": message, "levelname": "INFO", "name": "x", **extra}))


@pytest.mark.parametrize(
    "template",
    [
        "Authorization: Bearer spw_{}",
        "Internal Server Error: /meta/spm_{}/latest",
        "/invitations/spi_{}",
        "secret whsec_{}",
        "/accounts/password/reset/key/1-{}/",
        "cannot reach redis://:{}@127.0.0.1/0",
        "postgres://me:p@ss{}@127.0.0.1/db",
        "host=127.0.0.1 password={} dbname=db",
    ],
)
def test_secrets_are_blanked_in_messages_and_tracebacks(template):
    error = ValueError(template.format(SECRET))
    assert SECRET not in line(str(error)) + line("failed", as_json=False, exc_info=(ValueError, error, None))


@given(st.text(st.characters(codec=None)))
def test_no_text_can_break_a_line_or_forge_one(message):
    assert "\n" not in line(message)
    assert json.loads(line(message))["level"] == "info"
    assert all(rest.startswith("  ") for rest in line(message, as_json=False).splitlines()[1:])


def test_an_outage_is_logged_when_it_begins_and_ends(caplog):
    outage = Outage(logging.getLogger("spotweb.test"), "the thing")
    for _ in range(3):
        outage.failed(OSError("down"))
    for _ in range(3):
        outage.worked()
    assert caplog.messages == ["the thing failed, and will be tried again: down", "the thing works again"]


def test_each_notice_and_termination_gets_one_line(world, caplog, monkeypatch):
    monkeypatch.setattr(trail, "BATCH", 2)
    ids = [world.create(f"web-{number}") for number in range(3)]
    world.preempt(*ids)
    while trail.write():
        pass
    records = [record for record in caplog.records if record.name == trail.__name__]
    lines = [json.loads(text) for record in records for text in Formatter(True).format(record).splitlines()]
    assert [(each["message"], each["server"]) for each in lines] == [
        (type, server) for type in ("spot.notice", "spot.terminated") for server in ids
    ]
    assert lines[0]["terminate_at"] == world.status(ids[0])["terminate_at"]
    assert {"project": "acme", "name": "web-2", "cause": "reclaim", "ending": "forced"}.items() <= lines[-1].items()
    assert f"spot.notice event={lines[0]['event']} " in Formatter(False).format(records[0])
