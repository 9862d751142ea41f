import json
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer
from threading import Thread

import pytest

from firstsight.classifier import Classifier
from firstsight.client import Client, ServerError
from firstsight.errors import BadClassError, BadImageError, UnavailableError
from tests import toy


@pytest.fixture
def client(toy_server, collection):
    with Client(toy_server.url, collection=collection) as opened:
        yield opened


@contextmanager
def answering(*statuses):
    """A server that gives these statuses in turn, and the bodies that it was sent."""
    remaining, bodies = list(statuses), []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            bodies.append(self.rfile.read(int(self.headers["Content-Length"])))
            self.send_response(remaining.pop(0))
            self.send_header("Retry-After", "0")
            self.end_headers()
            self.wfile.write(json.dumps({"revision": 1, "ids": ["x"]}).encode())

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        Thread(target=server.serve_forever, args=[0.01]).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}", bodies
        finally:
            server.shutdown()


def test_a_busy_server_is_tried_again_with_the_whole_photo():
    with answering(429, 503, 200) as (url, bodies), Client(url) as client:
        assert client.add_examples("red", [toy.photo("red")]).ids == ["x"]
    assert [toy.photo("red") in body for body in bodies] == [True] * 3


@pytest.mark.parametrize(("status", "patience"), [(429, 0), (500, 60)])
def test_other_failures_and_spent_patience_are_raised(status, patience):
    with answering(status) as (url, _), Client(url, patience=patience) as client, pytest.raises(ServerError) as raised:
        client.add_examples("red", [b"photo"])
    assert raised.value.status == status


def test_a_server_that_has_gone_is_a_clear_error():
    with answering() as (url, _):
        pass
    with Client(url) as client, pytest.raises(UnavailableError, match="firstsight serve"):
        client.info()


def test_a_refusal_carries_its_code_and_request_id(client, toy_server):
    with pytest.raises(ServerError, match="no class 'nothing'") as raised:
        client.get_class("nothing")
    assert (raised.value.status, raised.value.code, len(raised.value.request_id)) == (404, "not_found", 32)


def test_the_client_reaches_every_part_of_a_class(client):
    client.register([{"name": "AC/DC 100%", "text": "red", "metadata": {"a": 1}}, "blue"])
    client.register([{"name": "ac/dc 100%", "parent": "Bands"}])
    [example] = client.add_examples("AC/DC 100%", [toy.photo("red")]).ids
    assert (client.get_class("AC/DC 100%").text, list(client.example_ids("AC/DC 100%"))) == ("red", [example])
    assert client.classify(client.example_photo(example)).predictions[0].metadata == {"a": 1}
    client.delete_example(example)
    assert client.replace_class("AC/DC 100%", "renamed").text is None
    client.delete_class("blue")
    assert [(each.name, each.examples) for each in client.classes()] == [("renamed", 0)]


def test_all_classes_are_listed_past_one_page(client):
    client.register([f"class {number:04}" for number in range(1200)])
    assert [each.name for each in client.classes()] == [f"class {number:04}" for number in range(1200)]


def test_a_classifier_in_process_answers_as_the_server_does(client, toy_bundle):
    classifier = Classifier(toy_bundle)
    for either in (client, classifier):
        either.register(["red", {"name": "SKU-1", "text": "orange"}, "gone"])
        either.add_examples("SKU-1", [toy.photo("orange", 1)])
        either.delete_class("gone")
    served, local = (either.classify(toy.photo((255, 90, 0))) for either in (client, classifier))
    assert (served.label, served.predictions) == (local.label, local.predictions)
    assert client.embed(toy.photo("red")) == classifier.embed(toy.photo("red")).tolist()


def test_a_classifier_refuses_what_the_server_refuses(trained_bundle, tmp_path):
    classifier = Classifier(trained_bundle)
    with pytest.raises(BadClassError, match="no attribute 'hue'"):
        classifier.register([{"name": "fine", "attributes": {"r": 50}}, {"name": "new", "attributes": {"hue": 3}}])
    with pytest.raises(BadImageError, match=r"missing\.jpg"):
        classifier.classify(tmp_path / "missing.jpg")
    assert len(classifier.scorer.entries) == 36


def test_a_lone_class_photo_label_or_table_is_taken_whole(client, toy_bundle, tmp_path):
    (tmp_path / "classes.csv").write_text("name\nblue\n")
    (tmp_path / "red.png").write_bytes(toy.photo("red"))
    for either in (client, Classifier(toy_bundle)):
        for classes in ({"name": "red", "text": "ruby"}, "lime", str(tmp_path / "classes.csv")):
            either.register(classes)
        either.add_examples("red", str(tmp_path / "red.png"))
        assert {each.label for each in either.classify(toy.photo("red")).predictions} == {"red", "lime", "blue"}
        assert [each.label for each in either.classify(toy.photo("red"), labels="red").predictions] == ["red"]
