"""Who gets in, and what gets out."""

import re
import socket
from urllib.parse import urlsplit

import httpx
import pytest

from firstsight.errors import InvalidError
from firstsight.registry.database import Database
from firstsight.settings import Settings
from tests.deployment.cluster import cluster_of
from tests.deployment.postgres import PASSWORD
from tests.deployment.programs import eventually, find
from tests.deployment.watching import Exchange
from tests.processes import FIRSTSIGHT, firstsight, serving
from tests.toy import photo

RED = photo("red")
READER, ADMIN = "reader-key-1", "admin-key-2"
READING_POSTS = {"/v1/classify", "/v1/embed", "/v1/hf/zero-shot-image-classification"}
OPEN = {"/livez", "/readyz"}


def bearer(key):
    return {"Authorization": f"Bearer {key}"}


def operations(http):
    """Each of the API's, so that a new route is covered too."""
    paths = http.get("/openapi.json").json()["paths"]
    found = [(method.upper(), re.sub(r"\{.*\}", "x", path)) for path in paths.keys() - OPEN for method in paths[path]]
    assert len(found) > 15
    return sorted(found)


@pytest.fixture(scope="module")
def guarded(toy_bundle, postgres):
    keys = {"FIRSTSIGHT_API_KEY": READER, "FIRSTSIGHT_ADMIN_KEY": f"{ADMIN}\n"}
    with cluster_of([toy_bundle], postgres.new_database(), **keys) as cluster:
        yield cluster


@pytest.fixture
def http(guarded):
    with httpx.Client(base_url=guarded.url, timeout=120) as client:
        yield client


def test_every_route_needs_a_key_and_every_write_the_admin_key(http):
    for method, path in operations(http):
        for wrong in ({}, bearer("wrong"), bearer(ADMIN[:-1]), {"Authorization": ADMIN}, {b"Authorization": b"\xff"}):
            refused = http.request(method, path, headers=wrong)
            assert (refused.status_code, refused.headers["www-authenticate"]) == (401, "Bearer"), path
        reader, admin = (http.request(method, path, headers=bearer(key)).status_code for key in (READER, ADMIN))
        assert (reader == 403) == (method != "GET" and path not in READING_POSTS), path
        assert reader != 401
        assert admin not in (401, 403)


def test_probes_the_console_and_the_docs_need_no_key(http):
    assert {http.get(path).status_code for path in (*OPEN, "/", "/docs", "/openapi.json")} == {200}


def test_a_write_without_the_key_is_refused_before_its_body_is_read(guarded):
    assert Exchange(guarded.url, "/v1/classes", content_length=40_000_000).reply()[0] == 401


def test_no_key_or_password_reaches_the_log_or_a_reply(guarded, http, postgres):
    [replica] = guarded.replicas.values()
    replies = [http.get(path, headers=bearer(ADMIN)) for path in ("/v1/info", "/metrics")]
    replies += [http.get("/v1/classes", headers=bearer(f"{READER}x")), http.get("/v1/classes", params={"key": ADMIN})]
    with postgres.down():
        replies.append(http.post("/v1/classes", json=["red"], headers=bearer(ADMIN)))
    assert replies[-1].status_code == 503
    eventually(lambda: replies[-1].json()["request_id"] in replica.log)
    assert "The database postgresql" in replica.log
    assert not re.search(f"{READER}|{ADMIN}|{PASSWORD}", replica.log + "".join(reply.text for reply in replies))


def test_a_refused_password_is_reported_but_not_shown(toy_bundle, postgres):
    database = postgres.url("postgres").replace(PASSWORD, "hunter2") + "?sslpassword=hunter2"
    done = firstsight("serve", "--bundle", toy_bundle, "--database", database, "--port", "0", check=False)
    assert done.returncode == 1
    assert "password authentication failed" in done.stderr
    assert not re.search("hunter2|Traceback", done.stderr)


@pytest.mark.parametrize(
    "location",
    [
        "postgresql://me:x@hunter2@127.0.0.1/db",
        "postgresql://me:x@hunter2/y@127.0.0.1/db",
        "postgresql://me:hunter2/db",
        "mysql://me:hunter2@127.0.0.1/db",
        "me:hunter2@127.0.0.1/db",
        "host=127.0.0.1 user=me password=hunter2",
    ],
)
def test_a_mistyped_database_url_is_refused_without_showing_its_password(location):
    with pytest.raises(InvalidError, match="percent-encoded") as refusal:
        Database(location)
    assert "hunter2" not in str(refusal.value)


def test_the_server_listens_on_loopback_and_elsewhere_only_with_a_key_or_when_told(monkeypatch):
    for name in ("HOST", "API_KEY", "ADMIN_KEY", "ALLOW_NO_KEY"):
        monkeypatch.delenv(f"FIRSTSIGHT_{name}", raising=False)
    assert Settings().host == "127.0.0.1"
    assert Settings(host="0.0.0.0", admin_key="key").has_key
    assert not Settings(host="0.0.0.0", allow_no_key=True).has_key
    done = firstsight("serve", "--host", "0.0.0.0", check=False, FIRSTSIGHT_ADMIN_KEY=" ")
    assert done.returncode == 1
    assert "Set FIRSTSIGHT_ADMIN_KEY" in done.stderr


@pytest.mark.parametrize(
    "headers",
    [
        {"Origin": "https://evil.example"},
        {"Origin": "null"},
        {"Origin": "http://127.0.0.1:1"},
        {"Sec-Fetch-Site": "cross-site"},
        {"Sec-Fetch-Site": "same-site"},
        {"Host": "rebound.example"},
        {"Host": "127.0.0.1.rebound.example:80", "Origin": "http://127.0.0.1.rebound.example:80"},
    ],
    ids=str,
)
def test_without_a_key_a_page_of_another_site_can_neither_read_nor_write(toy_server, headers):
    for method, path in operations(toy_server.http):
        refused = toy_server.http.request(method, path, headers=headers)
        assert refused.status_code == 403, path
        assert "access-control-allow-origin" not in refused.headers


def test_without_a_key_the_servers_own_pages_get_through_nginx(toy_bundle, postgres):
    with cluster_of([toy_bundle], postgres.new_database(), "--allowed-hosts", "photos.example") as cluster:
        for host, status in ((urlsplit(cluster.url).netloc, 200), ("photos.example:81", 200), ("other.example", 403)):
            headers = {"Host": host, "Origin": f"http://{host}", "Sec-Fetch-Site": "same-origin"}
            assert (
                httpx.post(f"{cluster.url}/v1/classes", json=["red"], headers=headers, timeout=60).status_code == status
            )


def test_the_server_and_its_native_libraries_reach_out_to_nothing_but_the_database(trained_bundle, postgres, tmp_path):
    calls = "trace=connect,sendto,sendmsg,sendmmsg"
    program = (find("strace", "strace"), "-D", "-f", "--seccomp-bpf", "-e", calls, "-o", tmp_path / "calls")
    program += FIRSTSIGHT
    with serving(trained_bundle, postgres.new_database(), program=program) as server:
        with socket.create_server(("127.0.0.1", 0)) as bait:
            url = f"http://127.0.0.1:{bait.getsockname()[1]}/photo.png"
            hub = {"inputs": url, "parameters": {"candidate_labels": ["S-1"]}}
            assert server.http.post("/v1/hf/zero-shot-image-classification", json=hub).status_code == 422
        server.http.post("/v1/examples?class=x", content=RED).raise_for_status()
        server.http.post("/v1/classify?explain=true", content=RED).raise_for_status()
        for method, path in operations(server.http):
            server.http.request(method, path)
        server.process.terminate()
        assert server.process.wait() == 0
    eventually(lambda: re.search(rf"^{server.process.pid} +\+\+\+ exited", (tmp_path / "calls").read_text(), re.M))
    addresses = set(re.findall(r"\{sa_family=AF_INET.*?\}", (tmp_path / "calls").read_text()))
    assert addresses == {f'{{sa_family=AF_INET, sin_port=htons({postgres.port}), sin_addr=inet_addr("127.0.0.1")}}'}
