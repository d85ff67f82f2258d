from datetime import timedelta

import pytest

from spotweb.fleet.models import Host
from spotweb.reclaim.models import Hold, Reclaim
from tests.support.console import pk, previewed, words

ROOM = "reclaims/make-room/?pool=main&plan=large&count=1&minutes=30&project=other"


@pytest.fixture
def host(world):
    return f"hosts/{pk(Host, 'node-1')}/"


def statuses(world, servers):
    return [world.status(server)["status"] for server in servers]


def test_named_servers_are_previewed_and_then_reclaimed_as_the_platform(world, operator):
    web, doomed = world.create("web", settle=False), world.create("doomed", preemption="delete", settle=False)
    standard, bystander = world.create("db", spot=False, settle=False), world.create(settle=False)
    path = f"servers/reclaim-named/?servers={web}&servers={doomed.upper()},{standard}"
    victims = operator.read(path, "victims")
    assert "2 victims" in victims and "ready 150 s" in victims and victims.count("Its disk will be deleted") == 1
    assert "db acme node-1 It is a standard server" in operator.read(path, "skipped")
    assert statuses(world, [web, doomed]) == ["ok", "ok"] and not Reclaim.objects.exists()

    page = operator.confirm(path)
    assert "2 servers got their notice." in page and "operator@example.com" in page and "ticket 4711" in page
    assert statuses(world, [web, doomed, bystander]) == ["terminating", "terminating", "ok"]
    [notice] = world.events(web, "spot.notice")
    assert notice["actor"] == "platform" and "4711" not in str(notice)


def test_a_confirmation_needs_a_reason_and_a_preview(world, operator):
    server = world.create(settle=False)
    assert operator.post(f"servers/{server}/reclaim/", victims=server).status_code == 400
    assert operator.post(f"servers/{server}/reclaim/", reason="no preview").status_code == 409
    assert statuses(world, [server]) == ["ok"]


def test_a_stale_preview_is_shown_anew_and_evicts_nobody(world, operator):
    servers = [world.create(plan="large", settle=False) for _ in range(2)]
    first_choice = previewed(operator.get(ROOM))
    world.owner.post(f"servers/{first_choice}/promote")

    reply = operator.post(ROOM, reason="a launch", victims=first_choice)
    assert reply.status_code == 409 and "Things have changed since the preview" in words(reply)
    assert 'value="a launch"' in reply.text and {first_choice, previewed(reply)} == set(servers)
    assert "terminating" not in statuses(world, servers) and not Hold.objects.exists()

    operator.do(ROOM, victims=previewed(reply))
    assert sorted(statuses(world, servers)) == ["promoted", "terminating"]


def test_room_is_held_for_a_project_until_it_is_released(world, operator):
    assert "Room for 1 server of plan large is held" in operator.confirm(ROOM)
    hold = Hold.objects.get()
    assert hold.project.name == "other" and (hold.expires_at - world.now).total_seconds() == 30 * 60
    assert "1 \N{MULTIPLICATION SIGN} large other" in operator.read("", "held")
    assert "The room is no longer held." in operator.do(f"reclaims/{hold.reclaim_id}/release/")
    assert not Hold.objects.exists()


def test_room_that_cannot_be_made_is_refused_with_the_reason(world, operator):
    server = world.create(settle=False)
    reply = operator.get(ROOM.replace("count=1", "count=3"))
    assert reply.status_code == 409 and "can make room for only 2 of plan large" in words(reply)
    assert 'name="victims"' not in reply.text and statuses(world, [server]) == ["ok"]


def test_a_decision_shows_its_trigger_alternatives_and_costs(world, support):
    world.apply('hosts = [{ name = "node-2", pool = "main", driver = "simulated", vcpus = 8, memory_mib = 8192 }]')
    for _ in range(4):
        world.create(plan="large", settle=False)
        world.now += timedelta(minutes=10)
    world.create("database", spot=False, plan="large", api=world.api("owner", "other"))
    decision = Reclaim.objects.get()
    page = f"reclaims/{decision.id}/"
    assert "A standard server needed room" in support.read(page) and "Server database" in support.read(page)
    assert len(decision.alternatives) == 2
    for option in decision.alternatives:
        assert f"{world.row(option['servers'][0]).name} {option['cost']}" in support.read(page, "alternatives")
    assert "A standard server needed room 1 " in support.read("reclaims/")


def test_a_drain_cordons_and_an_uncordon_undoes_only_that(world, operator, host):
    server = world.create(settle=False)
    operator.confirm(f"{host}drain/")
    assert Host.objects.get(name="node-1").cordoned and "Cordoned" in operator.read(host)
    assert "In service" in operator.do(f"{host}uncordon/")
    assert statuses(world, [server]) == ["terminating"]


def test_a_cordoned_host_keeps_its_servers_and_takes_no_more(world, operator, host):
    server = world.create(settle=False)
    operator.do(f"{host}cordon/")
    assert statuses(world, [server]) == ["ok"]
    assert world.owner.post("servers", {"plan": "small", "image": "debian"}).json()["code"] == "no_capacity"


def test_only_an_unreachable_host_can_be_declared_lost(world, operator, host):
    server = world.create("web")
    reply = operator.post(f"{host}declare-lost/", reason="fire")
    assert reply.status_code == 409 and "This host still answers" in words(reply)

    world.stage.unreachable.add("node-1")
    world.wait(5)
    assert "1 running server ends as a failure." in operator.read(f"{host}declare-lost/")
    operator.do(f"{host}declare-lost/", reason="fire")
    answer = operator.read("servers/", "answer", q="web")
    assert answer.startswith("Lost with its host") and "By operator@example.com: fire" in answer
    assert world.events(server, "server.failed")[0]["actor"] == "platform"
