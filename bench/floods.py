"""What a flood from strangers or from one project does to another project's notices.

    python -m bench.floods [FLOOD…]

Under `spotweb up` on SQLite, with wrk. During each flood, another project drills its servers one by one.
"""

import json
import socket
import statistics
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, nullcontext
from datetime import datetime

from bench.seed import seeded
from tests.harness.services import until

ROUNDS, CONNECTIONS, HELD = 8, 400, 1500
SPOT = {"plan": "small", "image": "debian", "availability": {"class": "spot"}}
CSRF = "a" * 32
SIGN_IN = f"login=owner@example.com&password=wrong&csrfmiddlewaretoken={CSRF}"
FORM = {"Cookie": f"csrftoken={CSRF}", "Content_Type": "application/x-www-form-urlencoded"}


@contextmanager
def hammering(site, path, body, **headers):
    settings = [f'wrk.headers["{name.replace("_", "-")}"] = "{value}"' for name, value in headers.items()]
    (site.folder / "flood.lua").write_text("\n".join(['wrk.method = "POST"', f"wrk.body = '{body}'", *settings]))
    command = ["wrk", "-t1", f"-c{CONNECTIONS}", "-d600", "--timeout=60", "-s", "flood.lua", site.url + path]
    with subprocess.Popen(command, cwd=site.folder, stdout=subprocess.DEVNULL) as wrk:
        try:
            yield
        finally:
            wrk.kill()


@contextmanager
def holding(site, line, bearer, length):
    """Connections that send a request's head, then neither write nor read."""
    request = f"{line} HTTP/1.1\r\nHost: 127.0.0.1\r\nAuthorization: {bearer}\r\nContent-Length: {length}\r\n\r\n"
    with ExitStack() as stack:
        for _ in range(HELD):
            stack.enter_context(socket.create_connection(("127.0.0.1", site.port))).sendall(request.encode())
        yield


FLOODS = {
    "none": lambda site, bearer: nullcontext(),
    "sign-ins": lambda site, bearer: hammering(site, "/accounts/login/", SIGN_IN, **FORM),
    "creates": lambda site, bearer: hammering(site, "/api/v2/servers", json.dumps(SPOT), Authorization=bearer),
    "streams": lambda site, bearer: holding(site, "GET /api/v2/events/stream?after=0", bearer, 0),
    "stalled uploads": lambda site, bearer: holding(site, "POST /api/v2/servers", bearer, 99),
}


def preempt(api, server):
    """Seconds from the notice to a long-poll's reply, and from the deadline to the shutdown."""
    with ThreadPoolExecutor() as pool:
        held = pool.submit(lambda: (api.get(f"servers/{server}/spot-status?wait=60").json(), time.time()))
        time.sleep(0.2)
        api.post(f"servers/{server}/drill").raise_for_status()
        notice, heard_at = held.result()
    time.sleep(1)
    sent_at = until(lambda: api.get(f"servers/{server}/spot-status").json()["shutdown_sent_at"], 60)
    return heard_at - _seconds(notice["notified_at"]), _seconds(sent_at) - _seconds(notice["terminate_at"])


def _seconds(moment):
    return datetime.fromisoformat(moment).timestamp()


def measure(name):
    with seeded(servers=100, notice_seconds=1) as (site, tokens):
        api, bearer = site.api(site.token("calm@example.com", "calm")), f"Bearer {tokens['owner']}"
        site.serve("up")
        servers = [api.post("servers", json=SPOT).json()["id"] for _ in range(ROUNDS)]
        with FLOODS[name](site, bearer):
            time.sleep(2)
            rounds = [preempt(api, server) for server in servers]
        api.get(f"{site.url}/healthz").raise_for_status()
        assert "Traceback" not in site.log(), site.log()
        return zip(*rounds, strict=True)


def main():
    print("| Flood | Notice to long-poll: median (worst) | Shutdown late by |\n|---|--:|--:|")
    for name in sys.argv[1:] or FLOODS:
        cells = (f"{statistics.median(each) * 1000:.0f} ms ({max(each) * 1000:.0f})" for each in measure(name))
        print(f"| {name} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
