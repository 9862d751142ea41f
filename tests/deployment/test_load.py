"""More work than a server can do."""

import asyncio
import json
import os
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import urlsplit

import httpx
import pytest

from firstsight.cpus import FairSemaphore, usable_cpus
from tests.deployment.cluster import cluster_of
from tests.deployment.programs import PATIENCE, eventually, is_listening
from tests.deployment.slow import ENDLESS, LONG
from tests.deployment.watching import Exchange, log_lines, megabytes, metric, photos_seen
from tests.processes import FIRSTSIGHT, serving
from tests.toy import photo

RED = photo("red")
CLASSIFY = "/v1/classify?labels=red&labels=blue"


def one_worker(bundle, folder, *options):
    return serving(bundle, folder / "registry.db", "--workers", "1", *options)


def enqueue(server, content, path="/v1/embed", **headers):
    """Send a photo, and wait until the server has accepted it."""
    before = metric(server, "firstsight_queue_load")
    exchange = Exchange(server.url, path, content, **headers)
    eventually(lambda: metric(server, "firstsight_queue_load") > before)
    return exchange


def capacity(replica):
    """Photos a second with a core to itself, however busy this machine is."""
    before = metric(replica, "process_cpu_seconds_total")
    replica.http.post("/v1/classify", files=[("image", RED)] * 10).raise_for_status()
    return 10 / (metric(replica, "process_cpu_seconds_total") - before)


async def flood(url, content, rate, seconds):
    """The statuses of requests that are sent on time, whether or not the earlier ones have been answered."""
    address = urlsplit(url)
    head = f"POST /v1/classify HTTP/1.0\r\nHost: {address.netloc}\r\nContent-Length: {len(content)}\r\n\r\n"
    files = asyncio.Semaphore(600)  # A process may usually open 1,024.

    async def ask():
        reader, writer = await asyncio.open_connection(address.hostname, address.port)
        writer.write(head.encode() + content)
        reply = await reader.read()
        writer.close()
        status = int(reply.split(maxsplit=2)[1])
        assert status != 429 or b"retry-after: " in reply.lower()
        return status

    start, asked = time.monotonic(), []
    while time.monotonic() < start + seconds:
        await files.acquire()
        asked.append(asyncio.create_task(ask()))
        asked[-1].add_done_callback(lambda _: files.release())
        await asyncio.sleep(start + len(asked) / rate - time.monotonic())
    return Counter(await asyncio.gather(*asked))


@pytest.mark.slow
def test_ten_times_capacity_for_a_minute_gives_only_200_and_429_while_probes_answer_and_memory_levels_off(
    slow_bundle, postgres
):
    with cluster_of([slow_bundle] * 2, postgres.new_database(), "--workers", "1") as cluster:
        replicas = list(cluster.replicas.values())
        replicas[0].http.post("/v1/classes", json=["red", "blue"]).raise_for_status()
        rate = 10 * sum(map(capacity, replicas))
        memory = []
        with ThreadPoolExecutor(1) as pool:
            flooding = pool.submit(asyncio.run, flood(cluster.url, RED + bytes(50_000), rate, 60))
            while not flooding.done():
                for probe in ("/livez", "/readyz"):
                    assert [replica.http.get(probe).status_code for replica in replicas] == [200, 200]
                memory.append(sum(megabytes(replica, "VmRSS") for replica in replicas))
                time.sleep(0.5)
        statuses = flooding.result()
        print(f"{rate:.0f} requests a second: {statuses}. Megabytes: {list(map(round, memory[::10]))}")
        assert set(statuses) == {200, 429}
        assert statuses[429] > 3 * statuses[200]  # Nine times, unless this machine is too busy to send them.
        # Keeping the uploads of the last two thirds would take over 200 MB.
        assert max(memory) < max(memory[: len(memory) // 3]) + 60
        assert httpx.post(f"{cluster.url}/v1/classify", content=RED, timeout=60).is_success


def test_a_burst_is_refused_at_once_and_what_was_accepted_finishes_in_order(slow_bundle, tmp_path):
    with one_worker(slow_bundle, tmp_path, "--queue-size", "4", "--deadline", "300") as server:
        accepted = [enqueue(server, each, x_request_id=f"in-{n}") for n, each in enumerate([LONG, *[RED] * 4])]
        for _ in range(5):
            refused = server.http.post("/v1/embed", content=RED, headers={"X-Request-ID": "out"})
            assert (refused.status_code, refused.json()["code"], refused.headers["retry-after"]) == (429, "busy", "1")
        assert [exchange.reply()[0] for exchange in accepted] == [200] * 5
        eventually(lambda: "in-4" in server.log)
        order = [line["request_id"] for line in log_lines(server) if line.get("path") == "/v1/embed"]
        assert order == ["out"] * 5 + [f"in-{n}" for n in range(5)]


def test_behind_a_hung_worker_requests_get_429_at_their_deadline_and_the_probes_fail(slow_bundle, tmp_path):
    with one_worker(slow_bundle, tmp_path, "--deadline", "1", "--stall-seconds", "1") as server:
        assert server.http.get("/livez").is_success
        with enqueue(server, ENDLESS).socket:
            late = server.http.post("/v1/embed", content=RED)
            assert (late.status_code, late.json()["code"]) == (429, "busy")
            eventually(lambda: server.http.get("/livez").status_code == 503)
            assert "stuck" in server.http.get("/readyz").json()["error"]


def test_no_work_is_done_for_clients_that_have_gone_even_through_nginx(slow_bundle, postgres):
    options = ("--workers", "1", "--deadline", "300")
    with cluster_of([slow_bundle], postgres.new_database(), *options) as cluster:
        [replica] = cluster.replicas.values()
        blocking = enqueue(replica, LONG)
        leaving = [Exchange(url, "/v1/embed", RED) for url in (replica.url, cluster.url) * 3]
        eventually(lambda: metric(replica, "firstsight_queue_load") == 7)
        for exchange in leaving:
            exchange.socket.close()
        assert blocking.reply()[0] == replica.http.post("/v1/embed", content=RED).status_code == 200
        assert photos_seen(replica) == 2
        assert metric(replica, "firstsight_requests_total", status="499") == 6


@pytest.mark.parametrize("workers", ["1", "2"])
def test_a_large_import_starves_neither_classification_nor_probes_nor_small_writes(slow_bundle, tmp_path, workers):
    with serving(slow_bundle, tmp_path / "registry.db", "--workers", workers) as server:
        server.http.post("/v1/classes", json=["red", "blue"]).raise_for_status()
        large = json.dumps([{"name": str(number), "text": list(f"{number}")} for number in range(20_000)])
        before = metric(server, "process_cpu_seconds_total")
        with Exchange(server.url, "/v1/classes", large.encode()).socket:
            eventually(lambda: metric(server, "process_cpu_seconds_total") > before + 1.5)
            before = metric(server, "process_cpu_seconds_total")
            for number in range(4):
                assert server.http.post("/v1/classify", content=RED).json()["results"][0]["label"] == "red"
                server.http.post("/v1/classify", content=RED, params={"labels": f"new {number}"}).raise_for_status()
                server.http.post("/v1/classes", json=[f"small {number}"]).raise_for_status()
                server.http.get("/readyz").raise_for_status()
            # They need about a second of work. The import, which needs minutes, got its share and no more.
            assert metric(server, "process_cpu_seconds_total") < before + 8
            assert server.http.get("/v1/classes").json()["total"] == 6


def test_a_thread_that_waits_for_a_place_gets_it_before_the_one_that_left_it_comes_back():
    place, order = FairSemaphore(1), []

    def wait_for_it():
        with place:
            order.append("waited")

    with ThreadPoolExecutor(1) as pool:
        with place:
            pool.submit(wait_for_it)
            eventually(place._next_in_line.locked)
        with place:
            order.append("came back")
    assert order == ["waited", "came back"]


def test_after_sigterm_a_server_is_not_ready_but_serves_on_until_its_time_or_a_second_signal(toy_bundle, tmp_path):
    with one_worker(toy_bundle, tmp_path, "--drain-seconds", "600") as server:
        server.process.terminate()
        eventually(lambda: httpx.get(f"{server.url}/readyz", timeout=60).status_code == 503)
        assert httpx.post(server.url + CLASSIFY, content=RED, timeout=60).is_success
        assert httpx.get(f"{server.url}/livez", timeout=60).is_success
        server.process.terminate()
        assert server.process.wait(PATIENCE) == 0


def test_after_sigterm_a_server_finishes_what_it_accepted(slow_bundle, tmp_path):
    with one_worker(slow_bundle, tmp_path) as server:
        uploading = Exchange(server.url, "/v1/embed", content_length=len(RED))
        working = enqueue(server, LONG)
        server.process.terminate()
        eventually(lambda: not is_listening("127.0.0.1", urlsplit(server.url).port))
        assert working.reply()[0] == 200
        uploading.socket.sendall(RED)
        assert uploading.reply()[0] == 200
        assert server.process.wait(PATIENCE) == 0


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({"cpu.max": "200000 100000\n"}, 2),
        ({"cpu.max": "50000 100000\n"}, 1),
        ({"cpu.max": "max 100000\n"}, 64),
        ({"cpu/cpu.cfs_quota_us": "200000\n", "cpu/cpu.cfs_period_us": "100000\n"}, 2),
        ({"cpu/cpu.cfs_quota_us": "-1\n", "cpu/cpu.cfs_period_us": "100000\n"}, 64),
        ({}, 64),
    ],
)
def test_workers_follow_the_cpu_limit_of_a_container_on_a_64_core_host(tmp_path, monkeypatch, files, expected):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(64))
    (tmp_path / "cpu").mkdir()
    for name, content in files.items():
        (tmp_path / name).write_text(content)
    assert usable_cpus(tmp_path) == expected


def test_a_server_held_to_one_core_has_one_worker_and_no_thread_that_spins(slow_bundle, tmp_path):
    pinned = ("taskset", "--cpu-list", min(os.sched_getaffinity(0)), *FIRSTSIGHT)
    with serving(slow_bundle, tmp_path / "registry.db", program=pinned) as server:
        assert server.http.get("/v1/info").json()["workers"] == 1
        server.http.post(CLASSIFY, content=RED).raise_for_status()
        before = metric(server, "process_cpu_seconds_total")
        time.sleep(1)
        assert metric(server, "process_cpu_seconds_total") < before + 0.15
