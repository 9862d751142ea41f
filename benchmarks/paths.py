"""What each way of using the default bundle costs, at a usual size and a large one, beside one plain request.

Usage: python -m benchmarks.paths PHOTOS, which has a folder for each class and 800 photos or more.
It needs `heif-enc` (Debian's libheif-examples) and `chromium`.
"""

import shutil
import subprocess
import sys
from functools import partial
from itertools import count, cycle, islice
from pathlib import Path
from tempfile import TemporaryDirectory, mkdtemp

import numpy as np
from PIL import Image
from playwright.sync_api import expect, sync_playwright

from benchmarks.timing import heading, row, seconds
from firstsight.classifier import Classifier
from firstsight.client import Client
from firstsight.folders import find_photos
from tests.console.conftest import OFFLINE
from tests.console.console import Console
from tests.processes import firstsight, serving

GRAIN = 3


class Paths:
    """Each method gives the seconds that one case takes at a size."""

    def __init__(self, root, url, client, work):
        self._root, self._url, self._client, self._work = root, url, client, work
        self._photos, self._names = cycle(find_photos(root)), (f"thing number {number}" for number in count())
        client.register(self.names(100))

    def names(self, size):
        return list(islice(self._names, size))

    def classify(self, **options):
        return seconds(lambda: self._client.classify(next(self._photos), **options))

    def in_process(self):
        classifier = Classifier(self._work / "bundle", self.names(100))
        return seconds(lambda: classifier.classify(next(self._photos)))

    def large(self, megapixels, heic=False):
        """A small photo enlarged, with grain so that its file is as heavy as a phone's."""
        side, file = round((megapixels * 1e6 / 12) ** 0.5), self._work / "large.jpg"
        with Image.open(next(self._photos)) as small:
            pixels = np.asarray(small.convert("RGB").resize((4 * side, 3 * side)))
        grain = GRAIN * np.random.default_rng(0).standard_normal((3 * side, 4 * side, 1), np.float32)
        Image.fromarray(np.clip(pixels + grain, 0, 255).astype(np.uint8)).save(file, quality=92)
        if heic:
            command = ["heif-enc", "-q", "45", "-p", "preset=ultrafast", file, "-o", file := file.with_suffix(".heic")]
            subprocess.run(command, check=True, capture_output=True)
        return seconds(partial(self._client.classify, file.read_bytes()), 3)

    def many(self, size):
        return seconds(lambda: self._client.classify_many(list(islice(self._photos, size))), 3)

    def new_labels(self, size):
        return seconds(lambda: self._client.classify(next(self._photos), labels=self.names(size)), 3)

    def repeated_labels(self, size):
        return self.classify(labels=self.names(size))

    def importing(self, size):
        return seconds(lambda: self._client.in_collection(str(size)).register(self.names(size)), 1)

    def console(self, size):
        """In the collection that `importing` made."""
        with sync_playwright() as playwright:
            browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=OFFLINE)

            def visit():
                console = Console(browser.new_page(), self._url, str(size))
                console.open()
                expect(console.classes.first).to_be_visible()
                console.send("drop", "a.jpg", next(self._photos).read_bytes())
                console.card("a.jpg").get_by_text("thing number").first.wait_for()

            return seconds(visit, 3)

    def bulk(self, size, local=False):
        source = ["--bundle", self._work / "bundle", "--label=a", "--label=b"] if local else ["--url", self._url]
        return seconds(lambda: firstsight("classify", self._folder(size), *source), 1)

    def evaluate(self, size, report=False):
        """Each size has a cache of features, which is empty the first time."""
        command = ["evaluate", self._folder(size), "--bundle", self._work / "bundle"]
        command += ["--report", self._work / "report.html"] if report else []
        return seconds(lambda: firstsight(*command, FIRSTSIGHT_CACHE=str(self._work / f"cache-{size}")), 1)

    def _folder(self, size):
        folder = Path(mkdtemp(dir=self._work))
        for photo in find_photos(self._root)[:size]:
            (folder / photo.parent.name).mkdir(exist_ok=True)
            (folder / photo.parent.name / photo.name).symlink_to(photo.resolve())
        return folder


def main(root, work):
    firstsight("export", "--out", work / "bundle")
    with serving(work / "bundle", work / "registry.db") as server, Client(server.url) as client:
        paths = Paths(root, server.url, client, work)
        paths.classify()
        unit = paths.classify()
        print(f"One photo: {1000 * unit:.0f} ms, and {1000 * paths.in_process():.0f} ms in process.")
        heading("Case", "Sizes", "Usual: seconds (photos' worth)", "Large")
        for title, case, sizes in (
            ("A JPEG, in megapixels", paths.large, (12, 48)),
            ("A HEIC, in megapixels", partial(paths.large, heic=True), (12, 48)),
            ("Photos in one request", paths.many, (6, 64)),
            ("A photo with new `labels`", paths.new_labels, (10, 100)),
            ("A photo with repeated `labels`", paths.repeated_labels, (10, 100)),
            ("Importing names", paths.importing, (1000, 10_000)),
            ("The console, from opening to a photo's answer, by classes", paths.console, (1000, 10_000)),
            ("`classify --url`, by photos", paths.bulk, (80, 800)),
            ("`classify --bundle`", partial(paths.bulk, local=True), (80, 800)),
            ("`evaluate`, extracting features as `train` does", paths.evaluate, (80, 800)),
            ("`evaluate` again, from the cache", paths.evaluate, (80, 800)),
            ("The same with `--report`", partial(paths.evaluate, report=True), (80, 800)),
        ):
            cells = [f"{taken:.3g} ({taken / unit:,.1f})" for taken in map(case, sizes)]
            row(title, "{:,} and {:,}".format(*sizes), *cells)


if __name__ == "__main__":
    with TemporaryDirectory() as folder:
        main(Path(sys.argv[1]), Path(folder))
