import pytest
from playwright.sync_api import expect
from standardwebhooks import Webhook as Verifier

from tests.harness.receiver import Receiver, reply
from tests.harness.services import until
from tests.harness.site import Site

INVENTORY = """
pools = [{ name = "main" }]
hosts = [{ name = "sim-1", pool = "main", driver = "simulated", vcpus = 8, memory_mib = 8192 }]
plans = [{ name = "small", vcpus = 1, memory_mib = 64, hourly_price = 1, spot_hourly_price = 1 }]
images = [{ name = "debian" }]
"""


@pytest.fixture
def live(tmp_path):
    with Site(tmp_path, WEBHOOK_ALLOWED_NETWORKS="127.0.0.1/32") as site, Receiver() as site.receiver:
        site.run("migrate")
        site.apply(INVENTORY)
        site.owner = site.api(site.token())
        site.token("support@example.com", staff="support")
        site.serve()
        yield site


def test_an_owner_adds_a_webhook_watches_it_fail_and_support_sends_the_notice_again(live, visit, axe):
    receiver, page = live.receiver, visit(live, "owner@example.com", "/p/acme/webhooks")
    page.get_by_role("button", name="Add a webhook").click()
    page.get_by_label("URL").fill("http://10.0.0.1/hook")
    page.get_by_role("button", name="Add the webhook").click()
    expect(page.get_by_text("10.0.0.1 is not a public address")).to_be_visible()
    axe(page)
    page.get_by_label("URL").fill(receiver.url)
    page.get_by_role("button", name="Add the webhook").click()
    secret = page.get_by_text("whsec_").inner_text()
    axe(page)
    page.get_by_role("link", name="I have copied it").click()

    receiver.usual = reply(500, b"<h1>The queue is full</h1>")
    page.get_by_role("button", name="Send a test").click()
    expect(page.get_by_text("<h1>The queue is full</h1>")).to_be_visible()
    assert Verifier(secret).verify(receiver.calls[0].body, receiver.calls[0].headers)["type"] == "webhook.test"
    axe(page)

    page.get_by_role("link", name="127.0.0.1").click()
    body = {"name": "web", "plan": "small", "image": "debian", "availability": {"class": "spot"}}
    server = live.owner.post("servers", json=body).json()["id"]
    until(lambda: live.owner.post("servers/web/drill").is_success)
    notice = page.get_by_role("row").filter(has_text="spot.notice")
    expect(notice).to_contain_text("Failed, retrying")
    axe(page)

    support = visit(live, "support@example.com", "/admin/deliveries/", color_scheme="dark")
    axe(support)
    support.get_by_role("link", name="spot.notice").click()
    expect(support.get_by_role("region", name="Attempts")).to_contain_text("HTTP 500")
    axe(support)
    support.get_by_role("link", name="Send again").click()
    support.get_by_label("Reason").fill("The customer fixed their queue")
    receiver.usual = 204
    support.get_by_role("button", name="Send again").click()
    expect(notice).to_contain_text("Delivered")

    for viewer, path in ((page, f"/p/acme/servers/{server}"), (support, f"/admin/servers/{server}/")):
        viewer.goto(path)
        expect(viewer.get_by_role("region", name="Proof of notice")).to_contain_text("s after the notice")
        axe(viewer)

    page.set_viewport_size({"width": 390, "height": 800})
    page.goto("/p/acme/webhooks")
    axe(page)
    page.get_by_role("link", name=receiver.url).click()
    expect(notice).to_be_visible()
    assert page.evaluate("document.documentElement.scrollWidth") <= 390
    axe(page)
    page.get_by_role("button", name="Delete").click()
    page.get_by_role("button", name="Delete the webhook").click()
    expect(page.get_by_text("No webhooks yet")).to_be_visible()
