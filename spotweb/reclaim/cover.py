"""The cheapest set of servers on one host that frees enough in every dimension.

This is a knapsack problem, so the search has a budget. Within it the answer is the cheapest there is. Past it the
answer is the cheapest found, which still frees enough and has no member to spare.
"""

from collections.abc import Sequence
from functools import reduce
from math import inf

from spotweb.fleet.size import Size

#: Steps on top of one pass over the host. Enough to try every set of eight servers.
SEARCH_STEPS = 512


def lower_bound(short: Size, sizes: Sequence[Size], costs: Sequence[float]) -> float:
    """No set that frees `short` costs less than this. Infinite if even all of them do not free it."""
    scarcest, missing = 0.0, 0
    amounts: Sequence[int] = ()
    for wanted, column in zip(short, zip(*sizes, strict=True), strict=True):
        if wanted:
            total = sum(column)
            if total < wanted:
                return inf
            if wanted / total > scarcest:
                scarcest, missing, amounts = wanted / total, wanted, column
    # Look at the scarcest dimension alone, and pretend that part of a server can be evicted.
    offers = [
        (cost / (amount if amount < missing else missing), amount)
        for cost, amount in zip(costs, amounts, strict=True)
        if amount
    ]
    offers.sort()
    bound = 0.0
    for price, amount in offers:
        if amount >= missing:
            return bound + price * missing
        bound += price * amount
        missing -= amount
    return bound


def cheapest(short: Size, sizes: Sequence[Size], costs: Sequence[float]) -> list[int]:
    """The indexes of the set, by branch and bound. All of `sizes` together must free `short`."""
    per_vcpu, per_mib, per_gpu = (1 / wanted if wanted else 0.0 for wanted in short)

    def share(vcpus: int, memory: int, gpus: int) -> float:
        return max(vcpus, 0) * per_vcpu + max(memory, 0) * per_mib + max(gpus, 0) * per_gpu

    useful = {size: share(*map(min, size, short, strict=True)) for size in set(sizes)}
    offers = sorted((costs[index] / useful[size], index) for index, size in enumerate(sizes) if useful[size])

    best: tuple[int, ...] = ()
    best_cost = inf
    stack: list[tuple[int, int, int, int, float, tuple[int, ...], tuple[Size, ...]]] = [(0, *short, 0.0, (), ())]
    for _ in range(len(offers) + SEARCH_STEPS):
        if not stack:
            break
        position, vcpus, memory, gpus, cost, taken, passed_over = stack.pop()
        if vcpus <= 0 and memory <= 0 and gpus <= 0:
            if cost < best_cost:
                best, best_cost = taken, cost
            continue
        # Once a server is passed over, a dearer one of the same size cannot do better.
        while position < len(offers) and sizes[offers[position][1]] in passed_over:
            position += 1
        if position == len(offers):
            continue
        price, index = offers[position]
        if cost + price * share(vcpus, memory, gpus) < best_cost:
            size = sizes[index]
            left = vcpus - size.vcpus, memory - size.memory_mib, gpus - size.gpus
            stack.append((position + 1, vcpus, memory, gpus, cost, taken, (*passed_over, size)))
            stack.append((position + 1, *left, cost + costs[index], (*taken, index), passed_over))
    return _without_spares(short, sizes, sorted(best, key=costs.__getitem__, reverse=True))


def _without_spares(short: Size, sizes: Sequence[Size], dearest_first: Sequence[int]) -> list[int]:
    surplus = reduce(Size.plus, (sizes[index] for index in dearest_first)).minus(short)
    needed = []
    for index in dearest_first:
        if sizes[index].fits(surplus):
            surplus = surplus.minus(sizes[index])
        else:
            needed.append(index)
    return needed
