"""A bundle and a registry as format 1 stores them, written out here so that no later change can move them too.

When a format changes, add its new version beside these and leave them as they are.
"""

import hashlib
import json
import sqlite3
from contextlib import closing

import numpy as np
import pytest
from tokenizers import Tokenizer, models, pre_tokenizers

from firstsight_models.graph import Graph
from tests import toy
from tests.processes import serving

MANIFEST_1 = {
    "format": 1,
    "backbone": {
        "name": "mean colour",
        "source": "test",
        "licence": "none",
        "width": 3,
        "preprocessing": {"size": 8, "resample": "bicubic", "crop": 0.9},
    },
    "text": {"source": "test", "licence": "none", "width": 3, "max_tokens": 8, "joint": True},
    "use": ["name", "text", "attributes", "parent"],
    "method": {"name": "any", "reads": ["attributes"], "settings": {"ridge": 0.1}},
    "attributes": [{"name": name, "min": 0, "max": 1, "no": 0, "yes": 1} for name in "rgb"],
    "ancestors": ["Colours"],
    "seen": ["Tomato"],
    "calibration": {"phrase_weight": 2, "example_weight": 1, "phrase_threshold": 2, "prototype_threshold": 0.9},
    "fingerprint": "0123456789abcdef",
}

REGISTRY_1 = """
CREATE TABLE alembic_version (version_num VARCHAR(32) NOT NULL PRIMARY KEY);
CREATE TABLE collections ("key" TEXT NOT NULL PRIMARY KEY, name TEXT NOT NULL, revision BIGINT NOT NULL,
    thresholds TEXT NOT NULL);
CREATE TABLE revisions (collection TEXT NOT NULL REFERENCES collections ("key") ON DELETE CASCADE,
    revision BIGINT NOT NULL, stamp TEXT NOT NULL, PRIMARY KEY (collection, revision));
CREATE TABLE classes (id TEXT NOT NULL PRIMARY KEY,
    collection TEXT NOT NULL REFERENCES collections ("key") ON DELETE CASCADE, "key" TEXT, description TEXT,
    revision BIGINT NOT NULL);
CREATE UNIQUE INDEX classes_by_key ON classes (collection, "key");
CREATE INDEX classes_by_revision ON classes (collection, revision);
CREATE TABLE examples (id TEXT NOT NULL PRIMARY KEY, class_id TEXT NOT NULL REFERENCES classes (id) ON DELETE CASCADE,
    digest TEXT NOT NULL, revision BIGINT NOT NULL, photo BLOB NOT NULL);
CREATE UNIQUE INDEX examples_by_class ON examples (class_id, digest);
CREATE TABLE vectors (class_id TEXT NOT NULL REFERENCES classes (id) ON DELETE CASCADE, source TEXT NOT NULL,
    fingerprint TEXT NOT NULL, data BLOB NOT NULL, PRIMARY KEY (class_id, source, fingerprint));
INSERT INTO alembic_version VALUES ('1');
INSERT INTO collections VALUES ('shop', 'Shop', 3, '{"min_score":0.25,"min_familiarity":-0.5}');
INSERT INTO revisions VALUES ('shop', 3, 'stamp');
INSERT INTO classes VALUES ('a', 'shop', 'ruby', '{"name":"Ruby","text":["red"],"attributes":{"shiny":true,"size":2.5},
    "parent":"Gems > Corundum","metadata":{"sku":"007"},"reject":true}', 1);
INSERT INTO classes VALUES ('b', 'shop', 'sku-1', '{"name":"SKU-1"}', 2);
INSERT INTO classes VALUES ('c', 'shop', NULL, NULL, 3);
"""


def write_bundle_1(folder):
    folder.mkdir()
    backbone, text, query, describe = (Graph() for _ in range(4))
    pixels = backbone("Cast", backbone.input("pixels", ["batch", 8, 8, 3], np.uint8), to=1)
    backbone.output("features", backbone.unit(backbone("ReduceMean", pixels, [1, 2], keepdims=0)), ["batch", 3])
    words = text("Gather", np.eye(2, 3, -1), text.input("tokens", ["batch", "length"], np.int64))
    text.output("vector", text.unit(text("ReduceSum", words, [1], keepdims=0)), ["batch", 3])
    query.output("query", query("Mul", query.input("features", ["batch", 3]), 3.0), ["batch", 3])
    for name in ("row", "prototype"):
        describe.output(name, describe.input("attributes", [3]), [3])
    for name, value in {"bias": 0.5, "worth": 2.0, "allowance": 0.5}.items():
        describe.output(name, describe("Identity", value), [])
    for name, graph in {"backbone": backbone, "text": text, "query": query, "describe": describe}.items():
        (folder / f"{name}.onnx").write_bytes(graph.serialize())
    tokenizer = Tokenizer(models.WordLevel({"?": 0, "red": 1}, "?"))
    tokenizer.pre_tokenizer = pre_tokenizers.Whitespace()
    tokenizer.save(str(folder / "tokenizer.json"))
    arrays = {"row": [[1, 0, 0]], "prototype": [[1, 0, 0]], "bias": [0], "worth": [10], "allowance": [0]}
    arrays |= {"precision": np.eye(3), "attributes": np.eye(3)}
    np.savez(folder / "arrays.npz", **{name: np.array(array, np.float32) for name, array in arrays.items()})
    classes = [{"name": "Tomato"}, {"name": "Grape", "text": "red", "attributes": {"r": 0.5, "g": False, "b": 1}}]
    (folder / "classes.json").write_text(json.dumps(classes))
    checksums = {path.name: hashlib.sha256(path.read_bytes()).hexdigest() for path in folder.iterdir()}
    (folder / "manifest.json").write_text(json.dumps({**MANIFEST_1, "checksums": checksums}))
    return folder


def test_a_bundle_of_format_1_gives_the_scores_that_it_always_gave(tmp_path):
    pure_red = b"P6 1 1 255 \xff\x00\x00"
    with serving(write_bundle_1(tmp_path / "bundle"), tmp_path / "registry.db") as server:
        [result] = server.http.post("/v1/classify", content=pure_red).json()["results"]
    # Grape: phrase 2 * 1, row 3 * 0.5, bias 0.5. Tomato: stand-in phrase 2 * (0.165 + 0.3 * 0.03 / 10), row 3 * 1.
    grape = 1 / (1 + np.exp(3.3318 - 4))
    assert [(each["label"], each["seen"]) for each in result["predictions"]] == [("Grape", False), ("Tomato", True)]
    assert (result["predictions"][0]["score"], result["familiarity"]) == pytest.approx((grape, 0.1), abs=1e-4)


def test_a_registry_of_schema_1_opens_whole(toy_bundle, tmp_path):
    photo = toy.photo("teal", kind="JPEG")
    with closing(sqlite3.connect(tmp_path / "registry.db")) as database, database:
        database.executescript(REGISTRY_1)
        database.execute("INSERT INTO examples VALUES ('e', 'b', ?, 2, ?)", [hashlib.sha256(photo).hexdigest(), photo])
    with serving(toy_bundle, tmp_path / "registry.db") as server:
        server.http.params = {"collection": "shop"}
        ruby, coded = server.http.get("/v1/classes").json()["classes"]
        shop = server.http.get("/v1/collections").json()["collections"][-1]
        assert server.http.get("/v1/examples/e").content == photo
        assert server.http.post("/v1/classify", content=toy.photo("teal", 1)).json()["results"][0]["label"] == "SKU-1"
        assert server.http.post("/v1/classes", json={"name": "new"}).json()["revision"] == 4
    assert (ruby["text"], ruby["attributes"], ruby["reject"]) == (["red"], {"shiny": True, "size": 2.5}, True)
    assert (ruby["parent"], ruby["metadata"], coded["examples"]) == ("Gems > Corundum", {"sku": "007"}, 1)
    assert (shop["name"], shop["min_score"], shop["min_familiarity"]) == ("Shop", 0.25, -0.5)
