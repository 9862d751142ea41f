"""The accuracy of the default method and of the bundle without training, on the birds, grocery and clothing sets.

Usage: python -m benchmarks.accuracy DATA [SECTION...]

Classes and examples go to a real server over HTTP. Its registry then scores cached features from the same graph,
and some of the photos are sent to the server to confirm that it gives those very scores.
"""

import sys
from contextlib import closing, contextmanager
from dataclasses import replace
from functools import cache
from io import BytesIO
from pathlib import Path
from tempfile import TemporaryDirectory
from uuid import uuid4

import numpy as np
from sklearn.metrics import roc_auc_score

from firstsight.answers import Options
from firstsight.classes import Description
from firstsight.client import Client
from firstsight.engine import Engine
from firstsight.entries import Entry
from firstsight.folders import read_photo_folders
from firstsight.images import example_photo
from firstsight.mirror import Mirror
from firstsight.registry.records import Thresholds
from firstsight.registry.store import Registry
from firstsight.scoring.scorer import Scorer
from firstsight.tables import write_table
from firstsight.tables.files import read_classes
from firstsight_models.data.features import extract
from firstsight_models.metrics import harmonic_mean, mean_class_accuracy
from tests.processes import firstsight, serving

CONFIRMED = 12
DRAWS = 8


class Photos:
    """Labelled photos and their features in one engine."""

    def __init__(self, engine, folders):
        self.labels = np.array([name for name, paths in folders.items() for _ in paths])
        self.paths = [path for paths in folders.values() for path in paths]
        self.features = list(extract(engine.backbone, engine.manifest.backbone.preprocessing, self.paths).values())

    def answers(self, scorer, **options):
        return [scorer.answer(features, Options(**options), Thresholds()) for features in self.features]

    def accuracy(self, scorer, classes=None, among="all"):
        return self.mean(self.right(scorer, among), classes)

    def right(self, scorer, among="all"):
        return np.array([each.label for each in self.answers(scorer, unknown=False, among=among)]) == self.labels

    def mean(self, right, classes=None):
        chosen = np.isin(self.labels, list(self.labels if classes is None else classes))
        return mean_class_accuracy(right[chosen], self.labels[chosen])

    def unknown(self, scorer):
        return 100 * np.mean([answer.unknown for answer in self.answers(scorer)])


class Bench:
    def __init__(self, data, bundle, server, registry):
        self.engine, self._server, self._registry = Engine(bundle), server, registry
        self.photos = cache(lambda folder: Photos(self.engine, read_photo_folders(data / folder)))

    def registered(self, confirm_on, classes=(), examples=None, collection=None):
        """The scorer of a collection after these writes."""
        with Client(self._server.url, collection=collection or uuid4().hex) as client:
            if classes:
                client.register(classes)
            for name, paths in (examples or {}).items():
                client.add_examples(name, paths)
            mirror = Mirror(self._registry, self.engine, client.collection)
            mirror.refresh()
            scorer, step = mirror.snapshot.scorer, len(confirm_on.paths) // CONFIRMED
            served = client.classify_many(confirm_on.paths[::step]).results
            assert client.info().precision == "int8"
        for result, features in zip(served, confirm_on.features[::step], strict=True):
            local = scorer.answer(features, Options(), Thresholds())
            assert result.label == local.label
            assert abs(result.predictions[0].score - local.predictions[0].score) < 1e-3
        return scorer


@contextmanager
def bench(data, *command):
    with TemporaryDirectory() as folder:
        bundle, database = Path(folder, "bundle"), Path(folder, "registry.db")
        firstsight(*command, "--out", bundle)
        with serving(bundle, database) as server, closing(Registry(str(database))) as registry:
            yield Bench(data, bundle, server, registry)


def report(case, figure):
    print(f"| {case} | {figure} |", flush=True)


def untrained(data):
    with bench(data, "export") as run:
        tests = {
            "birds": run.photos("birds/test"),
            "grocery": run.photos("grocery/test"),
            "clothing": run.photos("clothing"),
        }
        exact = Engine(run.engine.bundle.folder, int8=False)
        for domain, test in tests.items():
            names = [str(name) for name in dict.fromkeys(test.labels)]
            scorer = run.registered(test, names)
            fp32 = Photos(exact, read_photo_folders(test.paths[0].parents[1])).accuracy(
                Scorer(exact, entries(exact, names))
            )
            report(f"{domain}, names: int8, fp32", f"{test.accuracy(scorer):.1f}, {fp32:.1f}")
            report(f"{domain}, names: unknown among {', '.join(tests)}", unknown_shares(scorer, tests))
            if domain != "clothing":
                table = read_classes(data / domain / "classes.csv")
                scorer = run.registered(test, [{"name": each.name, "text": each.text} for each in table])
                report(f"{domain}, names and text", f"{test.accuracy(scorer):.1f}")

        test, train = tests["grocery"], read_photo_folders(data / "grocery/train")
        for case, step in (("every class", 1), ("every second class", 2)):
            scorer = run.registered(test, list(train), {name: train[name][:5] for name in list(train)[::step]})
            report(f"grocery, 5 examples for {case}", f"{test.accuracy(scorer):.1f}")
            report(f"the same: unknown among {', '.join(tests)}", unknown_shares(scorer, tests))


def mixed(data, split="test"):
    """Too many draws to send over HTTP, so they are made in process. The `train` split is for choosing constants."""
    with TemporaryDirectory() as folder:
        firstsight("export", "--out", Path(folder, "bundle"))
        engine = Engine(Path(folder, "bundle"))
        train = read_photo_folders(data / "grocery/train")
        queries = read_photo_folders(data / "grocery/test") if split == "test" else {n: p[5:] for n, p in train.items()}
        test, stored = (
            Photos(engine, queries),
            Photos(engine, stored_copies(train, Path(folder), 8 if split == "test" else 5)),
        )
    names, random = np.array(list(train)), np.random.default_rng(0)
    plain = entries(engine, names)
    alone = test.right(Scorer(engine, plain))
    most = len(stored.paths) // len(names)

    def pictured(entry, count):
        own = random.permutation(np.flatnonzero(stored.labels == entry.description.name))[:count]
        return replace(entry, examples={str(index): stored.features[index] for index in own})

    for share in (0.1, 0.5, 0.9):
        for shots in (1, 5, None):
            gains = []
            for _ in range(DRAWS):
                chosen = random.permutation(len(names)) < round(share * len(names))
                counts = chosen * (shots or random.integers(1, most + 1, len(names)))
                right = test.right(Scorer(engine, list(map(pictured, plain, counts))))
                gains.append(
                    [test.mean(right, g) - test.mean(alone, g) for g in (names, names[chosen], names[~chosen])]
                )
            figure = (
                ", ".join(f"{gain:+.1f}" for gain in np.mean(gains, axis=0))
                + f" (worst draw {np.min(gains, axis=0)[0]:+.1f})"
            )
            report(
                f"grocery, {share:.0%} of classes with {shots or f'1 to {most}'}: gain for all, with, without", figure
            )

    for shots in (0, 5):
        areas, rejected = [], []
        for _ in range(DRAWS):
            kept = random.permutation(len(names)) >= 20
            answers = test.answers(Scorer(engine, [pictured(each, shots) for each in np.array(plain)[kept]]))
            own = np.isin(test.labels, names[kept])
            areas.append(roc_auc_score(own, [answer.familiarity for answer in answers]))
            rejected.append(100 * np.mean(np.array([answer.unknown for answer in answers])[~own]))
        report(
            f"20 groceries unregistered, {shots} examples: AUROC, share unknown",
            f"{np.mean(areas):.3f}, {np.mean(rejected):.0f}%",
        )


def trained(data):
    table, unseen = read_classes(data / "birds/classes.csv"), (data / "birds/unseen.txt").read_text().splitlines()
    seen = [each.name for each in table if each.name not in unseen]
    for options in ([], ["--use", "attributes"], ["--use", "attributes", "--backbone", "resnet50"]):
        case = " ".join(["birds, train", *options])
        with bench(data, "train", data / "birds/train", "--classes", data / "birds/classes.csv", *options) as run:
            test = run.photos("birds/test")
            scorer = run.registered(test, collection="default")
            right = test.right(scorer)
            both = test.mean(right, seen), test.mean(right, unseen)
            figures = test.accuracy(scorer, unseen, "unseen"), *both, harmonic_mean(*both)
            report(f"{case}: ZSL, seen, unseen, H", ", ".join(f"{figure:.1f}" for figure in figures))
            tests = {"birds": test, "grocery": run.photos("grocery/test"), "clothing": run.photos("clothing")}
            report(f"{case}: unknown among {', '.join(tests)}", unknown_shares(scorer, tests))
            if options == ["--use", "attributes"]:
                traits = [run.registered(test, ten_traits(table, unseen, seed)) for seed in range(3)]
                report(
                    f"{case}: ZSL from 10 yes/no traits",
                    f"{np.mean([test.accuracy(each, unseen) for each in traits]):.1f}",
                )
            if not options:
                report(
                    "50 unseen birds registered after training: same answers",
                    late_agreement(data, table, unseen, scorer),
                )


def late_agreement(data, table, unseen, scorer):
    with TemporaryDirectory() as folder:
        seen_only = Path(folder, "seen.csv")
        seen_only.write_text(write_table(each for each in table if each.name not in unseen), encoding="utf-8")
        with bench(data, "train", data / "birds/train", "--classes", seen_only) as run:
            test = run.photos("birds/test")
            late = run.registered(test, [each for each in table if each.name in unseen], collection="default")
    return (
        f"{sum(a == b for a, b in zip(test.answers(late), test.answers(scorer), strict=True)):,} of {len(test.paths):,}"
    )


def ten_traits(table, unseen, seed):
    """Seven drawn from those that at least half of a bird's raters saw, and three from those that under 10% did."""
    random, classes = np.random.default_rng(seed), []
    for bird in (each for each in table if each.name in unseen):
        true = random.permutation([name for name, value in bird.attributes.items() if value >= 50])[:7]
        false = random.permutation([name for name, value in bird.attributes.items() if value < 10])[:3]
        classes.append({"name": bird.name, "attributes": {str(name): name in true for name in [*true, *false]}})
    return classes


def unknown_shares(scorer, tests):
    return ", ".join(f"{test.unknown(scorer):.1f}%" for test in tests.values())


def entries(engine, names):
    return [Entry(each, engine.encode(each), seen=False) for each in (Description(name=name) for name in names)]


def stored_copies(folders, root, count):
    """The photos as a registry keeps them."""
    copies = {name: [root / f"{name} {path.name}" for path in paths[:count]] for name, paths in folders.items()}
    for name, paths in copies.items():
        for copy, path in zip(paths, folders[name], strict=False):
            copy.write_bytes(example_photo(BytesIO(path.read_bytes()), path.name))
    return copies


SECTIONS = {"untrained": untrained, "mixed": mixed, "trained": trained}

if __name__ == "__main__":
    for section in sys.argv[2:] or SECTIONS:
        SECTIONS[section](Path(sys.argv[1]))
