"""firstsight beside its peers: each alone on loopback, one after the other, on the same photos.

Usage: python -m benchmarks.race DATA [ENTRANT...], where DATA has `train/` and `test/`. It needs Linux.
"""

import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import httpx
import numpy as np

from benchmarks.entrants import ENTRANTS, NO_TELEMETRY, Grounds
from firstsight.folders import read_photo_folders
from tests.processes import START_SECONDS, environment

# By the number of clients: how many photos are sent, and after how many seconds no more are.
HEATS = {1: (150, 30), 8: (600, 60)}
WARM_UP = (16, 5)


@dataclass(frozen=True)
class Heat:
    rate: float
    latencies: np.ndarray
    right: list[bool]


def run_heat(http, label, photos, clients, seconds):
    """No more photos are sent after `seconds`, so that a slow server ends too."""
    contents, started = [(photo.read_bytes(), truth) for photo, truth in photos], time.perf_counter()

    def send(item):
        sent = time.perf_counter()
        return sent < started + seconds and (label(http, item[0]) == item[1], time.perf_counter() - sent)

    with ThreadPoolExecutor(clients) as pool:
        right, latencies = zip(*filter(None, pool.map(send, contents)), strict=True)
    return Heat(len(right) / (time.perf_counter() - started), np.percentile(latencies, [50, 95]), list(right))


@contextmanager
def started(entrant):
    """Its client, its process, and the seconds that it took to get ready."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command, variables = list(map(str, [*entrant.command, "--port", port])), environment(**NO_TELEMETRY)
    with httpx.Client(base_url=f"http://127.0.0.1:{port}", timeout=600) as http:
        began = time.perf_counter()
        with subprocess.Popen(command, env=variables, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
            try:
                while not _answers(http, entrant.ready):
                    assert process.poll() is None, f"This ended before it was ready: {' '.join(command)}"
                    assert time.perf_counter() < began + START_SECONDS, f"This is not ready: {' '.join(command)}"
                    time.sleep(0.02)
                yield http, process, time.perf_counter() - began
            finally:
                process.kill()


def resident_megabytes(process):
    return int(Path(f"/proc/{process.pid}/status").read_text().partition("VmRSS:")[2].split()[0]) * 1024 / 1e6


def race(entrant, photos):
    with started(entrant) as (http, _, _):  # Once beforehand, so that every entrant's files are in the page cache.
        label = entrant.prepare(http)
    with started(entrant) as (http, process, ready):
        idle, heats = resident_megabytes(process), {}
        run_heat(http, label, photos[-WARM_UP[0] :], 2, WARM_UP[1])
        for clients, (count, seconds) in HEATS.items():
            heats[clients], photos = run_heat(http, label, photos[:count], clients, seconds), photos[count:]
        return heats, idle, resident_megabytes(process), ready


def main(data, chosen, work):
    folders = read_photo_folders(data / "test")
    photos = [(photo, name) for name, own in folders.items() for photo in own]
    photos = [photos[index] for index in np.random.default_rng(0).permutation(len(photos))]
    grounds = Grounds(data, list(folders), work)
    entrants = {name: ENTRANTS[name](grounds) for name in chosen or ENTRANTS}
    print("| Server | 1 client: images/s | p50, p95 ms | 8 clients: images/s | p50, p95 ms |", end=" ")
    print("MB ready, after | Ready in s | Top-1 (photos) |\n" + "|---" * 8 + "|")
    for name, entrant in entrants.items():
        heats, idle, after, ready = race(entrant, photos)
        speeds = ("{:.3g} | {:,.0f}, {:,.0f}".format(heat.rate, *1000 * heat.latencies) for heat in heats.values())
        right = [each for heat in heats.values() for each in heat.right]
        accuracy = f"{100 * np.mean(right):.1f} ({len(right)})" if entrant.is_accurate else ""
        print(f"| {name} | {' | '.join(speeds)} | {idle:,.0f}, {after:,.0f} | {ready:.1f} | {accuracy} |", flush=True)


def _answers(http, path):
    with suppress(httpx.TransportError):
        return http.get(path).is_success
    return False


if __name__ == "__main__":
    with TemporaryDirectory() as folder:
        main(Path(sys.argv[1]), sys.argv[2:], Path(folder))
