import json
import shlex

from spotweb.core import sealing
from spotweb.fleet.models import Plan
from spotweb.servers.models import Server

KEY = "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIGx4 me@laptop"
CHOICES = {
    "name": "web",
    "plan": "small",
    "image": "debian",
    "pool": "main",
    "availability": "spot",
    "preemption": "stop",
}
STORED = ("spot", "preemption", "auto_restart", "fallback_seconds", "ssh_keys", "plan", "pool", "image")


def test_the_page_shows_both_prices_the_room_left_and_the_timeline(world, owner):
    world.create()
    page = owner.text("servers/new")
    assert (
        "Room for 7 spot servers now. Interruption rate: not enough data. 0.012 EUR/h spot 0.040 EUR/h standard" in page
    )
    assert "No free room now" in page and "Notice 120 s" in page and "Grace 30 s" in page
    strict = owner.words(owner.post("servers/new/preview", CHOICES | {"pool": "strict", "preemption": "delete"}))
    assert "Grace" not in strict and "It is deleted, with its disk" in strict and "Room for 8" in strict


def test_the_page_shows_how_spot_servers_have_fared(world, owner, simulated):
    ids = simulated(20)
    world.wait(3600)
    world.reclaim(*ids[:5])
    page = owner.words(owner.post("servers/new/preview", CHOICES | {"pool": "sim"}))
    assert "25% of runs were reclaimed in the last 30 days. Median lifetime before a reclaim: 60 min." in page


def test_the_curl_line_makes_the_same_server_as_the_form(world, owner):
    extra = {"auto_restart": "on", "fallback_seconds": "0", "ssh_keys": f"{KEY}\r\n\r\n", "user_data": "it's $HOME\r\n"}
    line = owner.post("servers/new/preview", CHOICES | extra | {"name": "twin"}).context["curl"]
    assert world.owner.post("servers", json.loads(shlex.split(line)[-1])).status_code == 201
    reply = owner.post("servers/new", CHOICES | extra)
    web, twin = Server.objects.get(name="web"), Server.objects.get(name="twin")
    assert reply.url == f"/p/acme/servers/{web.id}"
    assert [getattr(web, name) for name in STORED] == [getattr(twin, name) for name in STORED]
    assert (web.fallback_seconds, web.ssh_keys) == (0, [KEY])
    assert sealing.unseal(web.sealed_user_data) == sealing.unseal(twin.sealed_user_data) == "it's $HOME\n"


def test_a_standard_server_ignores_the_hidden_policy(world, owner):
    owner.post("servers/new", CHOICES | {"availability": "standard", "auto_restart": "on", "fallback_seconds": "-1"})
    assert Server.objects.values_list("spot", "auto_restart").get() == (False, False)


def test_a_mistake_is_explained_and_what_was_typed_is_kept(world, owner):
    world.create("taken")
    for change, problem in [
        ({"name": "no spaces"}, "letters, digits or hyphens"),
        ({"name": "TAKEN"}, "already has a server named"),
        ({"plan": "gpu"}, "no free room for plan gpu"),
        ({"plan": "\0"}, "Null characters"),
        ({"pool": "nowhere"}, "Select a valid choice"),
        ({"availability": "cheap"}, "Select a valid choice"),
        ({"ssh_keys": "-----BEGIN PRIVATE KEY-----"}, "one OpenSSH public key"),
        ({"ssh_keys": f"{KEY}\n" * 33}, "at most 32 keys"),
        ({"user_data": "x" * 70_000}, "at most 65536"),
        ({"auto_restart": "on", "fallback_seconds": "9" * 30}, "less than or equal"),
    ]:
        reply = owner.post("servers/new", CHOICES | {"name": "kept"} | change)
        assert reply.status_code == 400 and problem in owner.words(reply), change
        assert f'value="{change.get("name", "kept")}"' in reply.content.decode()
    assert Server.objects.count() == 1


def test_an_empty_inventory_is_explained(owner):
    Plan.objects.update(retired=True)
    assert "Nothing is on offer yet" in owner.text("servers/new")
