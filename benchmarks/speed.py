"""Images a second over HTTP on loopback: firstsight beside the baseline server, one after the other in one run.

Usage: python -m benchmarks.speed DATA, where DATA has `train/`, `test/` and `classes.csv`.
"""

import json
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import httpx
import numpy as np

from firstsight.folders import find_photos
from firstsight.tables.files import read_classes
from tests.processes import START_SECONDS, environment, firstsight, serving
from tests.resnet101 import write_stand_in_weights

# Photos sent at each number of clients. No server sees a photo twice.
PHOTOS = {1: 80, 8: 320}
WARM_UP = 24


def measure(url, photos):
    """For each number of clients: images a second, and the median and 95th percentile latency in ms."""
    unsent, figures = iter(photos), {}
    with httpx.Client(base_url=url, timeout=120) as http:

        def send(content):
            started = time.perf_counter()
            http.post("/v1/classify", files={"image": ("photo.jpg", content)}).raise_for_status()
            return time.perf_counter() - started

        for clients, count in [(8, WARM_UP), *PHOTOS.items()]:
            contents = [next(unsent).read_bytes() for _ in range(count)]
            with ThreadPoolExecutor(clients) as pool:
                started = time.perf_counter()
                latencies = list(pool.map(send, contents))
                figures[clients] = count / (time.perf_counter() - started), *1000 * np.percentile(latencies, [50, 95])
    return figures


@contextmanager
def baseline(backbone, *arguments):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = [sys.executable, "-m", "benchmarks.baseline", backbone, str(port), *map(str, arguments)]
    with subprocess.Popen(command, env=environment(HF_HUB_DISABLE_TELEMETRY="1")) as process:
        try:
            url, give_up = f"http://127.0.0.1:{port}", time.monotonic() + START_SECONDS
            while process.poll() is None and time.monotonic() < give_up:
                with suppress(httpx.TransportError):
                    httpx.get(f"{url}/readyz")
                    break
                time.sleep(0.2)
            yield url
        finally:
            process.kill()


def main(data, work):
    photos = find_photos(data / "test")
    photos = [photos[index] for index in np.random.default_rng(0).permutation(len(photos))]
    names = [description.name for description in read_classes(data / "classes.csv")]
    (work / "names.json").write_text(json.dumps(names))
    weights = write_stand_in_weights(work / "resnet101.safetensors")
    firstsight("export", "--out", work / "siglip2")
    firstsight("train", data / "train", "--backbone", "resnet101", "--weights", weights, "--out", work / "resnet101")

    print("| Backbone | Clients | firstsight, images/s | p50, p95 ms | Baseline, images/s | p50, p95 ms | Ratio |")
    print("|---|---|---|---|---|---|---|")
    for backbone, extra in (("siglip2", []), ("resnet101", [weights])):
        with serving(work / backbone, work / f"{backbone}.db") as server:
            server.http.post("/v1/classes", json=names).raise_for_status()
            precision, ours = server.http.get("/v1/info").json()["precision"], measure(server.url, photos)
        with baseline(backbone, work / "names.json", *extra) as url:
            theirs = measure(url, photos)
        for clients in PHOTOS:
            cells = " | ".join("{:.1f} | {:.0f}, {:.0f}".format(*figures[clients]) for figures in (ours, theirs))
            print(f"| {backbone}, {precision} | {clients} | {cells} | {ours[clients][0] / theirs[clients][0]:.2f} |")


if __name__ == "__main__":
    with TemporaryDirectory() as folder:
        main(Path(sys.argv[1]), Path(folder))
