"""The support console, as support and as an operator use it."""

import re

import pytest
from playwright.sync_api import expect

from tests.harness.services import until
from tests.harness.site import PASSWORD, Site

INVENTORY = """
pools = [{ name = "main", notice_seconds = 600 }, { name = "rapid", notice_seconds = 0 }]
hosts = [
  { name = "sim-1", pool = "main", driver = "simulated", vcpus = 8, memory_mib = 8192 },
  { name = "sim-2", pool = "rapid", driver = "simulated", vcpus = 2, memory_mib = 2048 },
]
plans = [{ name = "small", vcpus = 1, memory_mib = 1024, hourly_price = "0.04", spot_hourly_price = "0.012" }]
images = [{ name = "debian" }]
"""


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    with Site(tmp_path_factory.mktemp("console")) as site:
        site.run("migrate")
        site.apply(INVENTORY)
        site.owner = site.api(site.token())
        for role in ("support", "operator"):
            site.run("adduser", f"{role}@example.com", f"--staff={role}", "--password-stdin", stdin=PASSWORD)
        site.serve()
        yield site


def create(site, name, pool):
    body = {"name": name, "pool": pool, "plan": "small", "image": "debian", "availability": {"class": "spot"}}
    server = site.owner.post("servers", json=body).json()["id"]
    until(lambda: site.owner.get(f"servers/{server}").json()["state"] == "running", 30, "the boot")
    return server


def search(page, text):
    page.get_by_role("searchbox", name="Find a server").fill(text)
    with page.expect_navigation():
        page.keyboard.press("Enter")


def confirm(page, button, reason):
    page.get_by_label("Reason").fill(reason)
    with page.expect_navigation():
        page.get_by_role("button", name=button).click()


def test_support_finds_a_server_watches_its_notice_and_helps(site, visit, axe):
    create(site, "trainer", "main")
    create(site, "keeper", "main")
    page = visit(site, "support@example.com", "/admin/")
    expect(page.locator("#health")).not_to_contain_text("Not running")
    axe(page)

    search(page, "trainer")
    expect(page.get_by_role("heading", level=1)).to_have_text("trainer")
    site.owner.post("servers/trainer/drill")
    expect(page.locator("#answer")).to_contain_text("By owner@example.com")
    timer = page.locator("#answer").get_by_role("timer")
    expect(timer).not_to_have_text(timer.inner_text())
    expect(page).to_have_title(re.compile(r"^\d+:\d\d · trainer"))
    expect(page.locator("#run-1")).to_contain_text("Kept, not sent")
    axe(page)
    for button, why in (("Promote", "a notice cannot be undone"), ("Reclaim", "The role support may not do this.")):
        page.get_by_role("button", name=button).click(force=True)
        expect(page.get_by_role("dialog")).to_contain_text(why)
        page.keyboard.press("Escape")

    page.get_by_role("link", name="Resend the notice").click()
    axe(page)
    confirm(page, "Resend the notice", "it went to spam")
    expect(page.locator("#log")).to_contain_text("it went to spam")
    site.owner.delete("servers/trainer")
    expect(page.locator("#top")).to_contain_text("Deleted")

    page.emulate_media(color_scheme="dark")
    page.set_viewport_size({"width": 360, "height": 700})
    axe(page)
    assert page.locator("#log .table-responsive").evaluate("log => log.scrollWidth <= log.clientWidth")
    search(page, "owner@example.com")
    expect(page.get_by_role("row").filter(has_text="trainer")).to_contain_text("Drilled")
    axe(page)
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
    page.get_by_role("link", name="keeper").click()
    page.get_by_role("link", name="Promote").click()
    confirm(page, "Promote", "asked by phone")
    assert site.owner.get("servers/keeper/spot-status").json()["status"] == "promoted"


def test_an_operator_reclaims_after_a_preview_that_went_stale(site, visit, axe):
    ids = {name: create(site, name, "rapid") for name in ("batch-1", "batch-2")}
    page = visit(site, "operator@example.com", "/admin/", color_scheme="dark")
    search(page, "batch")
    page.get_by_label("Tick all").check()
    page.get_by_role("button", name="Reclaim servers").click()
    expect(page.locator("#victims")).to_contain_text("2 victims")
    axe(page)

    site.owner.post("servers/batch-1/promote")
    confirm(page, "Give notice to 2 servers", "a new rack")
    expect(page.get_by_role("main").get_by_role("alert")).to_contain_text("Things have changed since the preview")
    expect(page.locator("#skipped")).to_contain_text("batch-1")
    assert site.owner.get(f"servers/{ids['batch-2']}/spot-status").json()["status"] == "ok"
    page.get_by_role("button", name="Give notice to 1 server").click()
    expect(page.get_by_role("main")).to_contain_text("1 server got its notice.")
    page.locator("#victims").get_by_role("link", name="batch-2").click()
    expect(page.locator("#top")).to_contain_text("Terminated")
    expect(page.locator("#answer")).to_contain_text("By operator@example.com: a new rack")


def test_an_operator_holds_room_changes_a_host_and_welcomes_a_project(site, visit, axe):
    page = visit(site, "operator@example.com", "/admin/projects/")
    page.get_by_role("link", name="Create a project").click()
    page.get_by_label("Name", exact=True).fill("lab")
    confirm(page, "Create a project", "signed today")
    page.get_by_role("link", name="Invite its first owner").click()
    page.get_by_label("Email").fill("head@lab.example.com")
    confirm(page, "Invite its first owner", "signed today")
    expect(page.locator("#members")).to_contain_text("head@lab.example.com")
    axe(page)

    page.goto("/admin/reclaims/")
    page.get_by_role("link", name="Make room").click()
    page.get_by_label("Servers").fill("2")
    page.get_by_label("For the project").fill("lab")
    page.get_by_role("button", name="Preview").click()
    expect(page.locator("#victims")).to_contain_text("No victims")
    confirm(page, "Confirm", "their first day")
    expect(page.get_by_role("main")).to_contain_text("Room for 2 servers of plan small is held")
    axe(page)

    search(page, "sim-1")
    axe(page)
    page.get_by_role("link", name="Edit").click()
    page.get_by_label("vCPUs").fill("1")
    confirm(page, "Save", "a dead socket")
    expect(page.get_by_role("main")).to_contain_text("cannot shrink to 1")
    axe(page)
    page.get_by_role("link", name="Cancel").click()
    page.get_by_role("link", name="Cordon").click()
    confirm(page, "Cordon", "a dead socket")

    page.get_by_role("link", name="Hosts").first.click()
    page.locator("summary", has_text="Condition").click()
    axe(page)
    page.get_by_role("link", name="Cordoned").click()
    expect(page.locator("tbody tr")).to_have_text([re.compile("sim-1")])
    page.get_by_role("link", name="sim-1").click()
    page.get_by_role("link", name="Uncordon").click()
    confirm(page, "Uncordon", "repaired")
    expect(page.get_by_role("main")).to_contain_text("In service")
