"""The default bundle on large registries, and what a database can bear.

Usage: python -m benchmarks.scale PHOTOS. It needs Linux and PostgreSQL's programs.

The registries are written directly, with made-up vectors, since encoding 100,000 names would take half an hour.
"""

import sys
import time
from contextlib import closing, contextmanager
from itertools import count, cycle, islice
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks.entrants import CLASSIFY
from benchmarks.race import resident_megabytes, run_heat
from benchmarks.timing import heading, row, seconds
from firstsight.classes import Description
from firstsight.client import Client
from firstsight.engine import Engine
from firstsight.entries import ClassVectors
from firstsight.folders import find_photos
from firstsight.gaussian import unit
from firstsight.registry.records import DEFAULT_COLLECTION, Thresholds
from firstsight.registry.store import Registry
from firstsight.registry.writer import photo_digest
from tests.deployment.postgres import running_postgres
from tests.processes import firstsight, serving

# Classes, and the examples of each.
REGISTRIES = [(100, 0), (100_000, 0), (100, 10), (1000, 10)]
UPGRADES = (100, 1000)
RATE_PHOTOS = 300
STATEMENTS = 2000


@contextmanager
def filling(database, size):
    with closing(Registry(str(database))) as registry, registry.write(DEFAULT_COLLECTION) as writer:
        yield writer, writer.add([Description(name=f"thing number {number}") for number in range(size)])


def fill(database, engine, size, examples):
    random = np.random.default_rng(0)

    def vectors(number):
        return unit(1 + random.standard_normal((number, engine.manifest.backbone.width), np.float32))

    with filling(database, size) as (writer, classes):
        encoded = {(each.id, each.description.digest): ClassVectors(vectors(1)).to_bytes() for each in classes}
        for each in classes if examples else ():
            photos = [random.bytes(8) for _ in range(examples)]
            writer.add_examples(each, photos)
            encoded |= {(each.id, photo_digest(photo)): vectors(1).tobytes() for photo in photos}
        writer.store_vectors(engine.fingerprint, encoded)


@contextmanager
def started(bundle, database):
    began = time.perf_counter()
    with serving(bundle, database) as server:
        yield server, time.perf_counter() - began


def measure(bundle, database, photos):
    names = (f"new thing {number}" for number in count())
    with started(bundle, database) as (server, ready), Client(server.url) as client:
        memory = resident_megabytes(server.process)
        rate = run_heat(
            server.http.base_url.port, CLASSIFY, [(each, "") for each in islice(photos, RATE_PHOTOS)], 8, 60
        ).rate
        actions = (
            lambda: client.classify(next(photos)),
            lambda: client.classify(next(photos), explain=True),
            lambda: client.register(next(names)),
            lambda: client.add_examples("thing number 1", next(photos)),
        )
        times = [f"{1000 * seconds(action, 15):,.0f}" for action in actions]
    return f"{ready:.1f}", f"{memory:,.0f}", f"{rate:.1f}", *times


def upgrade(bundle, database, size, photos):
    """No vector is stored, as when a registry meets another bundle."""
    with filling(database, size) as (writer, classes):
        for each, photo in zip(classes, photos, strict=False):
            writer.add_examples(each, [photo.read_bytes()])
    with started(bundle, database) as (_, ready):
        return ready


def database_rates(location):
    """On one connection. The time includes the replica's own share."""
    with closing(Registry(location)) as registry:

        def write():
            with registry.write(DEFAULT_COLLECTION) as writer:
                writer.set_thresholds(Thresholds())

        writing = seconds(write, STATEMENTS // 10)
        return f"{1 / seconds(lambda: registry.head(DEFAULT_COLLECTION), STATEMENTS):,.0f}", f"{1 / writing:,.0f}"


def main(root, work):
    bundle, photos = work / "bundle", cycle(find_photos(root))
    firstsight("export", "--out", bundle)
    engine = Engine(bundle)
    actions = ("A photo, ms", "With `explain`", "Adding a class", "Adding an example")
    heading("Classes", "Examples", "Ready in s", "MB", "Images/s at 8 clients", *actions)
    for size, examples in REGISTRIES:
        fill(database := work / f"{size}-{examples}.db", engine, size, examples)
        row(f"{size:,}", f"{size * examples:,}", *measure(bundle, database, photos))
    heading("Classes with an example each", "Ready in s with another bundle")
    for size in UPGRADES:
        row(f"{size:,}", f"{upgrade(bundle, work / f'upgrade-{size}.db', size, photos):.1f}")
    heading("Database", "Revision checks a second", "Writes a second")
    row("SQLite", *database_rates(str(work / "rates.db")))
    with running_postgres() as postgres:
        row("PostgreSQL", *database_rates(postgres.new_database()))


if __name__ == "__main__":
    with TemporaryDirectory() as folder:
        main(Path(sys.argv[1]), Path(folder))
