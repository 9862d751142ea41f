import pytest

from firstsight.classes import Description
from firstsight.errors import InvalidError
from firstsight_models.data.wordnet import WordNet, with_parents

# Each synset's words and its hypernym. A word's senses are in this order.
SYNSETS = [
    (["entity"], None),
    (["person"], 0),
    (["bird"], 0),
    (["cardinal"], 1),
    (["singer", "warbler"], 1),
    (["warbler"], 2),
    (["finch"], 2),
    (["cardinal", "redbird"], 6),
    (["yellow_warbler"], 5),
    (["Big_Bird"], 2),
]


@pytest.fixture
def folder(tmp_path):
    data, senses = ["  1 A licence, which is indented."], {}
    for offset, (words, above) in enumerate(SYNSETS):
        pointers = "000" if above is None else f"002 #m 00000001 n 0000 @ {above:08} n 0000"
        data.append(f"{offset:08} 05 n {len(words):02x} {' 0 '.join(words)} 0 {pointers} | a gloss with an @ in it  ")
        for word in words:
            senses.setdefault(word.lower(), []).append(f"{offset:08}")
    index = [f"{word} n {len(each)} 1 @ {len(each)} 0 {' '.join(each)}  " for word, each in senses.items()]
    (tmp_path / "data.noun").write_text("\n".join(data) + "\n")
    (tmp_path / "index.noun").write_text("\n".join([data[0], *index]) + "\n")
    return tmp_path


def test_names_get_the_ancestors_of_the_sense_that_the_seen_classes_share(folder, capsys):
    expected = {
        "Yellow Warbler": "entity > bird > warbler (2)",
        "House-finch": "entity > bird > finch",
        "big bird": "entity > bird",
        "Cardinal": "entity > bird > finch",
        "Pine Warbler": "entity > bird > warbler (2)",
        "SKU-1037": None,
    }
    classes = [*(Description(name=name) for name in expected), Description(name="Redbird", parent="Mine")]
    placed = with_parents(classes, list(expected)[:3], WordNet(folder))
    assert {each.name: each.parent for each in placed} == expected | {"Redbird": "Mine"}
    assert "'SKU-1037'" in capsys.readouterr().err


def test_with_nothing_to_go_by_the_commonest_sense_is_taken(folder):
    (placed,) = with_parents([Description(name="cardinal")], ["cardinal"], WordNet(folder))
    assert placed.parent == "entity > person"


@pytest.mark.parametrize("content", [None, b"", b"00000000 05\n", b"\xff\xfe"])
def test_a_missing_or_damaged_file_is_named(folder, content):
    (folder / "data.noun").unlink()
    if content is not None:
        (folder / "data.noun").write_bytes(content)
    with pytest.raises(InvalidError, match=r"data\.noun"):
        WordNet(folder)
