"""Input past each limit, sent to a server under a memory cap."""

import json
import select
import socket
import struct
import urllib.request
import zlib
from concurrent.futures import ThreadPoolExecutor
from io import BytesIO
from urllib.error import HTTPError
from urllib.parse import urlsplit

import pytest
from PIL import Image

from tests.deployment.watching import Exchange, megabytes, photos_seen
from tests.processes import FIRSTSIGHT, serving
from tests.toy import photo

MB = 1_000_000
RED = photo("red")
FORM = "multipart/form-data; boundary=b"
HUB = "/v1/hf/zero-shot-image-classification"
PEAK_MEGABYTES = 600


@pytest.fixture(scope="module")
def capped(toy_bundle, tmp_path_factory):
    # The cap also counts each thread's stack, used or not.
    program = ("prlimit", f"--data={1200 * MB}", *FIRSTSIGHT)
    with serving(toy_bundle, tmp_path_factory.mktemp("capped") / "db", "--workers", "2", program=program) as server:
        server.http.post("/v1/classes", json=["red", "blue"]).raise_for_status()
        yield server


@pytest.fixture
def server(capped):
    yield capped
    assert capped.http.post("/v1/classify", content=RED).json()["results"][0]["label"] == "red"
    assert capped.http.get("/v1/classes").json()["revision"] == 1
    assert megabytes(capped, "VmHWM") < PEAK_MEGABYTES


def part(field):
    return f'--b\r\nContent-Disposition: form-data; name="{field}"; filename="big"\r\n\r\n'.encode()


def send_without_end(exchange, first, again):
    """Send chunks until the server answers, and return how many bytes that took."""
    sent, chunk = 0, first or again
    while not select.select([exchange.socket], [], [], 0)[0]:
        exchange.socket.sendall(b"%x\r\n%s\r\n" % (len(chunk), chunk))
        sent, chunk = sent + len(chunk), again
        assert sent < 1100 * MB
    return sent


@pytest.mark.parametrize(
    ("path", "kind", "size"),
    [
        ("/v1/classify", "image/jpeg", 50 * MB + 1),
        ("/v1/classify", FORM, 1000 * MB + 1),
        ("/v1/examples", FORM, 10**12),
        ("/v1/classes", "application/json", 50 * MB + 1),
        (HUB, "application/json", 70 * MB),
    ],
)
def test_a_body_that_is_declared_too_large_is_refused_before_any_of_it_is_sent(server, path, kind, size):
    status, reply = Exchange(server.url, path, content_type=kind, content_length=size).reply()
    assert (status, reply["code"]) == (413, "too_large")


@pytest.mark.parametrize(
    ("path", "kind", "first", "again", "limit"),
    [
        pytest.param("/v1/classify", "image/jpeg", b"", bytes(MB), 50 * MB, id="an image"),
        pytest.param("/v1/examples", FORM, part("image"), bytes(MB), 50 * MB, id="an image in a form"),
        pytest.param("/v1/embed", FORM, b"", part("image") + bytes(MB // 10) + b"\r\n", 27 * MB, id="images"),
        pytest.param("/v1/classes", FORM, part("file"), bytes(MB), 50 * MB, id="a table"),
        pytest.param(HUB, "application/json", b"", bytes(MB), 68 * MB, id="base64"),
    ],
)
def test_a_chunked_upload_without_end_is_refused_soon_after_its_limit(server, path, kind, first, again, limit):
    exchange = Exchange(server.url, path, content_type=kind, transfer_encoding="chunked")
    assert send_without_end(exchange, first, again) < limit + 50 * MB  # The kernel holds some.
    assert exchange.reply()[0] == 413


def test_headers_without_end_are_cut_off(server):
    address = urlsplit(server.url)
    with socket.create_connection((address.hostname, address.port)) as connection, pytest.raises(ConnectionError):
        connection.sendall(b"GET /livez HTTP/1.1\r\nPadding: " + b"x" * 50 * MB)


def test_a_url_that_is_too_long_is_refused_in_the_form_of_every_error(server):
    status, reply = Exchange(server.url, "/v1/classify?labels=" + "x" * 66_000).reply()
    assert (status, reply["code"]) == (400, "bad_request")
    assert "URL is over 65,535 bytes" in reply["error"]


def test_a_client_that_sends_everything_before_it_listens_still_gets_the_refusal(server):
    with pytest.raises(HTTPError) as refusal:
        urllib.request.urlopen(f"{server.url}/v1/classify", bytes(51 * MB))
    with refusal.value as response:
        assert (response.status, json.load(response)["code"]) == (413, "too_large")


def test_too_many_images_are_refused_before_any_is_decoded(server):
    before = photos_seen(server)
    assert server.http.post("/v1/classify", files=[("image", RED)] * 257).status_code == 413
    assert photos_seen(server) == before
    assert len(server.http.post("/v1/classify", files=[("image", RED)] * 256).json()["results"]) == 256


def test_a_small_file_that_claims_a_billion_pixels_is_refused(server):
    header = b"IHDR" + struct.pack("!II", 32_000, 32_000) + RED[24:29]
    bomb = RED[:12] + header + struct.pack("!I", zlib.crc32(header)) + RED[33:]
    reply = server.http.post("/v1/classify", content=bomb)
    assert (reply.status_code, reply.json()["code"]) == (413, "too_large")


TOO_MUCH = {
    "name": lambda: {"name": "x" * 301},
    "name once normalised": lambda: {"name": "\u0958" * 300},
    "text": lambda: {"name": "x", "text": "x" * 40 * MB},
    "phrases": lambda: {"name": "x", "text": ["x"] * 201},
    "attributes": lambda: {"name": "x", "attributes": dict.fromkeys(map(str, range(5001)), 1)},
    "metadata": lambda: {"name": "x", "metadata": {"x": "x" * 64_001}},
    "classes": lambda: list(map(str, range(200_001))),
}


@pytest.mark.parametrize("what", TOO_MUCH)
def test_classes_past_a_limit_are_refused(server, what):
    assert server.http.post("/v1/classes", json=TOO_MUCH[what]()).status_code in (413, 422)


@pytest.mark.parametrize("path", ["/v1/classes", HUB])
@pytest.mark.parametrize("item", [b"[],", b'{"":{}},'])
def test_json_of_millions_of_tiny_values_is_refused_before_it_is_parsed(server, path, item):
    body = b'{"classes":[' + item * (49 * MB // len(item)) + b"0]}"
    assert server.http.post(path, content=body).status_code == 413


def test_too_many_labels_are_refused(server):
    labels = list(map(str, range(1001)))
    assert server.http.post("/v1/classify", content=RED, params={"labels": labels}).status_code == 422


def test_many_200_megapixel_photos_of_50_mb_at_once_are_all_answered_in_bounded_memory(server):
    file = BytesIO()
    Image.new("L", (16_320, 12_240), "white").save(file, "JPEG")
    content = file.getvalue().ljust(50 * MB, b"\0")
    with ThreadPoolExecutor(14) as pool:
        replies = list(pool.map(lambda _: server.http.post("/v1/classify", content=content), range(14)))
    assert [reply.status_code for reply in replies] == [200] * 14
