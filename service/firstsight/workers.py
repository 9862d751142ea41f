"""The threads that decode and score photos, behind a bounded queue."""

import asyncio
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from threading import get_ident
from typing import TypeVar

from firstsight.errors import BusyError

T = TypeVar("T")
R = TypeVar("R")


class Workers:
    """One thread a core, each with one photo at a time: as fast as batching, and no photo affects another."""

    def __init__(self, count: int, queue_size: int, deadline: float, observe_wait: Callable[[float], None]) -> None:
        self._count, self._capacity, self._deadline = count, count + queue_size, deadline
        self._observe_wait = observe_wait
        self._pool = ThreadPoolExecutor(count, "worker")
        self._busy_since: dict[int, float] = {}
        self.load = 0
        """Photos that are queued or being worked on."""

    def longest_job(self) -> float:
        """Seconds for which the oldest running job has run."""
        now = time.monotonic()
        return now - min(self._busy_since.copy().values(), default=now)

    def check_room(self) -> None:
        if self.load >= self._capacity:
            raise BusyError("The server's queue is full. Try again shortly.")

    async def map(self, work: Callable[[T], R], items: Sequence[T]) -> list[R]:
        """Results in order. A request queues only as many items as there are workers, so a large one blocks no other.

        Cancelling the call drops the items that have not started.
        """
        self.check_room()
        results: dict[int, R] = {}
        waiting = iter(enumerate(items))

        async def lane() -> None:
            for index, item in waiting:
                results[index] = await self._submit(work, item)

        lanes = [asyncio.create_task(lane()) for _ in items[: self._count]]
        self.load += len(lanes)
        try:
            await asyncio.gather(*lanes)
        finally:
            self.load -= len(lanes)
            for task in lanes:
                task.cancel()
        return [results[index] for index in range(len(items))]

    def close(self) -> None:
        self._pool.shutdown(wait=False, cancel_futures=True)

    async def _submit(self, work: Callable[[T], R], item: T) -> R:
        job = self._pool.submit(self._run, work, item, time.monotonic())
        # Only a job that has not started can be cancelled.
        deadline = asyncio.get_running_loop().call_later(self._deadline, job.cancel)
        result = asyncio.wrap_future(job)
        try:
            await asyncio.wait([result])
        finally:
            deadline.cancel()
            result.cancel()
        if result.cancelled():
            raise BusyError(f"The request waited over {self._deadline:g} seconds in the queue. Try again shortly.")
        return result.result()

    def _run(self, work: Callable[[T], R], item: T, queued: float) -> R:
        started = time.monotonic()
        self._observe_wait(started - queued)
        self._busy_since[get_ident()] = started
        try:
            return work(item)
        finally:
            del self._busy_since[get_ident()]
