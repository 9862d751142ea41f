"""The classes that a request is scored against: those of this moment if the database answers, else the last known."""

import asyncio
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress

from firstsight.classes import name_key
from firstsight.engine import Engine
from firstsight.errors import UnavailableError
from firstsight.mirror import Mirror, Snapshot
from firstsight.registry.records import Head
from firstsight.registry.store import Registry
from firstsight.scoring.scorer import Scorer

# Seconds that a request waits for the database to give its revision, and for another bundle's write to be encoded.
DATABASE_PATIENCE = 3.0
ENCODING_PATIENCE = 2.0
# While the database is known to be down.
OUTAGE_PATIENCE = 0.2


class LiveCollections:
    def __init__(self, registry: Registry, engine: Engine) -> None:
        self._registry, self._engine = registry, engine
        self._mirrors: dict[str, Mirror] = {}
        self._empty = Snapshot(Head(), Scorer(engine))
        # Threads of their own, so that neither a crowd of writers nor a long load delays the revision check.
        self._checks = ThreadPoolExecutor(4, "revision")
        self._loads = ThreadPoolExecutor(8, "load")
        self._overdue: Future[Head] | None = None
        self.reachable = True

    def revisions(self) -> dict[str, int]:
        return {key: mirror.snapshot.head.revision for key, mirror in self._mirrors.copy().items()}

    async def current(self, collection: str) -> tuple[Snapshot, bool]:
        """The collection's classes, and whether they may be behind the registry."""
        key = name_key(collection)
        try:
            head = await self._head(collection)
            self.reachable = True
            if not head.revision:
                return self._empty, False
            mirror = self._mirror(key)
            fresh = head == mirror.snapshot.head or await asyncio.wrap_future(
                self._loads.submit(mirror.refresh, ENCODING_PATIENCE)
            )
            return mirror.snapshot, not fresh
        except UnavailableError:
            self.reachable = False
            known = self._mirrors.get(key)
            return known.snapshot if known else self._empty, True

    def catch_up(self, collection: str) -> Snapshot:
        """After a write, wait until it counts here. It is safe in the database even if that fails now."""
        mirror = self._mirror(name_key(collection))
        with suppress(UnavailableError):
            mirror.refresh()
        return mirror.snapshot

    def follow(self, patience: float | None) -> None:
        """Take in every collection's changes, so that little is missing if the database goes away."""
        try:
            known, heads = list(self._mirrors), self._registry.heads()
            self.reachable = True
            for key in set(known) - set(heads):
                self._mirrors.pop(key, None)
            for key, head in heads.items():
                if head != self._mirror(key).snapshot.head:
                    self._mirror(key).refresh(patience)
        except UnavailableError:
            self.reachable = False
            raise

    def close(self) -> None:
        for pool in (self._checks, self._loads):
            pool.shutdown(wait=False, cancel_futures=True)

    async def _head(self, collection: str) -> Head:
        # While one check hangs, the next would only hang behind it.
        if self.reachable or not self._overdue or self._overdue.done():
            check = self._checks.submit(self._registry.head, collection)
            with suppress(TimeoutError):
                patience = DATABASE_PATIENCE if self.reachable else OUTAGE_PATIENCE
                return await asyncio.wait_for(asyncio.wrap_future(check), patience)
            if not check.cancelled():
                self._overdue = check
        raise UnavailableError("The registry's database does not answer.")

    def _mirror(self, key: str) -> Mirror:
        return self._mirrors.get(key) or self._mirrors.setdefault(key, Mirror(self._registry, self._engine, key))
