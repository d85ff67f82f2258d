"""Notices on their way to guests, receivers and a mail server, from a real spotweb."""

import asyncio
import json
import sys
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from datetime import datetime

import httpx
import pytest
from standardwebhooks import Webhook as Verifier

from tests.harness.receiver import Receiver, hang, slowly
from tests.harness.services import Smtp, until
from tests.harness.site import ROOT, Site

AGENT = [sys.executable, str(ROOT / "spotweb/agent.py"), "watch", "--hooks-dir", "hooks"]
SLOW_HOOK = "echo $SPOTWEB_SECONDS_LEFT >> began; sleep 4; date +%s.%N >> ended"
INVENTORY = f"""
pools = [{{ name = "real", notice_seconds = 6, grace_seconds = 5 }}, {{ name = "sim", notice_seconds = 8 }}]
hosts = [
  {{ name = "here", pool = "real", driver = "process", vcpus = 8, memory_mib = 8192 }},
  {{ name = "sim-1", pool = "sim", driver = "simulated", vcpus = 999, memory_mib = 999000 }},
]
plans = [{{ name = "small", vcpus = 1, memory_mib = 64, hourly_price = 1, spot_hourly_price = 1 }}]
images = [
  {{ name = "patient", command = {json.dumps([*AGENT, "--hook", SLOW_HOOK])} }},
  {{ name = "hasty", command = {json.dumps([*AGENT, "--hook", "true", "--checkpoint", "--release"])} }},
]
projects = [{{ name = "acme", spot_quota = 999 }}, {{ name = "stuck" }}, {{ name = "third" }}]
"""
#: Prints each project's servers with their guest tokens.
CREATE_MANY = """
import json
from spotweb.accounts import access, models, tokens
from spotweb.fleet.models import Image, Plan, Pool
from spotweb.reclaim.admission import Wish, create
wish, made = Wish(Plan.objects.get(), Image.objects.first(), Pool.objects.get(name="sim"), spot=True), {{}}
for name, count in {sizes}.items():
    ids = create(models.Project.objects.get(name=name).pk, wish, access.PLATFORM, count=count)
    made[name] = {{each: tokens.guest_secret(models.Token.Kind.GUEST, each) for each in ids}}
print(json.dumps(made))
"""


class StallingSmtp(Smtp):
    def __init__(self):
        super().__init__()
        self.flowing = threading.Event()
        self.flowing.set()

    async def handle_DATA(self, *arguments):
        while not self.flowing.is_set():
            await asyncio.sleep(0.05)
        return await super().handle_DATA(*arguments)


@pytest.fixture(scope="module")
def live(tmp_path_factory):
    with StallingSmtp() as smtp:
        settings = {"EMAIL_URL": smtp.url, "WEBHOOK_ALLOWED_NETWORKS": "127.0.0.1/32"}
        with Site(tmp_path_factory.mktemp("site"), **settings) as site:
            site.run("migrate")
            site.apply(INVENTORY)
            site.smtp, site.operator = smtp, site.api(site.token("operator@example.com", staff="operator"))
            site.owners = {
                name: site.api(site.token(f"{name}@example.com", name)) for name in ("acme", "stuck", "third")
            }
            site.serve()
            yield site


def create(api, pool="sim", image="patient"):
    body = {"plan": "small", "image": image, "pool": pool, "availability": {"class": "spot"}}
    server = api.post("servers", json=body).raise_for_status().json()["id"]
    until(lambda: not api.get("servers?state=starting").json()["results"])
    return server


def reclaim(live, ids):
    return live.operator.post("reclaims", json={"servers": ids, "reason": "test"}).raise_for_status()


def subscribe(api, receiver):
    return api.post("webhooks", json={"url": receiver.url, "events": ["spot.notice"]}).raise_for_status().json()


def run_of(live, server):
    return live.operator.get(f"servers/{server}/runs").json()["results"][-1]


def seconds(moment):
    return datetime.fromisoformat(moment).timestamp()


def test_a_hook_gets_most_of_the_notice_and_only_a_release_shortens_it(live):
    ids = [patient, hasty] = [create(live.owners["acme"], "real", image) for image in ("patient", "hasty")]
    until(lambda: all(b"is ok" in (live.disk(each).parent / "console.log").read_bytes() for each in ids))
    reclaim(live, ids)
    until(lambda: all(run_of(live, each)["ended_at"] for each in ids))

    run, [began], [ended] = (
        run_of(live, patient),
        *((live.disk(patient) / name).read_text().split() for name in ("began", "ended")),
    )
    assert 4 <= int(began) <= 6 and run["ending"] == "clean"
    assert float(ended) < seconds(run["terminate_at"]) <= seconds(run["shutdown_sent_at"])
    assert run["notified_at"] <= run["proof"]["guest_saw_at"] < run["terminate_at"]
    released = run_of(live, hasty)
    assert released["ended_at"] < released["terminate_at"]


def test_the_same_reclaim_twice_at_once_is_one_notice_mail_and_message_id(live):
    api = live.owners["third"]
    server = create(api)
    with Receiver() as receiver, ThreadPoolExecutor() as pool:
        receiver.script, hook = [500], subscribe(api, receiver)
        replies = list(pool.map(lambda _: reclaim(live, [server]), range(2)))
        until(
            lambda: (
                [[row["result"] for row in run_of(live, server)["proof"][kind]] for kind in ("emails", "webhooks")]
                == [["sent"], ["delivered"]]
            )
        )
        api.delete(f"webhooks/{hook['id']}")

    [event] = api.get(f"events?server={server}&type=spot.notice").json()["results"]
    assert sorted(len(reply.json()["victims"]) for reply in replies) == [0, 1]
    assert event["data"]["terminate_at"] == run_of(live, server)["terminate_at"]
    assert list(Counter(call.id for call in receiver.calls).values()) == [2]
    assert len([message for message in live.smtp.messages if server in message.get_body(["plain"]).get_content()]) == 1


def test_a_wave_reaches_healthy_receivers_while_the_mail_server_and_other_receivers_hang(live):
    sizes = {"acme": 200, "stuck": 20, "third": 20}
    tokens = json.loads(live.run("shell", "--no-imports", "-c", CREATE_MANY.format(sizes=sizes)).stdout)
    until(lambda: not live.operator.get("servers?state=starting&limit=1").json()["results"])
    servers = {name: sorted(tokens[name]) for name in sizes}
    everyone = [server for ids in servers.values() for server in ids]
    assert poll_from_one_address(live, tokens["acme"]) == {(200, "ok"): 400}

    with ExitStack() as stack:
        stack.callback(live.smtp.flowing.set)
        live.smtp.flowing.clear()
        hanging, distant, near = (stack.enter_context(Receiver(answer)) for answer in (hang, slowly(0.1), 204))
        stuck = subscribe(live.owners["stuck"], hanging)
        subscribe(live.owners["acme"], hanging)
        healthy = {"acme": distant, "third": near}
        secrets = {name: subscribe(live.owners[name], receiver)["secret"] for name, receiver in healthy.items()}

        reclaim(live, everyone)
        assert len(live.operator.get("servers?status=terminating&limit=1000").json()["results"]) >= len(everyone)
        until(lambda: all(len(receiver.calls) >= sizes[name] for name, receiver in healthy.items()))
        notified_at = seconds(run_of(live, everyone[0])["notified_at"])
        for name, receiver in healthy.items():
            told = [
                Verifier(secrets[name]).verify(call.body, call.headers)["data"]["server"] for call in receiver.calls
            ]
            assert sorted(told) == servers[name]

        until(lambda: not live.operator.get("servers?status=terminating").json()["results"])
        for ids in servers.values():
            run = run_of(live, ids[-1])
            assert 0 <= seconds(run["shutdown_sent_at"]) - seconds(run["terminate_at"]) < 2
            assert [mail["accepted_at"] for mail in run["proof"]["emails"]] == [None]
        until(lambda: live.operator.get(f"webhooks/{stuck['id']}").json()["failing_since"])
        assert run_of(live, servers["stuck"][0])["proof"]["webhooks"][0]["answer"] == "No answer in time"

    until(lambda: any("200 servers" in message["Subject"] for message in live.smtp.messages))
    waits = {name: receiver.calls[-1].at - notified_at for name, receiver in healthy.items()}
    print("seconds until the last notice had arrived:", waits)
    assert max(waits.values()) < 5


def poll_from_one_address(live, tokens):
    """Each guest with its own token, twice over with no pause."""
    with httpx.Client(base_url=f"{live.url}/api/v2/servers/", trust_env=False) as client:
        replies = [
            client.get(f"{each}/spot-status", headers={"X-APITOKEN": token}) for each, token in [*tokens.items()] * 2
        ]
    return Counter((reply.status_code, reply.json().get("status")) for reply in replies)
