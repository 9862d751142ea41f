"""What each way of using the default bundle costs, as a multiple of one plain request in the same run.

Usage: python -m benchmarks.paths PHOTOS, a folder with 700 photos or more.
"""

import sys
import time
from io import BytesIO
from itertools import count, islice
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from PIL import Image

from firstsight.classifier import Classifier
from firstsight.client import Client
from firstsight.folders import find_photos
from tests.processes import firstsight, serving

REPEATS = 5
BULK = 300


def seconds(action, repeats=REPEATS):
    times = []
    for _ in range(repeats):
        started = time.perf_counter()
        action()
        times.append(time.perf_counter() - started)
    return median(times)


def enlarged(photo, size):
    file = BytesIO()
    with Image.open(photo) as image:
        image.resize(size).save(file, "JPEG", quality=92)
    return file.getvalue()


def cases(client, url, photos, work):
    """Each case's name and seconds. The first is the unit."""
    names = (f"thing number {number}" for number in count())

    def take(source, size):
        return list(islice(source, size))

    def classify(**options):
        return seconds(lambda: client.classify(next(photos), **options))

    client.register(take(names, 100))
    classify()
    yield "One photo, 100 classes", classify()
    yield "The same with `explain`", classify(explain=True)
    classifier = Classifier(work / "bundle", take(names, 100))
    yield "The same in process", seconds(lambda: classifier.classify(next(photos)))
    for megapixels, size in ((12, (4000, 3000)), (48, (8000, 6000))):
        large = enlarged(next(photos), size)
        yield f"A {megapixels}-megapixel JPEG", seconds(lambda large=large: client.classify(large))
    yield "10 new `labels`", seconds(lambda: client.classify(next(photos), labels=take(names, 10)))
    yield "10 repeated `labels`", classify(labels=take(names, 10))
    yield "64 photos in a request, each", seconds(lambda: client.classify_many(take(photos, 64)), 1) / 64
    bulk = ["classify", *take(photos, BULK), "--url", url, "--out", work / "out.csv"]
    yield f"`firstsight classify --url` on {BULK} photos, each", seconds(lambda: firstsight(*bulk), 1) / BULK
    yield "Adding a class", seconds(lambda: client.register(next(names)))
    yield "Adding an example", seconds(lambda: client.add_examples(next(names), next(photos)))
    yield "Importing 2,000 names, each", seconds(lambda: client.register(take(names, 2000)), 1) / 2000
    for name in take(names, 100):
        client.add_examples(name, next(photos))
    yield "One photo, 2,200 classes of which 100 have examples", classify()
    yield "Adding a class to those", seconds(lambda: client.register(next(names)))
    yield "Adding an example to those", seconds(lambda: client.add_examples(next(names), next(photos)))


def main(root, work):
    firstsight("export", "--out", work / "bundle")
    with serving(work / "bundle", work / "registry.db") as server, Client(server.url) as client:
        times = dict(cases(client, server.url, iter(find_photos(root)), work))
    print("| Case | ms | Ratio |\n|---|---|---|")
    for case, taken in times.items():
        print(f"| {case} | {1000 * taken:.0f} | {taken / next(iter(times.values())):.1f} |")


if __name__ == "__main__":
    with TemporaryDirectory() as folder:
        main(Path(sys.argv[1]), Path(folder))
