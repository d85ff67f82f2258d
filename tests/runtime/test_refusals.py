"""Set-ups that cannot work are refused at start, with the reason."""

import pytest
from django.core.management import CommandError, call_command
from django.db.migrations.recorder import MigrationRecorder

from spotweb.fleet.models import Host
from spotweb.runtime import preflight, processes
from spotweb.webhooks.models import Webhook

Applied = MigrationRecorder.Migration


@pytest.fixture(autouse=True)
def nothing_starts(monkeypatch):
    monkeypatch.setattr(processes, "running", lambda *parts: pytest.fail("it was not refused"))


@pytest.mark.parametrize("command", ["clock", "worker"])
def test_separate_processes_need_a_shared_broker(command):
    with pytest.raises(CommandError, match="in-process broker"):
        call_command(command)


def test_a_database_that_is_behind(db):
    Applied.objects.filter(app="runtime").delete()
    with pytest.raises(CommandError, match="spotweb migrate"):
        preflight.require_database()


def test_a_database_that_is_ahead(db):
    Applied.objects.create(app="servers", name="9999_future")
    with pytest.raises(CommandError, match=r"ahead .* servers\.9999_future"):
        preflight.needs_migration()


def test_a_driver_that_is_not_installed(world):
    Host.objects.filter(name="node-1").update(driver="acme.drivers.Metal")
    with pytest.raises(CommandError, match=r"acme\.drivers\.Metal"):
        preflight.require_fitting_process()


def test_another_secret_key_until_it_is_adopted(world, settings):
    server = world.create(user_data="#cloud-config")
    world.owner.post("webhooks", {"url": "https://hooks.example.com/", "events": ["spot.promoted"]})
    assert Webhook.objects.get().enabled
    preflight.require_fitting_process()
    with pytest.raises(CommandError, match="already"):
        call_command("adoptkey", "--discard-secrets")

    settings.SECRET_KEY = "another"
    with pytest.raises(CommandError, match="another secret key"):
        preflight.require_fitting_process()
    with pytest.raises(CommandError, match="--discard-secrets"):
        call_command("adoptkey")
    call_command("adoptkey", "--discard-secrets")
    preflight.require_fitting_process()

    assert world.owner.get("webhooks").json()["results"] == []
    assert world.guest_api(server).get(f"servers/{server}/spot-status").status_code == 200
    world.preempt(server)
    world.owner.post(f"servers/{server}/start")
    world.settle()
    assert world.server(server)["state"] == "running"
