"""Pages that stay open: wrong clocks, frozen tabs, many tabs, busy lists and waves."""

import re
import time
from datetime import datetime

from playwright.sync_api import expect

from tests.browser.dashboard import confirm, press
from tests.harness.services import until

#: Reads the countdown, with the true time at which it was read.
READ = "() => [document.querySelector('#story [role=timer]').textContent, performance.timeOrigin + performance.now()]"
WRONG_CLOCK = """(() => {
  const RealDate = Date;
  window.Date = class extends RealDate {
    constructor(...given) { super(...(given.length ? given : [Date.now()])); }
    static now() { return RealDate.now() + SKEW * 1000; }
  };
})()"""


def test_a_wrong_clock_or_another_zone_does_not_move_the_countdown(project, stage):
    (server,) = project.create("web")
    stage.reclaim(server)
    deadline = datetime.fromisoformat(project.status(server)["terminate_at"]).timestamp()
    context = project.open(timezone_id="Pacific/Auckland").context
    for skew in 3600, -3600:
        page = context.new_page()
        page.add_init_script(WRONG_CLOCK.replace("SKEW", str(skew)))
        page.goto(project.path(f"servers/{server}"))
        assert abs(page.evaluate("Date.now()") / 1000 - time.time() - skew) < 60
        first = page.evaluate(READ)[0]

        def ticks_in_step(page=page, first=first):
            shown, at = page.evaluate(READ)
            minutes, seconds = map(int, shown.split(":"))
            return shown != first and abs(minutes * 60 + seconds - (deadline - at / 1000)) <= 1

        until(ticks_in_step, 20, "the countdown to agree with the server")


def test_a_tab_frozen_past_the_deadline_is_right_on_its_return(project, stage):
    (server,) = project.create("web", pool="brief")
    page = project.open(f"servers/{server}")
    stage.reclaim(server)
    expect(page.locator("#story")).to_contain_text("Why my server?")
    tab = page.context.new_cdp_session(page)
    tab.send("Page.setWebLifecycleState", {"state": "frozen"})
    until(lambda: project.status(server)["status"] == "terminated", 30, "the run to end")
    tab.send("Page.setWebLifecycleState", {"state": "active"})
    expect(page.locator("#story h2")).to_contain_text("Terminated")
    expect(page).to_have_title(re.compile("^web"))


def test_without_the_server_a_page_says_so_and_its_countdown_stops_at_zero(project, stage, visit):
    visit.tolerate("ERR_CONNECTION|ERR_INCOMPLETE|ERR_EMPTY")
    (server,) = project.create("web")
    stage.reclaim(server)
    page = project.open(f"servers/{server}")
    mark = page.get_by_text("Not updating")
    expect(mark).to_be_hidden()
    stage.process.kill()
    stage.process.wait()
    try:
        expect(mark).to_be_visible()
        page.evaluate(WRONG_CLOCK.replace("SKEW", "3600"))
        expect(page.locator("#story [role=timer]")).to_have_text("0:00")
        expect(page.locator("main")).not_to_contain_text("Terminated")
    finally:
        stage.process = stage.site.serve()
    expect(mark).to_be_hidden()
    expect(page.locator("#story [role=timer]")).not_to_have_text("0:00")


def test_an_expired_session_gives_a_whole_sign_in_page_that_leads_back(project, visit):
    visit.tolerate("401")
    page = project.open("servers?sort=name")
    page.context.clear_cookies(name="sessionid")
    project.create("web")
    expect(page.get_by_role("heading", name="Sign in")).to_be_visible()
    expect(page.locator("table, nav")).to_have_count(0)
    visit.sign_in(page, f"owner@{project.name}.example.com")
    expect(page).to_have_url(re.compile(r"/servers\?sort=name$"))


def test_twelve_tabs_share_one_stream_and_all_stay_current(project):
    (server,) = project.create("web")
    tabs = [project.open("servers")]
    streams = set()
    for _ in range(11):
        tabs.append(tab := tabs[0].context.new_page())
        tab.on("request", lambda request: request.resource_type == "eventsource" and streams.add(request))
        tab.on("requestfailed", streams.discard)
        tab.goto(project.path("servers"))
    press(tabs[3], "Promote")
    with tabs[3].expect_response(lambda reply: reply.request.method == "POST") as answer:
        confirm(tabs[3], "Promote")
    assert answer.value.request.timing["requestStart"] < 1000  # it found a free connection
    for tab in tabs:
        tab.bring_to_front()
        expect(tab.locator(f"#{server}")).to_contain_text("Promoted")
    assert len(streams) <= 1


def test_changes_still_appear_when_the_stream_is_refused(project, visit):
    visit.tolerate("/events/stream")
    page = project.open("members")
    page.route("**/events/stream*", lambda route: route.fulfill(status=503))
    page.goto(project.path("servers"))
    project.create("web")
    expect(page.locator("#servers")).to_contain_text("web")
    expect(page.get_by_text("Not updating")).to_be_hidden()


def test_ticks_caret_scroll_and_dialog_survive_while_rows_change(project, stage):
    ids = project.create(*(f"web-{number:02}" for number in range(50)))
    page = project.open("servers")
    ticked, dialog, search = ids[:40:2], page.get_by_role("dialog"), page.get_by_role("searchbox")
    for server in ticked:
        page.locator(f"#tick-{server}").evaluate("box => box.click()")
    search.fill("web")
    search.press("ArrowLeft")
    expect(page).to_have_url(re.compile(r"\?q=web$"))
    page.evaluate("scrollTo({top: 300, behavior: 'instant'})")
    stage.reclaim(ids[1])
    expect(page.locator(f"#{ids[1]}")).to_contain_text("Shutdown in")
    expect(search).to_be_focused()
    assert search.evaluate("box => [box.value, box.selectionStart, scrollY]") == ["web", 2, 300]

    press(page.get_by_role("group", name="Act on the ticked servers"), "Promote")
    expect(dialog.get_by_role("listitem")).to_have_count(20)
    *_, newest = project.create("web-50", "web-51", "web-52")  # these push ticked rows off the page
    stage.reclaim(ticked[5])
    expect(page.locator(f"#{newest}")).to_be_attached()
    expect(page.locator(f"#{ticked[5]}")).to_contain_text("Shutdown in")
    assert set(page.locator("[data-tick]:checked").evaluate_all("boxes => boxes.map(box => box.value)")) == set(ticked)
    confirm(page, "Promote")
    expect(dialog).to_contain_text("done for 19 of 20")
    assert {server["id"] for server in project.servers(status="promoted")} == set(ticked) - {ticked[5]}

    confirm(page, "Close")
    page.get_by_role("radio", name="Terminating 2").check()
    expect(page.locator("#servers tbody tr")).to_have_count(2)
    expect(page.get_by_role("radio", name="Terminating 2")).to_be_checked()


def test_a_wave_of_a_thousand_notices_costs_a_few_refetches(project, stage):
    project.api.post("groups", json={"name": "wave", "size": 1000, "template": project.template()}).raise_for_status()
    until(lambda: len(project.servers(state="running")) == 1000, 120, "the group to run")
    ids = [server["id"] for server in project.servers()]
    page, refetches = project.open(), []
    page.on("request", lambda request: "x-live" in request.headers and refetches.append(request))
    started = time.monotonic()
    for start in range(0, 1000, 25):
        stage.reclaim(*ids[start : start + 25])
    expect(page.locator("#count-terminating")).to_contain_text("1,000")
    assert 1 <= len(refetches) <= 8 + (time.monotonic() - started)
    expect(page.locator("#under-notice [role=timer]")).to_have_count(12)
