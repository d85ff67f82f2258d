from spotweb.drivers.base import Power


def test_one_search_tells_four_causes_apart_with_actor_and_time(world, support):
    reclaimed, drilled, deleted, crashed = (
        world.create(name, pool="strict", settle=False) for name in ("trainer", "drilled", "deleted", "crashed")
    )
    world.settle()
    world.owner.post("servers/drilled/drill")
    world.owner.delete("servers/deleted")
    world.guest(crashed).power = Power.CRASHED
    world.reclaim(reclaimed, reason="replacing a power supply")
    world.wait(120)

    for name, server, cause, who, event in [
        ("trainer", reclaimed, "Reclaimed", "operator@example.com", "spot.notice"),
        ("drilled", drilled, "Drilled", "owner@acme.example.com", "spot.notice"),
        ("deleted", deleted, "Deleted", "owner@acme.example.com", "server.delete_requested"),
        ("crashed", crashed, "Crashed", "guest", "server.failed"),
    ]:
        at = world.events(server, event)[0]["at"][:19].replace("T", " ")
        answer = support.read("servers/", "answer", q=name)
        assert answer.startswith(f"{cause} {at} UTC") and answer.count(f"By {who}") == 1, answer
        assert answer in support.read("servers/", q="owner@acme.example.com")
    assert "replacing a power supply" in support.read("servers/", "answer", q="trainer")


def test_support_learns_who_took_the_room_and_the_owner_does_not(world, support):
    servers = [world.create(plan="large", settle=False) for _ in range(2)]
    standard = world.create("database", spot=False, api=world.api("owner", "other"))
    victim = next(server for server in servers if world.status(server)["status"] == "terminating")
    answer = support.read("servers/", "answer", q=victim)
    assert "By owner@other.example.com" in answer and f"room for database ({standard})" in answer
    seen_by_owner = world.owner.get("events?limit=1000").text
    assert "other.example.com" not in seen_by_owner and "database" not in seen_by_owner


def test_the_page_holds_the_countdown_the_timeline_the_deliveries_and_the_log(world, support):
    server = world.create("web")
    world.reclaim(server, reason="a new rack")
    world.wait(20)
    page = f"servers/{server}/"
    assert "Shutdown in 1:40" in support.read(page, "answer")
    run = support.read(page, "run-1")
    assert "Notice 120 s" in run and "Grace 30 s" in run
    assert "Email owner@acme.example.com Accepted by the mail server" in run
    assert "instance.00002 operator@example.com a new rack" in support.read(page, "log")

    world.wait(100)
    world.wait(30)
    assert "Forced, 30 s after the shutdown signal" in support.read(page, "run-1")


def test_a_server_that_came_back_still_says_why_it_died(world, support):
    world.reclaim(world.create("web", pool="sim", settle=False))
    world.wait(120)
    world.owner.post("servers/web/start")
    world.settle()
    answer = support.read("servers/", "answer", q="web")
    assert answer.startswith("Reclaimed") and "That was run 1. It is now on run 2." in answer


def test_a_deletion_after_a_reclaim_does_not_hide_the_reclaim(world, support):
    world.reclaim(world.create("web", pool="sim", settle=False))
    world.wait(120)
    world.owner.delete("servers/web")
    world.settle()
    answer = support.read("servers/", "answer", q="web")
    assert answer.index("Reclaimed") < answer.index("Deleted") < answer.index("By owner@acme.example.com")


def test_stops_and_failures_are_told_apart(world, support):
    stopped, halted = world.create("stopped", settle=False), world.create("halted", settle=False)
    world.create("dud", image="broken")
    world.owner.post("servers/stopped/stop")
    world.settle()
    world.power_off(stopped)
    world.power_off(halted, Power.OFF)
    assert "By owner@acme.example.com" in support.read("servers/", "answer", q="stopped")
    assert "By guest" in support.read("servers/", "answer", q="halted")
    dud = support.read("servers/", "answer", q="dud")
    assert dud.startswith("Did not boot") and "/srv/images/broken is unreadable" in dud


def test_calling_off_a_restart_does_not_change_who_ended_the_last_run(world, support):
    server = world.create("db", spot=False, plan="large")
    world.power_off(server)
    for _ in range(2):
        world.create(plan="large", settle=False)
    assert world.owner.post("servers/db/start").json()["state"] == "pending"
    world.owner.post("servers/db/stop")
    assert "By guest" in support.read("servers/", "answer", q="db")


def test_a_server_that_never_got_room_says_so(world, support):
    for _ in range(2):
        world.guest(world.create(plan="large")).immortal = True
    world.create("patient", spot=False, plan="large")
    assert "Expected to start in 2:30" in support.read("servers/", "answer", q="patient")
    for seconds in (120, 30, 700):
        world.wait(seconds)
    assert support.read("servers/", "answer", q="patient").startswith("Found no room in time")


def test_search_takes_a_name_an_id_an_email_or_a_project(world, support):
    other = world.api("owner", "other")
    first = world.create("web", pool="sim", settle=False)
    world.owner.delete("servers/web")
    world.settle()
    longer, second = world.create("web-2", settle=False), world.create("web", settle=False)
    theirs = world.create("my-web-cache", api=other, settle=False)

    assert support.found(" WEB ") == [second, first, longer]
    assert support.found("cache") == [theirs]
    assert support.found(first.upper()) == [first]
    assert support.found("Owner@Acme.example.com") == [second, longer, first]
    assert support.found("other") == [theirs]
    assert support.found("nobody@example.com") == support.found("%") == support.found("w_b") == []
    assert support.get("servers/", q=first).url == f"/admin/servers/{first}/"
    assert support.get("servers/", q="node-1").url.startswith("/admin/hosts/")
