"""What the timing benchmarks share."""

import time
from statistics import median

REPEATS = 7


def seconds(action, repeats=REPEATS):
    """The median."""
    times = []
    for _ in range(repeats):
        started = time.perf_counter()
        action()
        times.append(time.perf_counter() - started)
    return median(times)


def row(*cells):
    print(f"| {' | '.join(cells)} |", flush=True)


def heading(*titles):
    print()
    row(*titles)
    print("|---" * len(titles) + "|")
