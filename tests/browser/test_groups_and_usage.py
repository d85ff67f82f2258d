"""A group from its form to its statement, as its owner and as support."""

from playwright.sync_api import expect

from tests.harness.site import PASSWORD

INVENTORY = """
pools = [{ name = "main", notice_seconds = 600 }]
hosts = [{ name = "sim-1", pool = "main", driver = "simulated", vcpus = 4, memory_mib = 4096 }]
plans = [{ name = "small", vcpus = 1, memory_mib = 1024, hourly_price = "4", spot_hourly_price = "1.2" }]
images = [{ name = "debian" }]
"""


def test_a_group_heals_on_its_page_and_shows_up_in_the_statement(site, visit, axe):
    site.run("migrate")
    site.apply(INVENTORY)
    site.run("adduser", "owner@example.com", "--project=acme", "--staff=support", "--password-stdin", stdin=PASSWORD)
    site.serve()
    page = visit(site, "owner@example.com", "/p/acme/groups")
    axe(page)
    page.get_by_role("link", name="New group").click()
    page.get_by_label("Name", exact=True).fill("web")
    page.get_by_label("Size").fill("3")
    axe(page)
    page.get_by_role("button", name="Create the group").click()
    expect(page.locator("#group-status")).to_contain_text("3 of 3 running")

    dialog = page.get_by_role("dialog")
    page.get_by_role("button", name="Drill").click()
    dialog.get_by_label("Share").fill("50")
    expect(dialog).to_contain_text("lose their disks")
    dialog.get_by_label("to confirm").fill("web")
    axe(page)
    dialog.get_by_role("button", name="Give notice").click()
    expect(page.locator("#group-status")).to_contain_text("2 are under notice")
    expect(page.locator("#group-shortage")).to_contain_text("1 server is missing: No room")
    expect(page.locator("#group-shortage")).to_contain_text("The next try is in")
    axe(page)

    page.get_by_role("button", name="Resize").click()
    dialog.get_by_label("Size").fill("2")
    dialog.get_by_role("button", name="Resize").click()
    expect(page.locator("#group-status")).to_contain_text("2 of 2 running")
    expect(page.locator("#group-shortage")).to_be_empty()

    page.emulate_media(color_scheme="dark")
    page.set_viewport_size({"width": 375, "height": 700})
    for path in ("/admin/groups/1/", "/admin/usage/", "/p/acme/groups/web", "/p/acme/usage"):
        page.goto(path)
        axe(page)
        assert page.evaluate("document.documentElement.scrollWidth <= innerWidth"), path
    expect(page.get_by_role("img", name="Cost by day")).to_be_visible()
    with page.expect_download() as download:
        page.get_by_role("link", name="Download CSV").click()
    assert ",small,spot," in download.value.path().read_text()
