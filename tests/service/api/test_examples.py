from io import BytesIO

import pytest
from PIL import Image

from tests import toy


def test_examples_alone_make_a_class_among_named_ones(api):
    api.register(["red", "blue", "yellow"])
    api.add_examples("SKU-7", [toy.photo("teal")])
    labels = [api.classify(toy.photo(colour, 5))["label"] for colour in ("teal", "red", "blue", "yellow", "magenta")]
    assert labels == ["SKU-7", "red", "blue", "yellow", None]


def test_examples_alone_make_a_class_for_a_trained_bundle(trained_api):
    shades = toy.shades(36)
    trained_api.register([each.model_dump() for each in shades[:30]])
    trained_api.add_examples("new", [toy.photo("white", seed) for seed in range(3)])
    assert trained_api.classify(toy.photo("white", 9))["label"] == "new"
    assert trained_api.classify(toy.photo(toy.colour_of(shades[0])))["label"] == "S-0"


def test_examples_correct_a_wrong_description(trained_api):
    wrong, right = {"r": 30, "g": 30, "b": 60}, {"r": 60, "g": 60, "b": 60}
    trained_api.register([{"name": "wrong", "attributes": wrong}, {"name": "right", "attributes": right}])
    assert trained_api.classify(toy.photo((200, 190, 90)), unknown=False)["label"] == "right"
    trained_api.add_examples("wrong", [toy.photo((200, 190, 90), seed) for seed in range(1, 20)])
    assert trained_api.classify(toy.photo((200, 190, 90)))["label"] == "wrong"


def test_deleting_an_example_restores_the_scores(api):
    api.register(["red", "orange"])
    before = api.classify(toy.photo("red"))
    [example] = api.add_examples("orange", [toy.photo("red", 1)])["ids"]
    assert api.classify(toy.photo("red")) != before
    api.delete(f"/v1/examples/{example}").raise_for_status()
    assert api.classify(toy.photo("red")) == before
    assert api.get(f"/v1/examples/{example}").status_code == 404


def test_the_same_photo_is_kept_once(api):
    first = api.add_examples("red", [toy.photo("red")] * 2)
    again = api.add_examples("RED", [toy.photo("red")])
    assert first["ids"] == again["ids"] * 2
    assert first["revision"] == again["revision"]
    assert api.get("/v1/examples", params={"class": "red"}).json()["examples"] == [
        {"id": first["ids"][0], "class": "red"}
    ]


def test_one_bad_photo_adds_nothing(api):
    files = [("image", ("good.png", toy.photo("red"))), ("image", ("bad.png", b"text"))]
    reply = api.post("/v1/examples", data={"class": "red"}, files=files)
    assert (reply.status_code, reply.json()["error"][:7]) == (422, "bad.png")
    assert api.get("/v1/classes").json()["total"] == 0


@pytest.mark.parametrize("form", [{}, {"class": " "}, {"class": ["a", "b"]}])
def test_examples_need_exactly_one_class(api, form):
    assert api.post("/v1/examples", data=form, files={"image": ("a.png", toy.photo("red"))}).status_code == 422


def test_a_stored_example_is_small_and_has_no_metadata(api):
    exif, file = Image.Exif(), BytesIO()
    exif[0x010F] = "A camera maker"
    Image.new("RGB", (3000, 2000), "red").save(file, "JPEG", exif=exif)
    [example] = api.add_examples("red", [file.getvalue()])["ids"]
    stored = api.get(f"/v1/examples/{example}").content
    assert Image.open(BytesIO(stored)).size == (672, 448)
    assert b"camera" not in stored


def test_an_example_is_out_of_reach_from_another_collection(api, toy_server):
    [example] = api.add_examples("red", [toy.photo("red")])["ids"]
    assert toy_server.http.get(f"/v1/examples/{example}").status_code == 404
    assert toy_server.http.delete(f"/v1/examples/{example}").status_code == 404
    assert api.get("/v1/examples").json()["total"] == 1


def test_one_example_corrects_its_own_photo_against_the_training_photos(trained_api):
    shades = toy.shades(36)[:30]
    photo = toy.photo(toy.colour_of(shades[0]))
    trained_api.register([each.name for each in shades])
    runner_up = trained_api.classify(photo)["predictions"][1]["label"]
    trained_api.add_examples(runner_up, [photo])
    assert trained_api.classify(photo)["label"] == runner_up
