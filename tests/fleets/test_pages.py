"""The dashboard's and the support console's pages for groups and usage."""

import pytest
from django.db import connection
from django.test import Client
from django.test.utils import CaptureQueriesContext

from spotweb.fleet.models import Plan
from spotweb.groups.models import Group

pytestmark = pytest.mark.sweep

FORM = {"plan": "small", "image": "debian", "pool": "sim", "availability": "spot", "preemption": "delete"}
READS = ["groups", "groups/web", "usage", "usage.csv"]
FORMS = ["groups/_new", *(f"groups/web/{action}" for action in ("template", "resize", "drill", "delete"))]
CONSOLE = ["/admin/groups/", "/admin/coming-back/", "/admin/usage/", "/admin/usage/export/"]


def text(reply):
    assert reply.status_code == 200
    return reply.getvalue().decode()


def test_a_group_is_created_resized_drilled_and_deleted_by_its_pages(world, fleet):
    browser = world.browser("member")
    assert "No groups yet" in text(browser.get("/p/acme/groups"))
    fields = {"name": "Web", "size": 4, "pools": ["main"], "notes": "<b>mine</b>", "user_data": "a\r\nb"}
    assert browser.post("/p/acme/groups/_new", FORM | fields).url == "/p/acme/groups/web"
    world.settle()
    page = text(browser.get("/p/acme/groups/web"))
    assert "4 of 4 running" in page and "&lt;b&gt;mine" in page and "<b>mine" not in page
    assert (Group.objects.get().pools, Group.objects.get().user_data) == (["sim", "main"], "a\nb")

    browser.post("/p/acme/groups/web/resize", {"size": 2})
    world.settle()
    assert browser.post("/p/acme/groups/web/drill", {"percent": 50}).context["form"].errors.keys() == {"confirm"}
    browser.post("/p/acme/groups/web/drill", {"percent": 50, "confirm": "web"})
    world.settle()
    assert "1 is under notice" in text(browser.get("/p/acme/groups"))
    assert "2 members will be shut down" in text(browser.get("/p/acme/groups/web/delete"))
    assert browser.post("/p/acme/groups/web/delete", {"confirm": "w"}).context["form"].errors
    assert browser.post("/p/acme/groups/web/delete", {"confirm": "web"}).url == "/p/acme/groups"
    assert fleet.members() == []


def test_saving_a_template_as_it_was_shown_changes_nothing(world, fleet):
    fleet.create(0, pools=["sim", "rapid", "main"], user_data="\n#x\n", policy={"fallback_seconds": 90})
    browser, url = world.browser(), "/p/acme/groups/web/template"
    shown = {field.name: field.value() for field in browser.get(url).context["form"]}
    assert browser.post(url, shown).status_code == 302
    assert fleet.events("group.updated") == []
    Plan.objects.filter(name="small").update(retired=True)
    assert browser.post(url, shown).context["form"].errors == {"plan": ["small is retired."]}


def test_bad_input_comes_back_on_its_field(world, fleet):
    fleet.create(0)
    browser = world.browser()
    for change, field in [
        ({"name": "web"}, "__all__"),
        ({"name": "a\0"}, "name"),
        ({"size": "9" * 5000}, "size"),
        ({"plan": "a\0"}, "plan"),
        ({"pools": ["a\0"]}, "pools"),
        ({"ssh_keys": "not a key"}, "ssh_keys"),
        ({"availability": "standard", "fallback_seconds": 5}, "fallback_seconds"),
    ]:
        reply = browser.post("/p/acme/groups/_new", FORM | {"name": "new", "size": 1} | change)
        assert (reply.status_code, list(reply.context["form"].errors)) == (400, [field])
    for path in ("usage?month=%00", "usage?page=0", "usage.csv?month=2031-13", "groups/web?page=x"):
        assert browser.get(f"/p/acme/{path}").status_code == 400
    assert browser.get("/p/acme/usage?server=%00").status_code == 404
    assert world.browser("support").get("/admin/usage/export/?month=soon").status_code == 400


def test_only_members_change_groups_and_only_they_see_user_data(world, fleet):
    [member] = fleet.create(1, user_data="hunter2")

    def statuses(browser):
        urls = [f"/p/acme/{path}" for path in FORMS]
        reads = [browser.get(f"/p/acme/{path}") for path in READS]
        assert not any(b"hunter2" in reply.getvalue() for reply in reads)
        forms = [*map(browser.get, urls), *(browser.post(url, {"size": 0}) for url in urls)]
        return {reply.status_code for reply in reads}, {reply.status_code for reply in forms}

    for role in ("viewer", "support", "operator"):
        assert statuses(world.browser(role)) == ({200}, {403})
    stranger = world.browser(project="other")
    assert (statuses(stranger), statuses(Client())) == (({404}, {404}), ({302}, {302}))
    assert {stranger.get(f"/p/other/{path}").status_code for path in ("groups/web", f"usage?server={member}")} == {404}
    assert {stranger.get(url).status_code for url in CONSOLE} == {403}
    assert fleet.members() == [member]
    assert "hunter2" in text(world.browser("member").get("/p/acme/groups/web/template"))


def test_owners_and_staff_see_why_a_group_is_short_and_who_waits_to_come_back(world, fleet):
    world.create("loner", availability_policy={"auto_restart": True})
    fleet.room(False)
    world.preempt(world.owner.get("servers/loner").json()["id"])
    fleet.create(2, user_data="hunter2")
    staff = world.browser("support")
    pages = world.browser().get("/p/acme/groups/web"), staff.get(f"/admin/groups/{Group.objects.get().pk}/")
    for page in map(text, pages):
        assert "2 servers are missing: No room" in page and fleet.get()["shortage"]["next_try_at"] in page
        assert "hunter2" not in page and Group.objects.get().sealed_user_data not in page
    assert "/admin/groups/" in text(staff.get("/admin/groups/?shortage__exact=no_capacity"))
    assert world.owner.get("servers/loner").json()["restart_at"] in text(staff.get("/admin/coming-back/"))


def test_page_api_console_and_csv_agree(march):
    promoted, _ = march.create(), march.create(plan="large")
    march.wait(1001)
    march.owner.post(f"servers/{promoted}/promote")
    march.wait(777)
    statement, browser, staff = march.owner.get("usage").json(), march.browser(), march.browser("support")
    page, console = text(browser.get("/p/acme/usage")), text(staff.get("/admin/usage/"))
    lines = [line for server in statement["results"] for line in server["lines"]]
    for sums in (statement, *statement["by_class"].values(), *lines):
        assert f'>{sums["amount"]}</td><td class="text-end">{sums["saving"]}<' in page
    assert f">{statement['amount']}<" in console
    exports = march.owner.get("usage/csv"), browser.get("/p/acme/usage.csv"), staff.get("/admin/usage/export/")
    assert len(set(map(text, exports))) == 1
    assert "No usage in this month" in text(browser.get("/p/acme/usage?month=2031-02"))
    assert len(browser.get(f"/p/acme/usage?server={promoted}").context["lines"]) == 2
    assert promoted not in text(staff.get("/admin/usage/export/?q=other"))


def test_queries_of_pages_do_not_grow_with_rows(world, fleet):
    staff = world.browser("support")

    def cost():
        waiting = world.create(availability_policy={"auto_restart": True})
        fleet.room(False)
        world.preempt(waiting)
        fleet.room(True)
        with CaptureQueriesContext(connection) as queries:
            for url in [*(f"/p/acme/{path}" for path in READS), *CONSOLE]:
                text(staff.get(url))
        return len(queries)

    fleet.create(1, pool="sim")
    few = cost()
    fleet.edit(size=8)
    fleet.create(2, "more", pool="sim")
    assert cost() == few
