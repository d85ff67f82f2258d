"""What `bench.interfaces` times. Each case is (name, work, rounds), and a reply that is an error stops the run."""

import html
import re
from functools import partial

from tests.harness.services import free_port, until

ROUNDS = 5
SPOT = {"plan": "small", "image": "debian", "availability": {"class": "spot"}}
REASON = {"reason": "benchmark"}
API_READS = [
    *("servers", "servers?limit=1000", "servers?q=b-77", "servers?status=promoted", "servers?state=failed"),
    *("servers?class=standard", "servers?group=fleet", "servers/web-7", "servers/web-7/spot-status"),
    *("servers/old-2/runs", "events", "events?server=web-7", "events?type=spot.forced", "events?after=1500"),
    *("plans", "pools", "images", "groups", "groups/fleet", "usage", "usage/servers", "usage/spans", "webhooks"),
    *("webhooks/{webhook}", "webhooks/{webhook}/deliveries", "schema"),
]
STAFF_READS = ["servers", "events", "hosts", "hosts/node-0", "reclaims", "reclaims/{reclaim}"]
VENDOR_READS = [
    *(f"/ecs/v2/{path}" for path in ("servers/web-7", "servers/web-7/status", "actions", "plans", "regions")),
    *(f"/ecs/v2/{path}" for path in ("plans/availables", "images/basics")),
    "/ibm/v1/instances?version=2027-01-01&generation=2",
    "/ibm/v1/instances/{server}?version=2027-01-01&generation=2",
]
EXPORTS = ["/api/v2/usage/csv", "/p/acme/usage.csv", "/p/acme/preemptions.csv", "/ecs/v2/servers"]
#: Beside those that links lead to.
PAGES = [
    *(f"/p/acme/servers?{query}" for query in ("q=b-77", "sort=name", "sort=-state", "sort=plan", "status=promoted")),
    *("/p/acme/servers?state=failed", "/p/acme/preemptions?q=old-7", "/p/acme/preemptions?cause=drill"),
]
ADMIN_PAGES = [
    *(f"/admin/servers/?q={text}" for text in ("web", "b-77", "nothing", "owner@example.com")),
    *(f"/admin/servers/?{query}" for query in ("state__exact=failed", "notice=overdue", "notice=preempted")),
    *(f"/admin/events/?{query}" for query in ("page=20", "type=spot.forced", "show=staff")),
]


def everything(site, tokens):
    owner, operator = site.api(tokens["owner"]), site.api(tokens["operator"])
    first = owner.get("servers", params={"status": "ok"}).json()["results"]
    owner.post("groups", json={"name": "fleet", "size": 5, "template": SPOT}).raise_for_status()
    webhook = {"url": f"http://127.0.0.1:{free_port()}/", "events": ["group.deleted"]}
    known = {
        "server": first[0]["id"],
        "webhook": owner.post("webhooks", json=webhook).raise_for_status().json()["id"],
        "reclaim": operator.post("reclaims", json={"servers": [first[1]["id"]], **REASON}).json()["id"],
    }

    def reads(kind, client, paths, rounds=ROUNDS):
        for path in paths:
            url = (site.url if path.startswith("/") else "") + path.format(**known)
            yield f"{kind}: `{_shape(path)}`", partial(_get, client, url), rounds

    yield from reads("API read", owner, API_READS + VENDOR_READS)
    yield from reads("staff read", operator, [*STAFF_READS, "/livez", "/healthz", "/metrics"])
    browser, console = site.signed_in("owner@example.com"), site.signed_in("operator@example.com")
    yield from reads("page", browser, [*_crawl(browser, "/p/acme/", ("/p/", "/accounts/")), *PAGES])
    yield from reads("admin", console, [*_crawl(console, "/admin/", ("/admin/",)), *ADMIN_PAGES])
    yield from reads("export", browser, EXPORTS[:3], rounds=1)
    yield from reads("export", owner, EXPORTS[3:], rounds=1)
    yield from _api_writes(owner, operator, [server["id"] for server in first[2:]], known)
    yield from _page_writes(browser, console, [server["id"] for server in first[40:]])
    yield from _commands(site)


def _api_writes(owner, operator, ids, known):
    def case(name, client, method, path, body=None):
        def work(number):
            filled = body(number) if callable(body) else body
            client.request(method, path.format(n=number, id=ids[number], **known), json=filled).raise_for_status()

        return f"API write: {name}", work, ROUNDS

    yield case("create spot", owner, "POST", "servers", lambda n: SPOT | {"name": f"new-{n}"})
    yield case("create standard", owner, "POST", "servers", {"plan": "small", "image": "debian"})
    yield case("edit", owner, "PATCH", "servers/{id}", {"notes": "edited"})
    for action in ("checkpoint", "promote", "stop"):
        yield case(action, owner, "POST", f"servers/{{id}}/{action}")
    for server in ids[: ROUNDS + 1]:
        owner.post(f"servers/{server}/stop")  # in case that row was left out
        until(lambda server=server: owner.get(f"servers/{server}").json()["state"] == "stopped")
    yield case("start", owner, "POST", "servers/{id}/start")
    yield case("delete", owner, "DELETE", "servers/{id}")
    ids = ids[10:]
    yield case("drill", owner, "POST", "servers/{id}/drill")
    for server in ids[: ROUNDS + 1]:
        owner.post(f"servers/{server}/drill")
    yield case("resend a notice", operator, "POST", "servers/{id}/resend-notice", REASON)
    for server in ids[ROUNDS + 1 : 2 * ROUNDS + 2]:
        owner.post(f"servers/{server}/drill")
    ids = ids[ROUNDS + 1 :]
    yield case("release", owner, "POST", "servers/{id}/release")
    ids = ids[10:]
    yield case("reclaim a server", operator, "POST", "reclaims", lambda n: {"servers": [ids[n]], **REASON})
    yield case("preview a drain", operator, "POST", "reclaims", {"host": "node-0", "dry_run": True})
    room = {"pool": "main", "plan": "large", "dry_run": True}
    yield case("preview free room", operator, "POST", "reclaims", room | {"count": 1})
    yield case("preview room that evicts", operator, "POST", "reclaims", room | {"count": _large_room(owner) + 5})
    for verb in ("cordon", "uncordon"):
        yield case(verb, operator, "POST", f"hosts/node-{{n}}/{verb}", REASON)
    yield case("create a group", owner, "POST", "groups", lambda n: {"name": f"g{n}", "size": 1, "template": SPOT})
    yield case("resize a group", owner, "PATCH", "groups/fleet", lambda n: {"size": 6 + n})
    yield case("edit a webhook", owner, "PATCH", "webhooks/{webhook}", lambda n: {"enabled": bool(n % 2)})


def _page_writes(browser, console, ids):
    def case(name, client, path, offset=0, **form):
        def work(number):
            data = form | {"csrfmiddlewaretoken": client.cookies["csrftoken"]}
            reply = client.post(path.format(id=ids[offset + number]), data=data)
            assert reply.status_code == 302, (path, reply.status_code)

        return f"form: {name}", work, ROUNDS

    choices = {"plan": "small", "image": "debian", "pool": "main", "availability": "spot", "preemption": "stop"}
    yield case("create", browser, "/p/acme/servers/new", **choices)
    yield case("promote", browser, "/p/acme/servers/{id}/promote")
    yield case("drill", browser, "/p/acme/servers/{id}/drill", 10)
    yield case("promote as staff", console, "/admin/servers/{id}/promote/", 20, **REASON)


def _commands(site):
    (site.folder / "pool.toml").write_text('[[hosts]]\nname = "node-0"\nmemory_mib = 999999')
    for line in ("migrate", "apply pool.toml --dry-run", "adduser new@example.com", "token operator@example.com"):
        yield f"command: `{line.split()[0]}`", lambda _, line=line: site.run(*line.split()), 1


def _large_room(owner):
    return next(each for each in owner.get("pools").json()["results"][0]["plans"] if each["plan"] == "large")[
        "spot_room"
    ]


def _get(client, url, _round):
    client.get(url, follow_redirects=True).raise_for_status()


def _crawl(client, start, prefixes):
    """One working URL of each shape that links lead to, exports aside."""
    found, waiting = {}, [start]
    for path in waiting:
        if _shape(path) in found or re.search("csv|export|logout", path):
            continue
        reply = client.get(path)
        if reply.status_code == 200:
            found[_shape(path)] = path
            links = re.findall(r'(?:href|hx-get)="(/[^"?#]*)', reply.text)
            waiting += [html.unescape(link) for link in dict.fromkeys(links) if link.startswith(prefixes)]
    return list(found.values())


def _shape(path):
    return re.sub(r"(?<=/)(?:[a-z]{2,4}_[0-9a-z]{14}|\d+|\{\w+\})(?=[/?]|$)", "ID", path.partition("?version")[0])
