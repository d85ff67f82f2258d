"""What owners and viewers do, from the first sign-in on."""

import base64
import hmac
import re
import time

import pytest
from playwright.sync_api import expect

from tests.browser.dashboard import confirm, press
from tests.harness.services import until
from tests.harness.site import PASSWORD


def test_an_owner_creates_drills_restarts_promotes_and_deletes_a_server(project, axe):
    page = project.open()
    main, dialog = page.locator("main"), page.get_by_role("dialog")
    expect(main).to_contain_text("Run your first spot server")
    page.get_by_role("link", name="Create a server").click()
    page.get_by_label("Name", exact=True).fill("web")
    page.get_by_label("Pool").select_option("brief")
    expect(page.locator("#timeline")).to_contain_text("Notice 3 s")
    expect(page.locator("#curl")).to_contain_text('"name": "web"')
    expect(page.locator("#summary")).to_contain_text("no isolation")
    press(page, "Create")
    expect(page.locator("#console")).to_contain_text("hello from the guest")

    press(page, "Drill")
    confirm(page, "Drill")
    expect(page.locator("#story")).to_contain_text("after the shutdown signal, and was forced off")
    expect(page.locator("#proof")).to_contain_text(f"owner@{project.name}.example.com")
    press(page, "Start")
    confirm(page, "Start")
    expect(page.locator("#earlier")).to_contain_text("Run 1")

    press(page, "Promote")
    expect(dialog).to_contain_text("0.040")
    axe(page)
    confirm(page, "Promote")
    expect(page.locator("#heading")).to_contain_text("Promoted")

    press(page, "Delete")
    dialog.get_by_label("Type web to confirm").fill("wrong")
    confirm(page, "Delete")
    expect(dialog).to_contain_text("That is not web")
    axe(page)
    dialog.get_by_label("Type web to confirm").fill("web")
    confirm(page, "Delete")
    expect(page.locator("#story")).to_contain_text("Shutting down, forced off in")


def test_a_click_that_loses_the_race_says_when_the_notice_began_in_the_viewers_zone(project, stage):
    (server,) = project.create("web")
    page = project.open("servers", timezone_id="Asia/Kolkata")
    dialog = page.get_by_role("dialog")
    press(page, "Promote")
    expect(dialog).to_contain_text("Promote web to standard?")
    stage.reclaim(server)
    expect(page.locator(f"#{server}")).to_contain_text("Shutdown in")
    confirm(page, "Promote")
    began = project.status(server)["notified_at"]
    local = f"{(int(began[14:16]) + 30) % 60:02}:{began[17:19]}"
    expect(dialog).to_contain_text(re.compile(f"under notice since .*:{local}"))
    expect(dialog.locator("time")).to_have_attribute("title", f"{began[:10]} {began[11:19]} UTC")

    confirm(page, "Close")
    press(page.locator(f"#{server}"), "Promote")
    expect(dialog).to_contain_text(re.compile(f"under notice since .*:{local}"))
    expect(page).to_have_title(re.compile(r"^\d+:\d\d web · Servers"))


def test_a_viewer_sees_the_buttons_and_learns_by_keyboard_why_they_are_not_allowed(project):
    (server,) = project.create("web")
    page = project.open(f"servers/{server}", "viewer")
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    for key in "Tab", "Tab", "Enter":
        page.keyboard.press(key)
    expect(page.get_by_role("dialog")).to_contain_text("The role viewer may not do this.")
    page.keyboard.press("Escape")
    expect(page.get_by_role("button", name="Promote")).to_be_focused()
    expect(page.get_by_role("button", name="Delete")).to_be_disabled()
    assert "spm_" not in page.content()


def test_an_owner_makes_a_token_and_invites_someone_who_turns_on_two_factor_sign_in(project, stage, visit, axe):
    page = project.open("tokens", permissions=["clipboard-read", "clipboard-write"])
    press(page, "Create a token")
    page.get_by_label("Name").fill("nightly")
    confirm(page, "Create")
    confirm(page, "Copy: the token")
    expect(page.locator("#toast")).to_have_text("Copied.")
    secret = page.evaluate("navigator.clipboard.readText()")
    assert stage.site.api(secret).get("servers").status_code == 200
    confirm(page, "Close")
    expect(page.locator("#tokens")).to_contain_text("nightly")
    assert secret not in page.content()

    page.get_by_role("link", name="Members").click()
    press(page, "Invite someone")
    page.get_by_label("Email", exact=True).fill("new@example.com")
    confirm(page, "Send the invitation")
    newcomer = visit(stage.site, None, until(lambda: invitation_link(stage.site), 30, "the invitation"))
    newcomer.get_by_label("Choose a password").fill(PASSWORD)
    press(newcomer, "Join the project")
    expect(newcomer.locator("main")).to_contain_text(f"You have joined {project.name}")
    expect(page.locator("#invitations")).to_have_count(0)
    expect(page.locator("#members")).to_contain_text("new@example.com")

    newcomer.goto("/accounts/2fa/totp/activate/")
    if "reauthenticate" in newcomer.url:
        newcomer.locator("[name=password]").fill(PASSWORD)
        press(newcomer, "Confirm")
    key = newcomer.get_by_label("Authenticator secret").input_value()
    axe(newcomer)
    newcomer.locator("[name=code]").fill(one_time_code(key))
    press(newcomer, "Activate")
    recovery_code = newcomer.get_by_label("Unused codes").input_value().split()[0]
    newcomer.locator(".sw-account summary").click()
    press(newcomer, "Sign out")
    visit.sign_in(newcomer, "new@example.com")
    newcomer.locator("[name=code]").fill(recovery_code)
    press(newcomer, "Sign In")
    expect(newcomer.get_by_role("heading", name="Overview")).to_be_visible()


def test_the_theme_and_the_language_are_remembered(project):
    page = project.open(color_scheme="dark")
    expect(page.locator("html")).to_have_attribute("data-bs-theme", "dark")
    page.locator(".sw-account summary").click()
    press(page, "Light theme")
    press(page, "Italiano")
    expect(page.locator("html")).to_have_attribute("lang", "it")
    expect(page.locator("html")).to_have_attribute("data-bs-theme", "light")


@pytest.mark.parametrize(("scheme", "width"), [("light", 1280), ("dark", 360)])
def test_every_page_is_accessible_and_fits_its_window(project, stage, axe, scheme, width):
    server, _other = project.create("web", "x" * 63)
    stage.reclaim(server)
    page = project.open(color_scheme=scheme, viewport={"width": width, "height": 800})
    own = ["", "servers", "servers/new", f"servers/{server}", "preemptions", "activity", "members", "tokens"]
    for path in [*map(project.path, own), "/accounts/password/change/", "/accounts/password/reset/", "/nowhere"]:
        page.goto(path)
        axe(page)
        assert page.evaluate("document.documentElement.scrollWidth") <= width, path


def invitation_link(site):
    for path in (site.data / "mail").glob("*"):
        content = path.read_bytes()
        if b"To: new@example.com" in content:
            return re.search(r"/invitations/\S+", content.decode())[0]
    return None


def one_time_code(key):
    if (left := 30 - time.time() % 30) < 5:  # or it might expire on its way
        time.sleep(left)
    digest = hmac.digest(base64.b32decode(key), int(time.time() // 30).to_bytes(8), "sha1")
    start = digest[-1] & 15
    return f"{(int.from_bytes(digest[start : start + 4]) & 0x7FFFFFFF) % 10**6:06}"
