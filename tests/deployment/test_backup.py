"""`classes export` and `classes import` as a whole backup."""

import pytest

from firstsight.backup import restore_backup
from firstsight.client import Client
from firstsight.errors import InvalidError
from tests.processes import firstsight, serving
from tests.toy import photo

SHOP = "Shop/Köln ?#%"
CLASSES = [
    {"name": "red", "text": ["line\nbreak \u2028", "two"], "parent": "warm > bright", "metadata": {"a": [1.5, None]}},
    {"name": '=a/../b %2F "名" 🐦', "text": "lime", "attributes": {"round": True, "size": 0.1}},
    {"name": "blue", "reject": True},
    *(f"filler {number}" for number in range(1001)),
]


def contents(url):
    """All that users have told a server."""
    with Client(url) as client:
        return {
            (listed.name, listed.min_score, listed.min_familiarity): [
                (each.description(), each.examples and sorted(map(own.example_photo, own.example_ids(each.name))))
                for each in own.classes()
            ]
            for listed in client.collections()
            for own in [client.in_collection(listed.name)]
        }


@pytest.fixture(scope="module")
def backup(toy_bundle, tmp_path_factory):
    """The file, what it should hold, and an answer of the server that it came from."""
    folder = tmp_path_factory.mktemp("backup")
    with serving(toy_bundle, folder / "registry.db") as server, Client(server.url, collection=SHOP) as shop:
        shop.register(CLASSES)
        shop.set_thresholds(0.25, -0.5)
        shop.add_examples(CLASSES[1]["name"], [photo("lime")])
        shop.add_examples("SKU-1", [photo("teal", seed) for seed in range(40)])
        shop.in_collection("empty").set_thresholds(min_score=0.5)
        shop.in_collection("default").add_examples("SKU-1", [photo("olive")])
        firstsight("classes", "export", "--url", server.url, "--out", folder / "backup.jsonl")
        return folder / "backup.jsonl", contents(server.url), shop.classify(photo("teal", 99))


def test_a_backup_of_sqlite_restores_into_postgresql_through_nginx_and_may_be_repeated(backup, cluster):
    file, expected, answer = backup
    firstsight("classes", "import", file, "--url", cluster.url)
    assert contents(cluster.url) == expected
    with Client(cluster.url, collection=SHOP) as shop:
        restored = shop.classify(photo("teal", 99))
        assert restored.label == answer.label == "SKU-1"
        assert restored.familiarity == pytest.approx(answer.familiarity, abs=1e-5)
        restore_backup(shop, file, None, dry_run=False)
    assert contents(cluster.url) == expected


def test_a_backup_restores_whole_under_a_bundle_that_cannot_use_its_classes(backup, trained_bundle, tmp_path):
    file, expected, _ = backup
    with serving(trained_bundle, tmp_path / "registry.db") as server, Client(server.url) as client:
        client.delete_collection()
        restore_backup(client, file, None, dry_run=False)
        assert contents(server.url) == expected


@pytest.mark.parametrize(("cut", "message"), [(len('{"end":true}\n'), "ends early"), (100, "is damaged")])
def test_a_backup_that_is_cut_off_is_refused_and_changes_nothing(backup, toy_server, tmp_path, cut, message):
    (tmp_path / "cut.jsonl").write_bytes(backup[0].read_bytes()[:-cut])
    with Client(toy_server.url) as client:
        before = client.collections()
        with pytest.raises(InvalidError, match=message):
            restore_backup(client, tmp_path / "cut.jsonl", None, dry_run=False)
        assert client.collections() == before
