"""How many cores this process may really use, and spreading work over them."""

import math
import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from threading import BoundedSemaphore, Lock
from typing import TypeVar

T = TypeVar("T")
R = TypeVar("R")


def usable_cpus(cgroup: Path = Path("/sys/fs/cgroup")) -> int:
    """The cores that the process may run on, capped by its container's CPU limit."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    for files in (["cpu.max"], ["cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us"]):
        with suppress(OSError, ValueError):  # No such cgroup version, or a quota of "max".
            quota, period = map(int, " ".join((cgroup / file).read_text() for file in files).split())
            if quota > 0:
                return min(cores, math.ceil(quota / period))
    return cores


class FairSemaphore:
    """With a plain one, a thread that works through a long list takes its place back before a waiting one wakes."""

    def __init__(self, places: int) -> None:
        self._places, self._next_in_line = BoundedSemaphore(places), Lock()

    def __enter__(self) -> None:
        with self._next_in_line:
            self._places.acquire()

    def __exit__(self, *_: object) -> None:
        self._places.release()


def in_parallel(work: Callable[[T], R], items: Iterable[T], threads: int) -> Iterator[R]:
    """Results in order. Little is started ahead, so memory stays flat and Ctrl-C stops at once."""
    with ThreadPoolExecutor(threads) as pool:
        running: deque[Future[R]] = deque()
        for item in items:
            running.append(pool.submit(work, item))
            if len(running) > 2 * threads:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()
