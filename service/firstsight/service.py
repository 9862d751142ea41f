"""The parts of a running server, and its way from starting to ready."""

import logging
import shlex
from threading import Event, Thread

from firstsight.catalog import Catalog
from firstsight.engine import Engine
from firstsight.errors import UnavailableError
from firstsight.live import LiveCollections
from firstsight.metrics import Metrics
from firstsight.registry.records import DEFAULT_COLLECTION
from firstsight.registry.store import Registry
from firstsight.settings import Settings
from firstsight.workers import Workers

QUEUE_PER_WORKER = 64
FOLLOW_SECONDS = 1.0

log = logging.getLogger(__name__)


class Service:
    def __init__(self, settings: Settings, engine: Engine, registry: Registry) -> None:
        self.settings, self.engine, self.registry = settings, engine, registry
        self.metrics = Metrics()
        self.live = LiveCollections(registry, engine)
        self.catalog = Catalog(registry, engine, self.live)
        queue_size = QUEUE_PER_WORKER * engine.workers if settings.queue_size is None else settings.queue_size
        self.workers = Workers(engine.workers, queue_size, settings.deadline, self.metrics.queue.observe)
        self.loaded = Event()
        self.draining = False
        self._stopping = Event()
        self._follower = Thread(target=self._follow, name="follower", daemon=True)

    def start(self) -> None:
        self._follower.start()

    def stop(self) -> None:
        self._stopping.set()
        self._follower.join(FOLLOW_SECONDS)
        self.workers.close()
        self.live.close()

    def ailment(self) -> str | None:
        """What only a restart would mend."""
        if not self._follower.is_alive():
            return "Loading the registry failed. The log says why."
        if self.workers.longest_job() > self.settings.stall_seconds:
            return f"A worker has been stuck for over {self.settings.stall_seconds:g} seconds."
        return None

    def _follow(self) -> None:
        while not self._stopping.is_set():
            try:
                if self.loaded.is_set():
                    self.live.follow(patience=0)
                else:
                    self._load()
            except UnavailableError:
                pass  # Logged where it arose, and tried again.
            except Exception:
                log.exception("Loading the registry failed")
                return
            self._stopping.wait(FOLLOW_SECONDS)

    def _load(self) -> None:
        self.catalog.seed()
        self.live.follow(patience=None)
        self._report()
        self.loaded.set()

    def _report(self) -> None:
        """Say where the bundle and the registry do not fit each other."""
        for collection in self.live.revisions():
            loaded = (entry.description for entry in self.live.catch_up(collection).scorer.entries)
            sound = {each.key for each in loaded if not self.engine.problem(each, has_examples=True)}
            with self.registry.read(collection) as reader:
                stored = reader.find(sorted(reader.keys() - sound)).values()
            problems = [(each, self.engine.problem(each.description, bool(each.examples))) for each in stored]
            if unusable := [f"{each.description.name!r}: {problem}" for each, problem in problems if problem]:
                log.warning(
                    "This bundle cannot use all of %d classes in %r. They are kept, and GET /v1/classes gives each "
                    "one's `problem`. The first is %s",
                    *(len(unusable), collection, unusable[0]),
                )
        with self.registry.read(DEFAULT_COLLECTION) as reader:
            lacking = {description.key for description in self.engine.bundle.classes()} - reader.keys()
        if lacking:
            log.warning(
                "The registry lacks %d of the bundle's classes. To add them: firstsight classes import %s --url %s",
                *(len(lacking), shlex.quote(str(self.settings.bundle)), self.settings.url),
            )
