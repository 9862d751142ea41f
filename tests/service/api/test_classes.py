import json
from urllib.parse import quote

import pytest

from tests import toy

ODD_NAMES = ["AC/DC", "100%", "a%2Fb", 'say "hi"', "<script>x</script>", "=1+1", "青い鳥", "a?b#c", "x/../y", "_"]


def names(api, **query):
    return [each["name"] for each in api.get("/v1/classes", params=query).json()["classes"]]


def test_a_class_counts_from_the_very_next_request(api):
    api.register([{"name": "red"}, {"name": "blue"}])
    assert api.classify(toy.photo("lime"))["unknown"]
    api.register({"name": "lime"})
    assert api.classify(toy.photo("lime"))["label"] == "lime"
    api.delete("/v1/classes/lime").raise_for_status()
    assert api.classify(toy.photo("lime"))["unknown"]


def test_a_merge_keeps_omitted_fields_and_null_clears(api):
    api.register({"name": "Blue Jay", "text": "blue", "parent": "Corvidae", "metadata": {"id": 7}, "reject": True})
    api.register({"name": "blue  JAY", "parent": None, "reject": None})
    stored = api.get("/v1/classes/BLUE JAY").json()
    assert stored["name"] == "Blue Jay"
    assert (stored["text"], stored["parent"], stored["metadata"], stored["reject"]) == ("blue", None, {"id": 7}, False)


def test_names_match_after_unicode_normalisation(api):
    api.register({"name": "Stra\u00dfe Caf\u00e9"})
    assert api.register({"name": "STRASSE CAFE\u0301"})["added"] == []


def test_a_write_that_changes_nothing_keeps_the_revision(api):
    assert [api.register({"name": "red"})["revision"] for _ in range(2)] == [1, 1]


@pytest.mark.parametrize("name", ODD_NAMES)
def test_odd_names_stay_text_in_urls(api, name):
    api.register([{"name": name}, {"name": "other"}])
    path = f"/v1/classes/{quote(name, safe='')}"
    assert api.get(path).json()["name"] == name
    assert names(api, search=name) == [name]
    api.delete(path).raise_for_status()
    assert names(api) == ["other"]


@pytest.mark.parametrize(
    ("body", "advice"),
    [
        ('{"name": "  "}', "give it a name"),
        ('{"text": "red"}', "name"),
        ('{"name": "a", "txet": "red"}', "txet"),
        ('{"name": "a", "attributes": {"size": NaN}}', "finite number"),
        ('{"name": "a", "attributes": {"size": 1e999}}', "finite number"),
        ('{"name": "a", "attributes": {"size": "big"}}', "yes/no"),
        ('{"name": "a", "metadata": {"x": NaN}}', "metadata"),
        ('{"name": "a\\u0000"}', "NUL"),
        ('{"name": "a", "examples": ["a.jpg"]}', "/v1/examples"),
        ('{"name": "GOOD"}', "also at"),
        (json.dumps({"name": "a", "text": "x" * 20_001}), "20000"),
        ('{"name": ', "not valid JSON"),
    ],
)
def test_one_bad_class_refuses_the_whole_list_with_advice(api, body, advice):
    reply = api.post("/v1/classes", content=f'[{{"name": "good"}}, {body}]')
    assert reply.status_code == 422
    assert advice in reply.json()["error"]
    assert names(api) == []


@pytest.mark.parametrize(
    ("attributes", "advice"),
    [
        ({"rr": 50}, "Did you mean 'r'"),
        ({"r": 0.9, "g": 0.1}, "Multiply them by 100"),
        ({"r": 255, "g": 90, "b": 40}, "on that scale"),
        (None, "only by its attributes"),
    ],
)
def test_a_description_that_the_bundle_cannot_use_says_what_to_do(trained_api, attributes, advice):
    reply = trained_api.post("/v1/classes", json={"name": "new", "attributes": attributes})
    assert (reply.status_code, reply.json()["code"]) == (422, "bad_class")
    assert advice in reply.json()["error"]


def test_a_forced_class_is_kept_and_reported(trained_api):
    reply = trained_api.register([{"name": "new", "attributes": {"hue": 3}}, {"name": "S-0"}], force=True)
    assert ["hue" in (each["problem"] or "") for each in reply["classes"]] == [True, False]
    assert "hue" in trained_api.get("/v1/classes/new").json()["problem"]
    assert [each["label"] for each in trained_api.classify(toy.photo("red"))["predictions"]] == ["S-0"]


def test_text_that_the_bundle_ignores_is_pointed_out(trained_api):
    assert "`text`" in trained_api.register({"name": "new", "text": "red", "attributes": {"r": 90}})["warnings"][0]


def test_put_replaces_and_renames_but_keeps_examples(api):
    api.register([{"name": "old", "text": "blue"}, {"name": "taken"}])
    api.add_examples("old", [toy.photo("red")])
    assert api.put("/v1/classes/old", json={"name": "TAKEN"}).status_code == 409
    stored = api.put("/v1/classes/old", json={"name": "new"}).json()
    assert (stored["text"], stored["examples"]) == (None, 1)
    assert api.get("/v1/classes/old").status_code == 404
    assert api.classify(toy.photo("red", 1))["label"] == "new"


def test_a_class_can_be_read_edited_and_sent_back_once(api):
    api.register({"name": "red"})
    read = api.get("/v1/classes/red")
    edit = {"json": {**read.json(), "text": "ruby"}, "headers": {"If-Match": read.headers["ETag"]}}
    assert api.put("/v1/classes/red", **edit).status_code == 200
    assert api.put("/v1/classes/red", **edit).status_code == 412
    assert api.delete("/v1/classes/red", headers=edit["headers"]).status_code == 412


def test_paging_is_in_order_of_name(api):
    api.register(["c", "A", "b", "D"])
    page = api.get("/v1/classes", params={"offset": 1, "limit": 2}).json()
    assert (page["total"], [each["name"] for each in page["classes"]]) == (4, ["b", "c"])


def test_a_dry_run_lists_the_changes_and_makes_none(api):
    api.register(["same", "edited", "gone"])
    reply = api.register(["same", {"name": "edited", "text": "x"}, "new"], dry_run=True, sync=True)
    assert (reply["added"], reply["changed"], reply["removed"], reply["revision"]) == (["new"], ["edited"], ["gone"], 1)
    assert names(api) == ["edited", "gone", "same"]


def test_sync_spares_classes_with_examples_until_told_otherwise(api):
    api.register(["plain"])
    api.add_examples("pictured", [toy.photo("red")])
    reply = api.register(["new"], sync=True)
    assert (reply["removed"], reply["kept"]) == (["plain"], ["pictured"])
    assert api.register(["new"], sync=True, discard_examples=True)["removed"] == ["pictured"]
    assert api.post("/v1/classes", json=[], params={"sync": True}).status_code == 422
    assert names(api) == ["new"]


def test_a_table_says_how_its_columns_were_read(trained_api):
    table = "Name;R;g;b;id\nnew;90,5;10;;007\n"
    reply = trained_api.post("/v1/classes", files={"file": ("shades.csv", table)}).json()
    assert reply["columns"] == {"Name": "name", "R": "attribute", "g": "attribute", "b": "attribute", "id": "metadata"}
    stored = trained_api.get("/v1/classes/new").json()
    assert (list(stored["attributes"].values()), stored["metadata"]) == ([90.5, 10], {"id": "007"})


def test_an_error_in_a_table_names_its_row(trained_api):
    reply = trained_api.post("/v1/classes", files={"file": ("shades.csv", "name,r\nfine,50\nwrong,9000\n")})
    assert "shades.csv, row 3" in reply.json()["error"]
    assert names(trained_api) == []


def test_the_reply_names_a_class_that_can_hardly_be_told_from_the_new_one(api, trained_api):
    api.register(["red", "blue"])
    assert [(each["name"], each["like"]) for each in api.register(["reds", "lime"])["similar"]] == [("reds", "red")]
    trained_api.register([each.model_dump() for each in toy.shades(36)[30:]])
    twin = {"name": "twin", "attributes": toy.shades(36)[31].attributes}
    assert [each["like"] for each in trained_api.register(twin)["similar"]] == ["S-31"]


def test_a_misspelt_parameter_does_not_write_to_the_default_collection(toy_server):
    assert toy_server.http.post("/v1/classes?colection=shop", json={"name": "red"}).status_code == 422


def test_collections_are_independent_and_keep_their_thresholds(api, toy_server, collection):
    api.register(["red", "orange"])
    assert toy_server.http.get("/v1/classes", params={"collection": f"not {collection}"}).json()["total"] == 0
    api.put(f"/v1/collections/{collection}", json={"min_score": 1}).raise_for_status()
    api.put(f"/v1/collections/{collection}", json={"min_familiarity": -1}).raise_for_status()
    listed = {each["name"]: each for each in api.get("/v1/collections").json()["collections"]}
    assert listed[collection] == {
        "name": collection,
        "revision": 3,
        "classes": 2,
        "min_score": 1,
        "min_familiarity": -1,
    }
    assert api.classify(toy.photo("red"))["reason"] == "ambiguous"


def test_a_collection_made_again_has_none_of_its_old_classes(api, collection):
    api.register(["red"])
    api.classify(toy.photo("red"))
    api.delete(f"/v1/collections/{collection}").raise_for_status()
    assert api.delete(f"/v1/collections/{collection}").status_code == 404
    api.register(["blue"])
    assert [each["label"] for each in api.classify(toy.photo("red"))["predictions"]] == ["blue"]


@pytest.mark.parametrize(
    "request_body",
    [
        {"files": {"file": (None, "classes.csv")}},
        {"data": {"name": "cat"}},
        {"content": "classes.json", "headers": {"Content-Type": "application/json"}},
        {"content": "'{name:cat}'\n'{name:dog}'", "headers": {"Content-Type": "application/json"}},
        {"content": '\ufeff{"name": "cat", "txet": "furry"}'},
    ],
)
def test_a_mistyped_curl_command_changes_nothing(api, request_body):
    api.register(["red"])
    assert api.post("/v1/classes", params={"sync": True}, **request_body).status_code == 422
    assert names(api) == ["red"]


def test_a_tables_empty_cells_erase_nothing(trained_api):
    trained_api.register({"name": "new", "text": "x", "attributes": {"r": 90, "g": 20}, "metadata": {"by": "hand"}})
    trained_api.post("/v1/classes", content="name,text,R,g,b,id\nnew,,10,,70,7\n").raise_for_status()
    stored = trained_api.get("/v1/classes/new").json()
    assert {name.lower(): value for name, value in stored["attributes"].items()} == {"r": 10, "g": 20, "b": 70}
    assert (stored["text"], stored["metadata"]) == ("x", {"by": "hand", "id": "7"})


def test_a_saved_listing_imports_as_the_same_classes(api):
    api.register({"name": "red", "text": ["a", "b"]})
    assert api.post("/v1/classes", files={"file": ("saved.json", api.get("/v1/classes").text)}).json()["changed"] == []


def test_new_attributes_for_a_seen_class_come_with_a_warning(trained_api):
    trained_api.register("S-1")
    assert "training photos" in trained_api.register({"name": "S-1", "attributes": {"r": 50}})["warnings"][0]
