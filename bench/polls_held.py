"""The part of `bench.polls` that runs with the site's settings: it plays the guests, and commits their notices."""

# ruff: noqa: E402
import json
import resource
import select
import socket
import statistics
import sys
import time

import django
import psutil

django.setup()

from django.db import connection

from spotweb.accounts import tokens
from spotweb.accounts.access import PLATFORM
from spotweb.accounts.models import Token
from spotweb.core.database import exclusive
from spotweb.servers import lifecycle, reasons
from spotweb.servers.models import Run, Server
from tests.harness.services import until

ONE_BY_ONE = 200
SERVERS = Server.objects.order_by("id")


def guests():
    return [(name, tokens.guest_secret(Token.Kind.GUEST, id)) for id, name in SERVERS.values_list("id", "name")]


def hold(port, pid, count):
    resource.setrlimit(resource.RLIMIT_NOFILE, (count + 1000, resource.getrlimit(resource.RLIMIT_NOFILE)[1]))
    web, ids = psutil.Process(pid), list(SERVERS.values_list("id", flat=True)[: count + ONE_BY_ONE])
    singles = ids[:: len(ids) // ONE_BY_ONE][:ONE_BY_ONE]
    assert status_of(ask(port, ids[0], 0.1)) == "ok"  # which opens the lane's connections
    before, waiting = footprint(web), {}
    for number, server_id in enumerate(ids, 1):
        waiting[server_id] = ask(port, server_id, 300)
        if number % 100 == 0:  # as guests boot, rather than all in one instant
            assert status_of(ask(port, server_id, 0)) == "ok"
    time.sleep(1)
    kib, threads, connections = (after - earlier for after, earlier in zip(footprint(web), before, strict=True))
    answered = select.poll()
    for guest in waiting.values():
        answered.register(guest, select.POLLIN)
    assert not answered.poll(0), "a request was not held"

    delays = []
    for server_id in singles:
        began = give_notice([server_id])
        assert status_of(waiting.pop(server_id)) == "terminating"
        delays.append((time.perf_counter() - began) * 1000)
        time.sleep(0.01)
    began = give_notice(list(waiting))
    replies = [guest.recv(4096) for guest in waiting.values()]
    all_ms = (time.perf_counter() - began) * 1000
    assert all(b'"status":"terminating"' in reply for reply in replies)
    until(lambda: Run.objects.filter(notified_at__isnull=False, seen_at__isnull=False).count() == len(ids), 60, "proof")
    return {
        "kib": kib / len(ids),
        "threads": threads,
        "connections": connections,
        "median_ms": statistics.median(delays),
        "p99_ms": statistics.quantiles(delays, n=100, method="inclusive")[-1],
        "all_ms": all_ms,
        "proof_ms": (time.perf_counter() - began) * 1000,
    }


def ask(port, server_id, wait):
    guest = socket.create_connection(("127.0.0.1", port))
    secret = tokens.guest_secret(Token.Kind.GUEST, server_id)
    head = f"GET /api/v2/servers/{server_id}/spot-status?wait={wait} HTTP/1.1\r\nHost: 127.0.0.1\r\n"
    guest.sendall(f"{head}Authorization: Bearer {secret}\r\n\r\n".encode())
    return guest


def status_of(guest):
    with guest:
        return json.loads(guest.recv(4096).partition(b"\r\n\r\n")[2])["status"]


def give_notice(ids):
    """Returns the moment just before the commit, so the commit's own time counts too."""
    with exclusive():
        lifecycle.reclaim(ids, PLATFORM, why=reasons.NAMED)
        return time.perf_counter()


def footprint(web):
    """Resident KiB, threads and database connections."""
    if connection.vendor == "postgresql":
        connections = sum(
            bool(it.raddr) and it.raddr.port == connection.settings_dict["PORT"] for it in web.net_connections()
        )
    else:
        connections = sum(file.path.endswith(".sqlite3") for file in web.open_files())
    return web.memory_info().rss / 1024, web.num_threads(), connections


if __name__ == "__main__":
    print(json.dumps(guests() if sys.argv[1] == "guests" else hold(*map(int, sys.argv[2:]))))
