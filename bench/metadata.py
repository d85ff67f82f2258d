"""The in-guest notice paths of other clouds, beside spot-status.

    python -m bench.metadata [--servers 50000] [--rounds 3] [--seconds 2] [--database sqlite|postgres]

One web process, under wrk with 64 connections. Each request comes from a random guest that has had no notice, with
that guest's own secret and, for AWS, its own IMDSv2 token. Rounds are interleaved, and each figure is their median.
"""

import argparse
import json

from bench.polls import LANE, WRK_SCRIPT, Load, interleave, print_rates
from bench.seed import inside, seeded


def measure(database, options):
    with seeded(database, servers=options.servers) as (site, _):
        (site.folder / "wrk.lua").write_text(WRK_SCRIPT)
        guests = json.loads(inside(site, "bench.metadata_guests"))
        web = site.serve("web"), site.port

        def load(path, header, value=None, status=200):
            requests = [(f"/meta/{guest['secret']}/{path}", value or guest["imds"]) for guest in guests]
            return Load(*web, requests, status, (header, ""))

        loads = {
            LANE: Load(*web, [(f"/api/v2/servers/{guest['name']}/spot-status", guest["token"]) for guest in guests]),
            "AWS instance-action": load(
                "latest/meta-data/spot/instance-action", "X-aws-ec2-metadata-token", status=404
            ),
            "GCP preempted": load("computeMetadata/v1/instance/preempted", "Metadata-Flavor", "Google"),
            "Azure scheduledevents": load("metadata/scheduledevents?api-version=2020-07-01", "Metadata", "true"),
        }
        return interleave(site, loads, options)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    for name, default in {"servers": 50_000, "rounds": 3, "seconds": 2}.items():
        parser.add_argument(f"--{name}", type=int, default=default)
    parser.add_argument("--database", choices=["sqlite", "postgres"], action="append")
    options = parser.parse_args()
    results = {database: measure(database, options) for database in options.database or ["postgres", "sqlite"]}
    print_rates(options.servers, results, lambda name: LANE)


if __name__ == "__main__":
    main()
