"""How much work spotweb's placement and victim choice lose, beside the rules of Kubernetes and Slurm.

Run with `python -m bench.evictions`. Figures are means over the seeds, for one simulated week each.
"""

import argparse
from collections import Counter
from collections.abc import Mapping

from bench.evictions_baselines import Choice, best_fit, kubernetes, slurm
from bench.evictions_replay import Guests, Replay, arrivals
from spotweb.fleet.size import Size
from spotweb.reclaim.victims import Candidate, options
from spotweb.servers.placement import Room, choose_host


def spotweb(need: Size, rooms: list[Room], candidates: list[Candidate], losses: Mapping[int, int]) -> Choice:
    found = options(need, rooms, candidates, losses)
    return (found[0].host, [victim.candidate for victim in found[0].victims]) if found else None


RULES = {"Kubernetes": (best_fit, kubernetes), "Slurm": (best_fit, slurm), "spotweb": (choose_host, spotweb)}
FLEETS = {
    "all report": Guests(1),
    "none saves": Guests(0),
    "half report, half never save": Guests(0.5),
    "half report, half save silently": Guests(0.5, silent_ones_save=True),
}
COLUMNS = (
    "Hosts",
    "Guests",
    "Rule",
    "GPU-hours lost",
    "Against better baseline",
    "Victims",
    "Spot GPU-hours served",
    "Standard refused",
    "Share lost: reporting / silent",
)


def both(totals: Counter, measure: str) -> float:
    return totals[measure, True] + totals[measure, False]


def share_lost(totals: Counter, reports: bool) -> str:
    served = totals["served", reports]
    return f"{totals['lost', reports] / served:.2%}" if served else "-"


def compare(hosts: int, fleet: str, seeds: range) -> None:
    results: dict[str, Counter] = {rule: Counter() for rule in RULES}
    for rule, (place, evict) in RULES.items():
        for seed in seeds:
            results[rule].update(Replay(hosts, place, evict).run(arrivals(hosts, FLEETS[fleet], seed)))
    baseline = min(both(results[rule], "lost") for rule in ("Kubernetes", "Slurm"))
    for rule, totals in results.items():
        print_row(
            hosts,
            fleet,
            rule,
            f"{both(totals, 'lost') / len(seeds):,.0f}",
            f"{both(totals, 'lost') / baseline:.2f}x",
            f"{totals['victims'] / len(seeds):,.0f}",
            f"{both(totals, 'served') / len(seeds):,.0f}",
            f"{totals['refused'] / len(seeds):.1f}",
            f"{share_lost(totals, True)} / {share_lost(totals, False)}",
        )


def print_row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--hosts", type=int, nargs="+", default=[16, 64])
    parser.add_argument("--seeds", type=int, default=15, help="how many seeds to replay")
    parser.add_argument("--first-seed", type=int, default=1000, help="seeds below 1000 are for tuning")
    arguments = parser.parse_args()
    print_row(*COLUMNS)
    print_row(*["---"] * len(COLUMNS))
    for hosts in arguments.hosts:
        for fleet in FLEETS:
            compare(hosts, fleet, range(arguments.first_seed, arguments.first_seed + arguments.seeds))


if __name__ == "__main__":
    main()
