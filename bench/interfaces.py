"""Times every API endpoint, page, admin page and command, on a small site and a large one.

    python -m bench.interfaces [--database sqlite|postgres] [--only REGEX]

Requests go one at a time over HTTP to `spotweb up`. Pages are found by following links, one of each kind.
"""

import argparse
import re
import statistics
import time

import psutil

from bench import interfaces_cases
from bench.seed import seeded

SIZES = {"100": (100, 2000), "50,000": (50_000, 1_000_000)}


def median_ms(work, rounds):
    """`work` gets the round's number, so that each write can take another server. Round 0 only warms up."""
    times = []
    for number in range(rounds + 1):
        start = time.perf_counter()
        work(number)
        times.append(time.perf_counter() - start)
    return statistics.median(times[1:]) * 1000


def measure(database, servers, events, only):
    with seeded(database, servers=servers, events=events, history=True, WEBHOOK_ALLOWED_NETWORKS="127.0.0.1") as seed:
        site, tokens = seed
        start = time.perf_counter()
        process = psutil.Process(site.serve("up").pid)
        results = {"start: `up` answers": (time.perf_counter() - start) * 1000}
        time.sleep(3)
        process.cpu_percent()
        time.sleep(10)
        results["idle: % of a core"], results["idle: MB"] = process.cpu_percent(), process.memory_info().rss / 1e6
        for name, work, rounds in interfaces_cases.everything(site, tokens):
            if re.search(only, name):
                results[name] = median_ms(work, rounds)
        results["after all this: MB"] = process.memory_info().rss / 1e6
        assert "Traceback" not in site.log(), site.log()
        return results


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--database", choices=["sqlite", "postgres"])
    parser.add_argument("--only", default="", help="time only the rows that match")
    options = parser.parse_args()
    columns = {
        f"{database} {label}": measure(database, *size, options.only)
        for database in ([options.database] if options.database else ["sqlite", "postgres"])
        for label, size in SIZES.items()
    }
    print(f"| Median ms, by database and servers | {' | '.join(columns)} |\n|---{'|--:' * len(columns)}|")
    for name in dict.fromkeys(name for column in columns.values() for name in column):
        print(f"| {name} | {' | '.join(f'{each[name]:.1f}' if name in each else '' for each in columns.values())} |")


if __name__ == "__main__":
    main()
