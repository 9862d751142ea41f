"""What an operator sees of a server, and what a proxy does with it."""

import time
from datetime import datetime
from http.client import HTTPConnection
from urllib.parse import urlsplit

import httpx
import pytest

from firstsight import runtime
from tests.api import Api
from tests.deployment.programs import eventually
from tests.deployment.watching import Exchange, log_lines, metric
from tests.processes import firstsight
from tests.toy import photo

RED = photo("red")


def test_metrics_count_photos_by_outcome_and_time_each_stage_apart(toy_server, api, collection):
    def counts():
        outcomes = [metric(toy_server, "firstsight_images_total", outcome=o) for o in ("labelled", "unknown", "failed")]
        stages = [metric(toy_server, "firstsight_stage_seconds_count", stage=s) for s in ("queue", "decode", "model")]
        return [*outcomes, *stages, metric(toy_server, "firstsight_requests_total", route="/v1/classify", status="200")]

    api.register(["red"])
    api.register(["lime"])
    before = counts()
    api.post("/v1/classify", files=[("image", each) for each in (RED, RED, photo("blue"), b"text")])
    assert [after - start for start, after in zip(before, counts(), strict=True)] == [2, 1, 1, 4, 4, 3, 1]
    assert metric(toy_server, "firstsight_revision", collection=collection) == 2
    assert metric(toy_server, "firstsight_database_up") == 1


def test_neither_class_names_nor_unknown_paths_become_metric_labels(toy_server, api):
    for path in ("/v1/classes/private-name", "/private-name"):
        assert api.get(path).status_code == 404
    assert "private-name" not in toy_server.http.get("/metrics").text


@pytest.mark.parametrize("given", ["trace-7", "", 'not "an" id'])
def test_a_request_has_one_id_in_its_reply_and_in_the_json_log(cluster, given):
    reply = httpx.get(f"{cluster.url}/v1/classes/a%22b", headers={"X-Request-ID": given}, timeout=60)
    id_ = reply.headers["x-request-id"]
    assert id_ == reply.json()["request_id"]
    assert (id_ == given) == (given == "trace-7")
    replicas = cluster.replicas.values()
    [line] = eventually(
        lambda: [line for each in replicas for line in log_lines(each) if line.get("request_id") == id_]
    )
    assert (line["method"], line["path"], line["status"]) == ("GET", "/v1/classes/a%22b", 404)
    assert datetime.fromisoformat(line["time"]).tzinfo


def test_a_connection_is_still_open_after_six_idle_seconds(toy_server):
    connection = HTTPConnection(urlsplit(toy_server.url).netloc)
    for pause in (6, 0):
        connection.request("GET", "/livez")
        assert connection.getresponse().read()
        time.sleep(pause)
    connection.close()


def test_nginx_passes_large_photos_long_urls_and_odd_names(cluster, collection):
    with Api(cluster.url, collection) as api:
        api.register([{"name": "a/b %2F?#", "text": "red"}, "blue"])
        assert api.get("/v1/classes/a%2Fb%20%252F%3F%23").json()["text"] == "red"
        assert api.classify(RED + bytes(20_000_000))["label"] == "a/b %2F?#"
        assert api.classify(RED, labels=["red", *(f"{number:040}" for number in range(999))])["predictions"]


@pytest.mark.parametrize("path", ["/v1/classify", "/v1/examples?class=x"])
def test_an_upload_that_is_too_large_gets_the_apis_error_through_nginx(cluster, path):
    reply = httpx.post(cluster.url + path, content=bytes(51_000_000), timeout=120)
    assert (reply.status_code, reply.json()["code"]) == (413, "too_large")
    status, body = Exchange(cluster.url, path, content_length=10**10).reply()
    assert (status, body["code"]) == (413, "too_large")


@pytest.mark.skipif(runtime.CUDA in runtime.onnxruntime.get_available_providers(), reason="CUDA is installed")
def test_asking_for_cuda_without_it_fails_and_says_what_to_install(toy_bundle, tmp_path):
    options = ("--bundle", toy_bundle, "--database", tmp_path / "db", "--port", "0")
    done = firstsight("serve", *options, check=False, FIRSTSIGHT_DEVICE="cuda")
    assert done.returncode == 1
    assert "onnxruntime-gpu" in done.stderr
    assert "Traceback" not in done.stderr
