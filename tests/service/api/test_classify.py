import base64
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from huggingface_hub import InferenceClient
from huggingface_hub.errors import HfHubHTTPError

from tests import toy

JPEG = toy.photo("red", kind="JPEG")
BAD_IMAGES = [(JPEG[: len(JPEG) - 40], "ends early"), (b"", "is empty"), (b"some text", "not an image")]


def scores(result):
    return {each["label"]: each["score"] for each in result["predictions"]}


@pytest.fixture
def colours(api):
    api.register(["red", "orange", "blue", "lime"])
    return api


def test_an_empty_collection_gives_409_in_the_form_of_every_error(api):
    reply = api.post("/v1/classify", content=toy.photo("red"))
    assert reply.status_code == 409
    assert reply.json().keys() == {"error", "code", "request_id"}
    assert reply.json()["request_id"] == reply.headers["X-Request-ID"]
    assert api.get("/nowhere").json().keys() == reply.json().keys()


def test_scores_are_probabilities_in_falling_order(colours):
    ranked = scores(colours.classify(toy.photo("red")))
    assert list(ranked)[:2] == ["red", "orange"]
    assert sum(ranked.values()) == pytest.approx(1)
    assert scores(colours.classify(toy.photo("red"), top_k=1)) == {"red": ranked["red"]}


@pytest.mark.parametrize(("content", "cause"), BAD_IMAGES)
def test_a_bad_image_is_named_and_disturbs_no_other(colours, content, cause):
    alone = colours.post("/v1/classify", files={"image": ("b.jpg", content)})
    assert (alone.status_code, alone.json()["code"]) == (422, "bad_image")
    assert alone.json()["error"].startswith("b.jpg") and cause in alone.json()["error"]  # noqa: PT018

    files = [("image", ("b.jpg", content)), ("image", ("青.heic", JPEG, "text/plain"))]
    bad, good = colours.post("/v1/classify", files=files).json()["results"]
    assert (bad["filename"], bad["code"], good["filename"], good["label"]) == ("b.jpg", "bad_image", "青.heic", "red")


def test_good_and_bad_requests_at_once_each_get_their_own_answer(colours):
    bodies = [toy.photo("red"), b"not a photo", toy.photo("blue")] * 10
    with ThreadPoolExecutor(10) as pool:
        replies = list(pool.map(lambda body: colours.post("/v1/classify", content=body).json(), bodies))
    assert [reply.get("code") or reply["results"][0]["label"] for reply in replies] == ["red", "bad_image", "blue"] * 10


def test_many_photos_come_back_in_order(colours):
    wanted = ["red", "blue", "lime"] * 20
    files = [("image", (f"{number}.png", toy.photo(colour, number))) for number, colour in enumerate(wanted)]
    results = colours.post("/v1/classify", files=files).json()["results"]
    assert [(each["filename"], each["label"]) for each in results] == [(f"{n}.png", c) for n, c in enumerate(wanted)]


def test_a_form_with_another_field_says_which_to_use(colours):
    reply = colours.post("/v1/classify", files={"file": ("a.png", toy.photo("red"))})
    assert reply.status_code == 422
    assert "`image`" in reply.json()["error"]


def test_a_form_that_is_cut_off_is_refused(colours):
    body = b'--b\r\nContent-Disposition: form-data; name="image"; filename="a.png"\r\n\r\n' + toy.photo("red")
    headers = {"Content-Type": "multipart/form-data; boundary=b"}
    assert colours.post("/v1/classify", content=body, headers=headers).status_code == 400
    assert colours.post("/v1/classify", content=body + b"\r\n--b--\r\n", headers=headers).status_code == 200


def test_one_class_and_an_unrelated_photo_is_unknown_unless_that_is_turned_off(api):
    api.register(["red"])
    result = api.classify(toy.photo("cyan"))
    assert (result["label"], result["unknown"], result["reason"]) == (None, True, "unfamiliar")
    assert scores(result) == {"red": 1}
    assert api.classify(toy.photo("cyan"), unknown=False)["label"] == "red"


def test_a_close_call_is_ambiguous_under_min_score(colours):
    between = toy.photo((255, 82, 0))
    assert not colours.classify(between)["unknown"]
    assert colours.classify(between, min_score=0.99)["reason"] == "ambiguous"


def test_a_match_with_a_reject_class_is_unknown(colours):
    colours.register({"name": "orange", "reject": True})
    assert colours.classify(toy.photo("orange"))["reason"] == "rejected"


def test_metadata_comes_back_and_changes_no_score(colours):
    before = scores(colours.classify(toy.photo("red")))
    colours.register({"name": "red", "metadata": {"note": "blue", "empty": None}})
    result = colours.classify(toy.photo("red"))
    assert result["predictions"][0]["metadata"] == {"note": "blue", "empty": None}
    assert scores(result) == before


def test_labels_are_the_only_candidates_and_a_registered_one_uses_its_class(api):
    assert api.classify(toy.photo("blue"), labels=["red", "blue", "BLUE"])["label"] == "blue"
    api.register([{"name": "SKU-1", "text": "lime"}, {"name": "red"}])
    assert list(scores(api.classify(toy.photo("lime"), labels=["blue", "sku-1"]))) == ["SKU-1", "blue"]
    assert api.get("/v1/classes").json()["total"] == 2


@pytest.mark.parametrize(
    "description",
    [
        {"text": "lime"},
        {"text": ["red herring", "lime"]},
        {"text": "Nothing to see here. " * 30 + "It is lime."},
        {"attributes": {"lime": "yes", "blue": False}},
    ],
)
def test_a_class_named_by_a_code_is_found_by_its_description(api, description):
    api.register(["blue", "yellow", {"name": "SKU-1037", **description}])
    assert api.classify(toy.photo("lime"))["label"] == "SKU-1037"
    assert api.classify(toy.photo("blue"))["label"] == "blue"


def test_among_limits_the_candidates_to_seen_or_unseen(trained_server):
    def seen_flags(among):
        reply = trained_server.http.post("/v1/classify", content=toy.photo("red"), params={"among": among, "top_k": 99})
        return [each["seen"] for each in reply.json()["results"][0]["predictions"]]

    assert (seen_flags("seen"), seen_flags("unseen"), len(seen_flags("all"))) == ([True] * 30, [False] * 6, 36)


def test_a_few_yes_no_traits_describe_a_class(trained_api):
    trained_api.register([{"name": f"more {channel}", "attributes": {channel: True}} for channel in "rgb"])
    assert trained_api.classify(toy.photo((110, 110, 200)), unknown=False)["label"] == "more b"


def test_an_ancestor_has_the_probability_of_its_descendants(api):
    api.register([{"name": "red", "parent": "All > Warm"}, {"name": "orange", "parent": "warm"}, {"name": "blue"}])
    result = api.classify(toy.photo((255, 60, 0)))
    ranked = scores(result)
    assert [each["label"] for each in result["ancestors"]] == ["All", "Warm"]
    assert [each["score"] for each in result["ancestors"]] == pytest.approx([ranked["red"], 1 - ranked["blue"]])


def test_an_explanation_adds_up_to_the_real_margin(api):
    api.register([{"name": "SKU-1", "text": ["red", "blue"]}, "orange"])
    [example] = api.add_examples("SKU-1", [toy.photo("red", 1)])["ids"]
    result = api.classify(toy.photo((255, 60, 0)), explain=True)
    why, ranked = result["explanation"], scores(result)
    assert why["runner_up"] == "orange"
    assert why["margin"] == pytest.approx(np.log(ranked["SKU-1"] / ranked["orange"]), abs=1e-3)
    assert [each["name"] for each in why["terms"]] == ["phrase", "examples"]
    assert [each["name"] for each in why["phrases"]] == ["red"]
    assert why["nearest_example"]["id"] == example


def test_an_explanation_names_the_attribute_that_decides(trained_api):
    reddish, dull = {"r": 80, "g": 40, "b": 40}, {"r": 30, "g": 40, "b": 45}
    trained_api.register([{"name": "reddish", "attributes": reddish}, {"name": "dull", "attributes": dull}])
    why = trained_api.classify(toy.photo((204, 102, 102)), explain=True)["explanation"]
    assert why["attributes"][0]["name"] == "more r"
    assert why["attributes"][0]["effect"] == pytest.approx(why["margin"], rel=0.2)


def test_embeddings_have_unit_length_and_need_no_classes(api):
    [result] = api.post("/v1/embed", files={"image": ("a.png", toy.photo("red"))}).json()["results"]
    assert (result["filename"], len(result["embedding"])) == ("a.png", toy.WIDTH)
    assert np.linalg.norm(result["embedding"]) == pytest.approx(1)


def test_hugging_faces_own_client_works_unchanged(toy_server):
    client = InferenceClient(f"{toy_server.url}/v1/hf/zero-shot-image-classification", token="none")
    plain = client.zero_shot_image_classification(toy.photo("blue"), ["Red", "Blue"])
    worded = client.zero_shot_image_classification(toy.photo("blue"), ["Red", "Blue"], hypothesis_template="a {} thing")
    assert [each.label for each in plain] == [each.label for each in worded] == ["Blue", "Red"]
    assert sum(each.score for each in plain) == pytest.approx(1)
    with pytest.raises(HfHubHTTPError, match="not an image"):
        client.zero_shot_image_classification(b"some text", ["red", "blue"])
    with pytest.raises(HfHubHTTPError, match="candidate_labels"):
        client.zero_shot_image_classification(toy.photo("blue"), ["red", " "])


def test_the_hugging_face_route_fetches_no_url_and_takes_data_urls(api, toy_server):
    def ask(inputs):
        body = {"inputs": inputs, "parameters": {"candidate_labels": ["red", "blue"]}}
        return api.post("/v1/hf/zero-shot-image-classification", json=body).json()

    assert "fetches nothing" in ask(f"{toy_server.url}/photo.jpg")["error"]
    assert ask("data:image/png;base64," + base64.b64encode(toy.photo("red")).decode())[0]["label"] == "red"
