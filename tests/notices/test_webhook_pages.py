import re

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from spotweb.accounts.models import Project
from spotweb.webhooks.models import Delivery, Webhook
from tests.harness.receiver import reply

pytestmark = pytest.mark.sweep

TAILS = ["", "/edit", "/rotate-secret", "/test", "/redeliver-failed", "/deliveries/{message}", "/delete"]


def test_only_the_projects_owners_reach_the_pages(world, receiver, hook):
    world.reclaim(world.create())

    def statuses(browser, project="acme", asks=("get", "post")):
        paths = [f"/p/{project}/{hook['path']}{tail.format(message=receiver.calls[0].id)}" for tail in TAILS]
        paths += ["/p/acme/webhooks", "/p/acme/webhooks/new"]
        return {getattr(browser, ask)(path).status_code for path in paths for ask in asks}

    assert statuses(world.browser("member")) == {403}
    assert statuses(world.browser("operator"), asks=["get"]) == {403}
    stranger = world.browser("owner", "other")
    assert statuses(stranger, asks=["get"]) == {404}
    assert statuses(stranger, "other") == {404, 405}
    assert Webhook.objects.get().enabled and Delivery.objects.get().result == "delivered"


def test_an_owner_adds_tests_edits_and_deletes_a_webhook(world, receiver):
    owner, receiver.usual = world.browser(), reply(500, b"<script>alert(1)</script>")
    refused = owner.post("/p/acme/webhooks/new", {"url": "http://10.0.0.1/"})
    assert refused.status_code == 400 and "not a public address" in refused.text
    added = owner.post("/p/acme/webhooks/new", {"url": f"{receiver.url}?<b>", "events": ["spot.*"]})
    secret, path = re.search(r"whsec_[\w+/]+", added.text)[0], f"/p/acme/webhooks/{Webhook.objects.get().pk}"

    test = owner.post(f"{path}/test").url
    world.settle()
    pages = "".join(owner.get(each).text for each in ("/p/acme/webhooks", path, f"{path}/edit", test))
    assert "HTTP 500" in pages and "&lt;script&gt;alert" in pages
    assert secret not in pages and "<script>alert" not in pages and "?<b>" not in pages

    owner.post(f"{path}/edit", {"url": receiver.url, "events": ["spot.notice"]})
    assert list(Webhook.objects.values_list("state", "events")) == [("disabled", ["spot.notice"])]
    assert owner.post(f"{path}/test").status_code == 409
    assert "No webhooks yet" in owner.post(f"{path}/delete", follow=True).text
    assert owner.get(path).url == "/p/acme/webhooks"


def test_saving_the_form_keeps_types_that_were_picked_by_the_api(world, hook):
    world.owner.patch(hook["path"], {"events": ["server.failed"]})
    assert 'value="server.failed" checked' in world.browser().get(f"/p/acme/{hook['path']}/edit").text


def test_support_finds_a_failure_and_redelivers_without_seeing_secrets(world, receiver):
    receiver.usual = reply(404, b"no route /hook/hunter2")
    created = world.owner.post("webhooks", {"url": f"{receiver.url}/hunter2", "events": ["spot.notice"]}).json()
    world.reclaim(world.create("web"))
    support, delivery = world.browser("support"), f"/admin/deliveries/{Delivery.objects.get().pk}/"
    acme, other = Project.objects.order_by("name").values_list("id", flat=True)

    for query in ("failing=yes", f"webhook={created['id']}", f"project={acme}", "result=retrying"):
        assert delivery in support.get(f"/admin/deliveries/?{query}").text
    assert delivery not in support.get(f"/admin/deliveries/?project={other}").text
    assert support.get("/admin/deliveries/?project=x").status_code == 400
    paths = ["/admin/", "/admin/webhooks/", f"/admin/webhooks/{created['id']}/", delivery]
    pages = "".join(support.get(path).text for path in paths)
    assert "HTTP 404" in pages and "hunter2" not in pages and created["secret"] not in pages

    receiver.usual = 204
    support.post(f"/admin/webhooks/{created['id']}/redeliver-failed/", {"reason": "ticket 7"})
    world.settle()
    assert delivery not in support.get("/admin/deliveries/?failing=yes").text
    support.post(f"{delivery}redeliver/", {"reason": "ticket 8"})
    world.settle()
    assert len(receiver.calls) == 3
    logged = world.operator.get("events?type=webhook.updated").json()["results"]
    assert [event["reason"] for event in logged] == ["ticket 7", "ticket 8"]


def test_lists_take_as_many_queries_for_many_deliveries_as_for_one(world, hook):
    owner, support, counts = world.browser(), world.browser("support"), []
    for servers in (1, 5):
        world.reclaim(*(world.create() for _ in range(servers)))
        with CaptureQueriesContext(connection) as queries:
            pages = [owner.get(f"/p/acme/{hook['path']}"), world.owner.get(f"{hook['path']}/deliveries")]
            pages.append(support.get("/admin/deliveries/"))
        assert all("spot.notice" in page.text for page in pages)
        counts.append(len(queries))
    assert counts[1] <= counts[0]
