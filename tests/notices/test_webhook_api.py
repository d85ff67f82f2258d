from spotweb.webhooks.models import Delivery, Webhook
from tests.harness.receiver import reply
from tests.harness.world import Api

READS = ["", "/deliveries", "/deliveries/{message}"]
WRITES = [
    ("PATCH", "", 200),
    ("POST", "/test", 202),
    ("POST", "/rotate-secret", 200),
    ("POST", "/redeliver-failed", 202),
    ("POST", "/deliveries/{message}/redeliver", 202),
    ("DELETE", "", 204),
]


def test_every_url_with_each_kind_of_token(world, receiver, hook):
    server = world.create()
    world.reclaim(server)

    def statuses(api):
        calls = [("GET", path) for path in READS] + [(method, path) for method, path, _status in WRITES]
        found = [api.request(verb, hook["path"] + path.format(message=receiver.calls[0].id)) for verb, path in calls]
        return [answer.status_code for answer in found]

    readers = [world.api(role) for role in ("viewer", "member", "support", "operator")] + [world.api(read_only=True)]
    for api in readers:
        assert statuses(api) == [200] * 3 + [403] * 6
        assert [row["url"] for row in api.get("webhooks").json()["results"]] == [None]
        assert api.post("webhooks?project=acme", {"url": receiver.url}).status_code == 403
    metadata = Api(world, world.guest(server).boot.environment["SPOTWEB_METADATA_URL"].rpartition("/")[2])
    for api, status in [(world.guest_api(server), 403), (metadata, 403), (Api(world, None), 401)]:
        assert statuses(api) == [status] * 9
        assert api.get("webhooks").status_code == api.post("webhooks", {"url": receiver.url}).status_code == status
    stranger = world.api("owner", "other")
    assert statuses(stranger) == [404] * 9
    assert stranger.get("webhooks").json()["results"] == []
    assert stranger.post("webhooks?project=acme", {"url": receiver.url}).status_code == 404
    assert statuses(world.owner) == [200] * 3 + [status for *_, status in WRITES]
    assert statuses(world.owner) == [404] * 9


def test_a_delivery_cannot_be_reached_through_another_webhook(world, receiver, hook):
    message, stranger = world.owner.post(f"{hook['path']}/test").json()["id"], world.api("owner", "other")
    own = stranger.post("webhooks", {"url": receiver.url}).json()["id"]
    for guess in (message, f"msg_{own[3:]}_{Delivery.objects.get().pk}"):
        assert stranger.get(f"webhooks/{own}/deliveries/{guess}").status_code == 404
        assert stranger.post(f"webhooks/{own}/deliveries/{guess}/redeliver").status_code == 404


def test_secrets_are_shown_once_sealed_at_rest_and_kept_from_other_roles(world, receiver):
    receiver.usual = reply(404, b"no route /hook/hunter2")
    created = world.owner.post("webhooks", {"url": f"{receiver.url}/hunter2"}).json()
    path = f"webhooks/{created['id']}"
    message = world.owner.post(f"{path}/test").json()["id"]
    world.settle()

    def everything(api):
        paths = ["webhooks", "events", *(path + more.format(message=message) for more in READS)]
        return "".join(api.get(each).text for each in paths)

    assert created["secret"].startswith("whsec_") and created["secret"] not in everything(world.owner)
    assert "no route /hook/hunter2" in everything(world.owner)
    for seen in (everything(world.api("viewer")), everything(world.operator), str(Webhook.objects.values().get())):
        assert "hunter2" not in seen and created["secret"] not in seen


def test_bad_input_names_its_field(world, receiver, hook):
    urls = ["", 7, None, "example.com", "ftp://a.example", "https://", "https://a b", "https://a\0", "https://a\n/b"]
    urls += ["https://a:0", "https://a:99999", "https://[::1", "https://a/" + "x" * 2000, "http://10.0.0.1/"]
    filters = ["spot.notice", ["spot"], ["inventory.updated"], [1], [["spot.*"]], ["\0"], ["spot.*"] * 101]
    cases = [("url", url) for url in urls] + [("events", events) for events in filters] + [("secret", "mine")]
    for field, value in cases:
        body = {"url": receiver.url, field: value}
        for answer in (world.owner.post("webhooks", body), world.owner.patch(hook["path"], body)):
            assert answer.status_code == 400, body
            assert [name.partition(".")[0] for name in answer.json()["fields"]] == [field]
    assert world.owner.get(f"{hook['path']}/deliveries?result=%00").status_code == 400
    for odd in ("%00", "wh_%F0%9F%92%A5", "msg_1_" + "9" * 40, "msg_1_%C2%B2"):
        assert world.owner.get(f"webhooks/{odd}").status_code == 404
        assert world.owner.get(f"{hook['path']}/deliveries/{odd}").status_code == 404


def test_a_project_has_ten_webhooks_at_most(world, receiver, hook):
    answers = [world.owner.post("webhooks", {"url": receiver.url}) for _ in range(10)]
    assert [answer.status_code for answer in answers] == [201] * 9 + [409]
    world.owner.delete(hook["path"])
    assert world.owner.post("webhooks", {"url": receiver.url}).status_code == 201


def test_changes_are_logged_with_who_made_them(world, hook):
    for _ in range(2):
        changed = world.owner.patch(hook["path"], {"events": ["spot.*"], "enabled": False}).json()
    world.owner.delete(hook["path"])
    assert (changed["events"], changed["state"]) == (["spot.*"], "disabled")
    logged = [event for event in world.owner.get("events").json()["results"] if event["type"].startswith("webhook.")]
    assert [event["type"] for event in logged] == ["webhook.created", "webhook.updated", "webhook.deleted"]
    assert {event["actor"] for event in logged} == {"owner@acme.example.com"}


def test_replies_have_the_fields_that_openapi_says(world, hook):
    message = world.owner.post(f"{hook['path']}/test").json()["id"]
    schema = world.owner.get("schema").json()

    def fields(shape):
        shape = schema["components"]["schemas"][shape["$ref"].rpartition("/")[2]]["properties"]
        return fields(shape["results"]["items"]) if "results" in shape else set(shape)

    for tail in ["", "/{name}", "/{name}/deliveries", "/{name}/deliveries/{message}"]:
        shown = world.owner.get("webhooks" + tail.format(name=hook["id"], message=message)).json()
        documented = schema["paths"][f"/api/v2/webhooks{tail}"]["get"]["responses"]["200"]["content"][
            "application/json"
        ]
        assert set(shown.get("results", [shown])[0]) == fields(documented["schema"])
