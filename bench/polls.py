"""Status polls and long-polls, beside a stock DRF view and a constant reply.

    python -m bench.polls [--servers 50000] [--held 10000] [--rounds 11] [--seconds 2] [--database sqlite|postgres]

Each is one process, under wrk with 64 connections. A poll names a random server and carries that guest's own
token; the stock view has one token for all. Rounds are interleaved, and each figure is their median. Ratios are
taken within a round, since a machine's speed drifts.
"""

import argparse
import json
import statistics
import subprocess
import sys
from typing import NamedTuple

import psutil

from bench.seed import inside, seeded
from tests.harness.services import free_port, is_listening, until
from tests.harness.site import ROOT

CONNECTIONS = 64
STALENESS_TRIES = 100
WRK_SCRIPT = """
local requests = {}
function init(arguments)
  for line in io.lines(arguments[1]) do
    local path, token = line:match("(%S+) (%S+)")
    requests[#requests + 1] = wrk.format("GET", path, {Host = "127.0.0.1", [arguments[2]] = arguments[3] .. token})
  end
  math.randomseed(os.time())
end
function request() return requests[math.random(#requests)] end
function done(summary, latency)
  local errors = summary.errors
  print(summary.requests, summary.duration, latency:percentile(99), errors.status,
        errors.connect + errors.read + errors.write + errors.timeout)
end
"""
LANE, BAD_TOKENS, UNKNOWN_NAMES = "spot-status", "… with bad tokens", "… with unknown names"
STOCK, CEILING = "Stock DRF view, gunicorn", "Constant reply (the ceiling)"
GATE, GUNICORN = "GET /servers/{name}", "… under plain gunicorn"
BASELINES = {LANE: STOCK, BAD_TOKENS: LANE, UNKNOWN_NAMES: LANE, CEILING: STOCK, GATE: GUNICORN}


class Load(NamedTuple):
    server: subprocess.Popen
    port: int
    #: Pairs of a path and a token.
    requests: list
    #: What each must be answered with.
    status: int = 200
    #: The header that carries each pair's token, and what precedes the token there.
    header: tuple[str, str] = ("Authorization", "Token ")


def measure(database, options):
    with seeded(database, servers=options.servers) as (site, tokens):
        (site.folder / "wrk.lua").write_text(WRK_SCRIPT)
        guests = json.loads(inside(site, "bench.polls_held", "guests"))
        stock_token = inside(site, "bench.polls_stock").strip()
        polls = [(f"/api/v2/servers/{name}/spot-status", token) for name, token in guests]
        pages = [(f"/api/v2/servers/{name}", tokens["owner"]) for name, _ in guests]
        web = site.serve("web"), site.port
        gunicorn = "gunicorn", "--no-control-socket", "--bind", "127.0.0.1:{port}"
        loads = {
            STOCK: Load(*start(site, *gunicorn, "bench.polls_stock"), [(path, stock_token) for path, _ in polls]),
            LANE: Load(*web, polls),
            BAD_TOKENS: Load(*web, [(path, f"{token}0") for path, token in polls], 401),
            UNKNOWN_NAMES: Load(*web, [(path.replace("web-", "no-"), token) for path, token in polls], 404),
            CEILING: Load(*start(site, "bench.polls_ceiling", "{port}"), polls),
            GATE: Load(*web, pages),
            GUNICORN: Load(*start(site, *gunicorn, "spotweb.asgi:django"), pages),
        }
        # First, while the web process has no spare memory left over from other work.
        held = json.loads(inside(site, "bench.polls_held", "hold", site.port, web[0].pid, options.held))
        rounds = interleave(site, loads, options)
        stale = count_stale(site, loads[LANE], tokens["owner"], guests[-STALENESS_TRIES:])
        for name in (STOCK, GUNICORN):  # killing gunicorn would leave its worker behind
            loads[name].server.terminate()
            loads[name].server.wait()
    return rounds, held | {"stale": stale}


def start(site, module, *arguments):
    port = free_port()
    command = [sys.executable, "-m", module, *(argument.format(port=port) for argument in arguments)]
    with (site.folder / "log").open("ab") as log:
        process = subprocess.Popen(command, env=site.environment, cwd=ROOT, stdout=log, stderr=log)
    site.processes.append(process)
    until(lambda: is_listening(port), 60, module)
    return process, port


def wrk(site, load, seconds):
    (site.folder / "requests").write_text("".join(f"{path} {token}\n" for path, token in load.requests))
    path, token = load.requests[0]
    reply = site.api(token).get(f"http://127.0.0.1:{load.port}{path}", headers={load.header[0]: load.header[1] + token})
    assert reply.status_code == load.status, reply.text
    options = ["-t1", f"-c{CONNECTIONS}", f"-d{seconds}", "--timeout=30", "-s", "wrk.lua"]
    command = ["wrk", *options, f"http://127.0.0.1:{load.port}", "requests", *load.header]
    return subprocess.Popen(command, cwd=site.folder, stdout=subprocess.PIPE, text=True)


def interleave(site, loads, options):
    return [{name: run(site, load, options.seconds) for name, load in loads.items()} for _ in range(options.rounds)]


def run(site, load, seconds):
    """Requests a second, p99 in ms, and the server's CPU time for each in µs."""
    running, before = wrk(site, load, seconds), cpu_seconds(load.server)
    count, microseconds, p99, refused, lost = map(float, running.communicate()[0].splitlines()[-1].split())
    assert (refused, lost) == (0 if load.status == 200 else count, 0), f"{refused} refused and {lost} lost of {count}"
    return count / microseconds * 1e6, p99 / 1000, (cpu_seconds(load.server) - before) / count * 1e6


def cpu_seconds(server):
    process = psutil.Process(server.pid)
    return sum(sum(each.cpu_times()[:2]) for each in [process, *process.children()])


def count_stale(site, load, owner_token, guests):
    """Under load, poll a server, give it notice, and poll it again at once."""
    running, api, stale = wrk(site, load, 600), site.api(owner_token), 0
    try:
        for name, _ in guests:
            assert api.get(f"servers/{name}/spot-status").json()["status"] == "ok"
            api.post(f"servers/{name}/drill").raise_for_status()
            stale += api.get(f"servers/{name}/spot-status").json()["status"] != "terminating"
    finally:
        running.kill()
        running.wait()
    return stale


def print_rates(servers, rounds_by_database, baseline_of):
    print(f"| {servers:,} servers | Database | Requests/s | Ratio (lowest to highest) | p99 | Web CPU each |")
    print("|---|---|--:|--:|--:|--:|")
    for database, rounds in rounds_by_database.items():
        for name in rounds[0]:
            rate, p99, cpu = map(statistics.median, zip(*(each[name] for each in rounds), strict=True))
            ratio = compare(rounds, name, baseline) if (baseline := baseline_of(name)) else ""
            print(f"| {name} | {database} | {rate:,.0f} | {ratio} | {p99:.1f} ms | {cpu:,.0f} µs |")


def compare(rounds, name, baseline):
    ratios = [each[name][0] / each[baseline][0] for each in rounds]
    return f"{statistics.median(ratios):.2f}x {baseline} ({min(ratios):.2f} to {max(ratios):.2f})"


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    for name, default in {"servers": 50_000, "held": 10_000, "rounds": 11, "seconds": 2}.items():
        parser.add_argument(f"--{name}", type=int, default=default)
    parser.add_argument("--database", choices=["sqlite", "postgres"], action="append")
    options = parser.parse_args()
    results = {database: measure(database, options) for database in options.database or ["postgres", "sqlite"]}

    print_rates(options.servers, {database: rounds for database, (rounds, _) in results.items()}, BASELINES.get)
    print(f"\n| {options.held:,} held long-polls | {' | '.join(results)} |\n|---|{'--:|' * len(results)}")
    for label, shape in {
        "Memory for each": "{kib:.1f} KiB",
        "Threads, and database connections, added": "{threads}, {connections}",
        "One notice, from before its commit to its guest: median, p99": "{median_ms:.1f} ms, {p99_ms:.1f} ms",
        "All at once, to the last guest": "{all_ms:.0f} ms",
        "All at once, until each has its proof of notice": "{proof_ms:.0f} ms",
        f"Stale replies under wrk, of {STALENESS_TRIES}": "{stale}",
    }.items():
        print(f"| {label} | {' | '.join(shape.format(**held) for _, held in results.values())} |")


if __name__ == "__main__":
    main()
