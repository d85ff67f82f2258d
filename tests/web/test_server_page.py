from spotweb.events.models import Event
from spotweb.servers.models import Console, Run

DIALOG = {"HX_Request": "true"}


def test_the_page_follows_a_preemption_to_its_end_and_outlives_the_server(world, owner):
    server = world.create("web", preemption="delete")
    path = f"servers/{server}"
    assert "Not under notice" in owner.text(path)
    world.reclaim(server)
    world.wait(37)
    page = owner.text(path)
    assert "Shutdown in 1:23" in page and "Why my server? The platform needed" in page and "Proof of notice" in page
    world.wait(83)
    world.wait(7)
    assert "Shutting down, forced off in 0:23" in owner.text(path)
    world.wait(23)
    page = owner.text(path)
    assert "still on 30 s after the shutdown signal, and was forced off" in page
    assert "This server is deleted" in page


def test_a_passed_deadline_is_not_called_terminated(world, owner):
    server = world.create("web")
    world.reclaim(server)
    world.now = world.row(server).run.force_at
    assert "Shutdown in 0:00" in owner.text(f"servers/{server}")
    world.now += world.now - world.row(server).run.terminate_at
    page = owner.text(f"servers/{server}")
    assert "Overdue" in page and "Terminated" not in page


def test_an_earlier_run_keeps_its_ending_and_the_time_it_used(world, owner):
    server = world.create("web")
    assert owner.post(f"servers/{server}/drill").status_code == 302
    world.wait(120)
    world.power_off(server)
    owner.post(f"servers/{server}/start")
    world.settle()
    assert "Run 1" in owner.text(f"servers/{server}")
    assert "Drill Clean The guest was off 3 s after the shutdown signal" in owner.text(f"servers/{server}/runs/1")
    assert owner.get(f"servers/{server}/runs/3").status_code == 404
    assert owner.get(f"servers/{server}/runs/{10**30}").status_code == 404


def test_promote_shows_the_price_change_first(world, owner):
    server = world.create("web")
    question = owner.text(f"servers/{server}/promote", **DIALOG)
    assert "Spot, per hour 0.012 EUR Standard, per hour 0.040 EUR" in question
    reply = owner.post(f"servers/{server}/promote", **DIALOG)
    assert reply.status_code == 204 and "web is now a standard server" in reply.headers["HX-Trigger"]
    assert world.status(server)["status"] == "promoted"


def test_a_promotion_that_loses_the_race_says_when_the_notice_began(world, owner):
    server = world.create("web")
    world.reclaim(server)
    reply = owner.post(f"servers/{server}/promote", **DIALOG)
    assert reply.status_code == 409
    assert f'under notice since <time datetime="{world.status(server)["notified_at"]}"' in reply.content.decode()


def test_the_buttons_are_the_apis_allowed_actions_and_the_others_say_why_not(world, owner):
    ids = [world.create(spot=spot, settle=False) for spot in (True, True, True, False)]
    world.preempt(ids[0])
    world.reclaim(ids[1])
    for server in ids:
        allowed = set(world.owner.get(f"servers/{server}").json()["allowed_actions"]) - {"checkpoint", "edit"}
        buttons = owner.get(f"servers/{server}").context["buttons"]
        assert {button.action for button in buttons if not button.why_not} == allowed
        assert {"promote", "drill", "start", "stop", "delete"} <= {button.action for button in buttons}


def test_whatever_would_delete_asks_for_the_name(world, owner):
    for action, noticed in [("delete", False), ("drill", False), ("stop", True), ("release", True)]:
        server = world.create(action, preemption="delete", settle=False)
        if noticed:
            world.reclaim(server)
        before = Event.objects.count()
        assert f"Type {action} to confirm" in owner.text(f"servers/{server}/{action}")
        for data in ({}, {"confirm": "another"}, {"confirm": "\0"}):
            assert owner.post(f"servers/{server}/{action}", data).status_code == 400
        assert Event.objects.count() == before
        assert owner.post(f"servers/{server}/{action}", {"confirm": action}).status_code == 302
        assert Event.objects.count() > before


def test_a_policy_changed_under_notice_applies_next_time(world, owner):
    server = world.create("web")
    world.reclaim(server)
    owner.post(f"servers/{server}/policy", {"preemption": "delete", "auto_restart": "on"})
    assert "This preemption Stop After a preemption Delete applies next time" in owner.text(f"servers/{server}")


def test_a_server_that_waits_to_come_back_says_so(world, owner):
    server = world.create("web")
    owner.post(f"servers/{server}/policy", {"preemption": "stop", "auto_restart": "on", "fallback_seconds": 3600})
    world.operator.post("reclaims", {"host": "node-1", "reason": "maintenance"})
    world.wait(120)
    world.wait(30)
    page = owner.text(f"servers/{server}")
    assert "Waiting for room to start again" in page and "as a standard server in" in page and "Stop waiting" in page


def test_a_stopped_server_converts_to_standard(world, owner):
    server = world.create("web")
    world.preempt(server)
    assert "0.040 EUR" in owner.text(f"servers/{server}/convert")
    owner.post(f"servers/{server}/convert")
    assert "Standard server It is never reclaimed" in owner.text(f"servers/{server}")
    assert "Only a spot server" in owner.words(owner.post(f"servers/{server}/policy", {"preemption": "stop"}))


def test_a_pending_server_counts_down_to_its_room(world, owner):
    for _ in range(2):
        world.create(plan="large")
    server = world.create("wanted", spot=False)
    assert "Room expected in 2:30" in owner.text(f"servers/{server}")
    assert "Room expected in 2:30" in owner.text("servers")


def test_what_guests_and_owners_wrote_stays_text(world, owner):
    server = world.create("web")
    Console.objects.create(server_id=server, text="\x1b[1;32m<b>ready</b>\x1b[0m\r\n")
    Run.objects.update(address="192.0.2.7")
    owner.post(f"servers/{server}/notes", {"notes": "<script>alert(1)</script>"})
    page = owner.get(f"servers/{server}").content.decode()
    assert "<pre>&lt;b&gt;ready&lt;/b&gt;\n</pre>" in page and "192.0.2.7" in page
    assert "&lt;script&gt;alert(1)" in page and "<script>alert" not in page


def test_a_name_leads_to_the_page_of_its_id(world, owner):
    server = world.create("web", pool="sim")
    assert owner.get("servers/WEB").url == f"/p/acme/servers/{server}"
    assert "simulated" in owner.text(f"servers/{server}")


def test_a_live_refresh_leaves_messages_for_their_page(world, owner):
    server = world.create("web")
    owner.post(f"servers/{server}/stop")
    assert not owner.words(owner.get("members", X_Live="next-deadline members")).count("was asked to stop")
    assert "was asked to stop" in owner.text("members")
