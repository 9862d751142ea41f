import json
import tracemalloc

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from firstsight.errors import InvalidError
from firstsight_models.backbones import word_vectors
from firstsight_models.backbones.prepared import prepare_for_features
from firstsight_models.backbones.word_files import read_vectors
from firstsight_models.commands.evaluate import evaluate
from firstsight_models.commands.train import train
from tests.processes import serving

WORDS = {"Blue": [9, 9, 9], "blue": [3, 0, 0], "Jay": [0, 4, 0], "café": [0, 0, 2], ". . .": [1, 1, 1], "s": [5, 5, 5]}


@pytest.fixture(autouse=True)
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("FIRSTSIGHT_CACHE", str(tmp_path / "cache"))


def glove(words):
    return "".join(f"{word} {' '.join(map(str, map(float, vector)))}\n" for word, vector in words.items()).encode()


def header(words):
    return f"{len(words)} {len(next(iter(words.values())))}\n".encode()


def binary(words, end=b"\n"):
    entries = (word.replace(" ", "_").encode() + b" " + np.array(each, "<f4").tobytes() for word, each in words.items())
    return header(words) + b"".join(entry + end for entry in entries)


FORMATS = {
    "glove": glove,
    "word2vec text": lambda words: header(words) + glove(words).replace(b"\n", b" \n"),
    "saved on Windows": lambda words: b"\xef\xbb\xbf" + (header(words) + glove(words) + b"\n").replace(b"\n", b"\r\n"),
    "old Mac line ends": lambda words: (header(words) + glove(words)).replace(b"\n", b"\r"),
    "word2vec binary": binary,
    "binary without line ends": lambda words: binary(words, b""),
}


def encoder_of(tmp_path, content):
    (tmp_path / "vectors").write_bytes(content)
    return prepare_for_features("features", 1, tmp_path / "vectors").phrase_encoder()


@pytest.mark.parametrize("form", FORMATS)
def test_a_phrase_is_the_mean_of_its_known_words(tmp_path, form):
    encoder = encoder_of(tmp_path, FORMATS[form](WORDS))
    phrases = ["blue jay", "BLUE-Jay", "blue_jay", "the Blue+Jay's", "Cafe\u0301", "zebra", "?"]
    expected = [[0.6, 0.8, 0]] * 4 + [[0, 0, 1], [0, 0, 0], [0, 0, 0]]
    np.testing.assert_allclose(encoder.vectors(phrases), expected, atol=1e-6)


@settings(max_examples=60)
@given(
    st.dictionaries(
        st.text(st.characters(categories=["L", "N", "P"], include_characters="\xa0\x85"), min_size=1, max_size=6),
        st.lists(st.floats(-100, 100, width=32), min_size=3, max_size=3),
        max_size=5,
    ),
    st.sampled_from(list(FORMATS)),
)
def test_every_format_gives_back_what_was_written(tmp_path_factory, words, form):
    words, path = {"the": [0.5, 0, 1], **words}, tmp_path_factory.getbasetemp() / "written"
    path.write_bytes(FORMATS[form](words))
    assert {word: vector.tolist() for word, vector in read_vectors(path)} == words


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "no vector"),
        (b"a 1.5 2.5\nb 1.5\n", "line 2: expected a word and 2 numbers"),
        (b"a 1.5 2.5\nb 1.5 2.5 3.5\n", "line 2: .* it has 3 values"),
        (b"a 1 2\nb 1 2 3\n", "line 2: .* it has 3 values"),
        (b"a 1,5 2,5\n", "line 1: .*'1,5'"),
        (b"a 1.5 nan\n", "'a' holds NaN"),
        (b"a 1.5 inf\n", "'a' holds NaN or infinity"),
        (b"-0.5 1.5 2.5\n", "Put each word before its vector"),
        (b"3 2\na 1.5 2.5\n", "has 1 words, but its first line says 3"),
        (binary(WORDS)[:-5], "ends in the middle"),
        (b"PK\x03\x04", "Unpack it"),
        (glove(WORDS).decode().encode("utf-16"), "save it as UTF-8"),
    ],
)
def test_a_bad_file_is_refused_with_its_cause(tmp_path, content, message):
    with pytest.raises(InvalidError, match=message):
        encoder_of(tmp_path, content)


def test_the_table_is_held_once(tmp_path):
    table = np.random.default_rng(0).normal(size=(3000, 1000))
    (tmp_path / "vectors").write_bytes(binary({f"w{number}": row for number, row in enumerate(table)}))
    tracemalloc.start()
    word_vectors.write(tmp_path, tmp_path / "vectors")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1.3 * 4 * table.size


def test_word_vectors_describe_unseen_classes_and_a_name_they_lack_is_reported(tmp_path, capsys):
    random = np.random.default_rng(0)
    words = {f"word{number}": random.normal(size=6) for number in range(30)}
    names = np.repeat([*words, "Zork"], 4)
    features = np.array([words.get(name, np.ones(6)) for name in names]) + random.normal(0, 0.05, (len(names), 6))
    (tmp_path / "glove.txt").write_bytes(glove(words))
    (tmp_path / "classes.csv").write_text("\n".join(["name", *words, "Zork"]))
    np.savez(tmp_path / "train.npz", features=features[:104], labels=names[:104])
    np.savez(tmp_path / "test.npz", features=features[104:], labels=names[104:])

    train(tmp_path / "train.npz", tmp_path / "bundle", tmp_path / "classes.csv", word_vectors=tmp_path / "glove.txt")
    assert "will never be predicted: 'Zork'" in capsys.readouterr().err
    evaluate(tmp_path / "test.npz", tmp_path / "bundle", as_json=True)
    assert json.loads(capsys.readouterr().out)["zsl"] == 80  # All of the five but Zork.

    with serving(tmp_path / "bundle", tmp_path / "registry.db") as server:
        refused = server.http.post("/v1/classes", json={"name": "Grue", "text": "Lurks in the dark."})
        assert refused.status_code == 422
        assert "(glove.txt) have none of this class's words" in refused.json()["error"]
        assert server.http.post("/v1/classes", json={"name": "Grue word3"}).is_success
