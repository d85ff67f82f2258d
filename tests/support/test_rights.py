from spotweb.accounts.models import User
from spotweb.servers.models import Server
from tests.support.console import words


def test_a_verb_needs_the_csrf_token(world):
    server = world.create(settle=False)
    reply = world.browser("support", enforce_csrf_checks=True).post(
        f"/admin/servers/{server}/promote/", {"reason": "x"}
    )
    assert reply.status_code == 403 and world.status(server)["status"] == "ok"


def test_the_stock_pages_that_would_bypass_the_rules_do_not_exist(world, operator):
    server = world.create(settle=False)
    for path in [
        "login/",
        "password_change/",
        "autocomplete/",
        *(f"servers/{server}/{x}/" for x in ("change", "delete")),
    ]:
        assert operator.post(path, post="yes", state="deleted").status_code == 404, path
    assert operator.post("servers/", action="delete_selected", _selected_action=server, post="yes").status_code == 405
    assert world.server(server)["state"] == "starting"


def test_losing_the_staff_role_takes_effect_on_the_next_request(support):
    User.objects.filter(email="support@example.com").update(staff_role="")
    assert support.get("").status_code == 403


def test_a_list_cannot_be_filtered_by_a_hidden_column(support):
    for path in ("users/?password__startswith=md5", "servers/?sealed_user_data__gt=", "hosts/?options__uri=x"):
        reply = support.get(path)
        assert reply.status_code == 400 and "This list has no such filter." in words(reply)


def test_what_people_typed_stays_text(world, operator):
    markup = "<img src=x onerror=alert(1)>"
    server = world.create(notes=markup, settle=False)
    reclaim = world.reclaim(server, reason=markup)["id"]
    Server.objects.update(group=markup)
    for path in (
        "servers/",
        f"servers/{server}/",
        "reclaims/",
        f"reclaims/{reclaim}/",
        "events/",
        f"users/?q={markup}",
    ):
        page = operator.get(path).text
        assert markup not in page and "&lt;img src=x" in page, path
