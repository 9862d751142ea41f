"""firstsight beside its peers: on loopback and on the same photos. They take turns in rounds.

Usage: python -m benchmarks.race DATA [ENTRANT...], where DATA has `train/` and `test/`. It needs Linux.
"""

import json
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass
from http.client import HTTPConnection
from itertools import islice, product
from pathlib import Path
from tempfile import TemporaryDirectory

import httpx
import numpy as np

from benchmarks.entrants import ENTRANTS, NO_TELEMETRY, Grounds
from benchmarks.timing import heading, row
from firstsight.folders import read_photo_folders
from tests.processes import START_SECONDS, environment

# In each round, by the number of clients: how many photos are sent, and after how many seconds no more are.
HEATS = {1: (24, 5), 8: (128, 15)}
ROUNDS = 5
WARM_UP = 16
# A server that does fewer images a second than this runs only one round.
CRAWL = 1.0


@dataclass(frozen=True)
class Heat:
    seconds: float = 0.0
    latencies: tuple[float, ...] = ()
    right: tuple[bool, ...] = ()

    @property
    def rate(self):
        return len(self.right) / self.seconds

    def __add__(self, other):
        return Heat(self.seconds + other.seconds, self.latencies + other.latencies, self.right + other.right)

    def __str__(self):
        return "{:.3g} | {:,.0f}, {:,.0f}".format(self.rate, *1000 * np.percentile(self.latencies, [50, 95]))


def run_heat(port, dialect, photos, clients, seconds):
    """No more photos are sent after `seconds`. The clients share the server's cores, so they do as little as can be."""
    requests = [(dialect.ask(photo.read_bytes()), truth) for photo, truth in photos]
    waiting = iter([(each.url.path, each.read(), dict(each.headers), truth) for each, truth in requests])
    results, started = [], time.perf_counter()

    def client(_):
        with closing(HTTPConnection("127.0.0.1", port, timeout=600)) as connection:
            for path, body, headers, truth in waiting:
                sent = time.perf_counter()
                connection.request("POST", path, body, headers)
                reply = json.load(connection.getresponse())
                results.append((time.perf_counter() - sent, dialect.label(reply) == truth))
                if time.perf_counter() > started + seconds:
                    break

    with ThreadPoolExecutor(clients) as pool:
        list(pool.map(client, range(clients)))
    return Heat(time.perf_counter() - started, *zip(*results, strict=True))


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


class Runner:
    def __init__(self, entrant, photos, stack):
        with started(entrant) as (http, _, _):  # Once beforehand, so that every entrant's files are in the page cache.
            self._dialect = entrant.prepare(http)
        self._http, self._process, self._ready = stack.enter_context(started(entrant))
        self._idle, self._is_accurate = resident_megabytes(self._process), entrant.is_accurate
        self._photos, self.heats = iter(photos), dict.fromkeys(HEATS, Heat())
        self.crawls = self._run(2, WARM_UP, 3).rate < CRAWL

    def run_round(self):
        for clients, (count, seconds) in HEATS.items():
            self.heats[clients] += self._run(clients, count, seconds)

    def cells(self):
        right = sum(self.heats.values(), Heat()).right
        memory = f"{self._idle:,.0f}, {resident_megabytes(self._process):,.0f}"
        accuracy = f"{100 * np.mean(right):.1f} ({len(right)})" if self._is_accurate else ""
        return *map(str, self.heats.values()), memory, f"{self._ready:.1f}", accuracy

    def _run(self, clients, count, seconds):
        return run_heat(self._http.base_url.port, self._dialect, islice(self._photos, count), clients, seconds)


def main(data, chosen, work):
    folders = read_photo_folders(data / "test")
    photos = [(photo, name) for name, own in folders.items() for photo in own]
    photos = [photos[index] for index in np.random.default_rng(0).permutation(len(photos))]
    grounds = Grounds(data, list(folders), work)
    entrants = {name: ENTRANTS[name](grounds) for name in chosen or ENTRANTS}
    with ExitStack() as stack:
        runners = {name: Runner(entrant, photos, stack) for name, entrant in entrants.items()}
        for number, runner in product(range(ROUNDS), runners.values()):
            if not (number and runner.crawls):
                runner.run_round()
        speeds = ("1 client: images/s", "p50, p95 ms", "8 clients: images/s", "p50, p95 ms")
        heading("Server", *speeds, "MB ready, after", "Ready in s", "Top-1 (photos)")
        for name, runner in runners.items():
            row(name, *runner.cells())


def _answers(http, path):
    with suppress(httpx.TransportError):
        return http.get(path).is_success
    return False


if __name__ == "__main__":
    with TemporaryDirectory() as folder:
        main(Path(sys.argv[1]), sys.argv[2:], Path(folder))
