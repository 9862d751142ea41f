"""Looking at a server from outside, and keeping it busy meanwhile."""

import json
import re
import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from http.client import HTTPResponse
from pathlib import Path
from threading import Event
from urllib.parse import urlsplit

from prometheus_client.parser import text_string_to_metric_families

from tests.deployment.programs import PATIENCE, eventually


def metric(server, name, **labels):
    """The sum of the samples that have these labels."""
    families = text_string_to_metric_families(server.http.get("/metrics").raise_for_status().text)
    samples = [sample for family in families for sample in family.samples if sample.name == name]
    return sum(sample.value for sample in samples if labels.items() <= sample.labels.items())


def photos_seen(server):
    return metric(server, "firstsight_stage_seconds_count", stage="model")


def log_lines(server):
    return [json.loads(line) for line in server.log.split("\n")[:-1]]


def megabytes(server, field):
    """`VmRSS` is the memory in use, and `VmHWM` its peak."""
    return int(re.search(rf"{field}:\s+(\d+)", Path(f"/proc/{server.process.pid}/status").read_text())[1]) / 1000


def names(api):
    return [each["name"] for each in api.get("/v1/classes", params={"limit": 10_000}).json()["classes"]]


def candidates(api, photo):
    """The reply to a classify request, and all the classes that it was scored against."""
    reply = api.post("/v1/classify", content=photo, params={"top_k": 1000}).raise_for_status().json()
    return reply, {each["label"] for each in reply["results"][0]["predictions"]}


class Exchange:
    """One request on a bare socket, for what an HTTP client would not do. Without a body it is left unfinished."""

    def __init__(self, url, path, body=b"", **headers):
        address = urlsplit(url)
        self.socket = socket.create_connection((address.hostname, address.port), PATIENCE)
        headers = {"host": address.netloc} | ({"content_length": len(body)} if body else {}) | headers
        lines = [f"POST {path} HTTP/1.1", *(f"{name.replace('_', '-')}: {value}" for name, value in headers.items())]
        self.socket.sendall("\r\n".join([*lines, "", ""]).encode() + body)

    def reply(self):
        with self.socket, HTTPResponse(self.socket) as response:
            response.begin()
            return response.status, json.loads(response.read())


class Traffic:
    """Each of `requests` is called again and again, in a thread of its own. One that raises fails the test."""

    def __init__(self, pool, requests):
        self.done, self._counts = Event(), [0] * len(requests)
        self.runs = [pool.submit(self._repeat, index, request) for index, request in enumerate(requests)]

    def wait_for(self, more):
        """Until each has been called `more` more times."""
        goals = [count + more for count in self._counts]
        eventually(lambda: any(run.done() for run in self.runs) or all(map(int.__ge__, self._counts, goals)))

    def _repeat(self, index, request):
        while not self.done.wait(0.01):
            request()
            self._counts[index] += 1


@contextmanager
def traffic(*requests):
    with ThreadPoolExecutor(len(requests)) as pool:
        running = Traffic(pool, requests)
        try:
            running.wait_for(3)
            yield running
            running.wait_for(3)
        finally:
            running.done.set()
    for run in running.runs:
        run.result()
