"""How long one choice of victims takes. Run with `python -m bench.decision`.

Times are CPU time of the pure functions. Reading their input from the database is not included.
"""

import random
import statistics
import time
from collections.abc import Callable, Sequence
from functools import partial, reduce

from spotweb.fleet.size import Size
from spotweb.reclaim.victims import Candidate, options
from spotweb.servers.placement import Room, choose_host

ROUNDS = 21
PROJECTS = 200
PLANS = [Size(2, 4096), Size(2, 16384), Size(4, 8192), Size(8, 32768), Size(8, 65536, 1), Size(16, 131072, 2)]
UNLIKE = [Size(vcpus, 512 * memory) for vcpus in range(1, 5) for memory in range(1, 17)]


def full_pool(hosts: int, servers_each: int, plans: Sequence[Size]) -> tuple[list[Room], list[Candidate]]:
    """Every server is spot and half of them report checkpoints, so all must be priced."""
    rng = random.Random(1)
    rooms, candidates = [], []
    for host in range(hosts):
        sizes = rng.choices(plans, k=servers_each)
        total = reduce(Size.plus, sizes)
        rooms.append(Room(host, total, Size(), spot=total))
        for number, size in enumerate(sizes):
            up = rng.expovariate(1 / 14400)
            checkpoint = rng.choice([None, up % 1800])
            candidates.append(Candidate(f"{host}-{number}", host, rng.randrange(PROJECTS), size, up, checkpoint))
    rng.shuffle(candidates)
    return rooms, candidates


def milliseconds(work: Callable[[], object]) -> float:
    start = time.process_time()
    work()
    return (time.process_time() - start) * 1000


def decide(need: Size, rooms: list[Room], candidates: list[Candidate]) -> int:
    """What a standard server that finds no free room sets off. Gives the number of victims."""
    choose_host(rooms, need, spot=False)
    losses = {project: project % 7 for project in range(PROJECTS)}
    return len(options(need, rooms, candidates, losses)[0].victims)


def main() -> None:
    cases = {
        "1,000 hosts, 20,000 servers": (full_pool(1000, 20, PLANS), [PLANS[2], PLANS[4], Size(96, 524288, 8)]),
        "1 host, 200 servers of one size": (full_pool(1, 200, [Size(1, 2048)]), [Size(100, 204800)]),
        "1 host, 200 servers of many sizes": (full_pool(1, 200, UNLIKE), [Size(16, 65536), Size(256, 458752)]),
        "100 hosts, 200 servers each": (full_pool(100, 200, UNLIKE), [Size(256, 458752)]),
    }
    print("| Pool | Request: vCPUs, GiB, GPUs | Victims | Median ms | Worst ms |\n| --- | --- | --- | --- | --- |")
    for name, (pool, needs) in cases.items():
        for need in needs:
            work = partial(decide, need, *pool)
            times = [milliseconds(work) for _ in range(ROUNDS)]
            request = f"{need.vcpus}, {need.memory_mib // 1024}, {need.gpus}"
            print(f"| {name} | {request} | {work()} | {statistics.median(times):.1f} | {max(times):.1f} |")


if __name__ == "__main__":
    main()
