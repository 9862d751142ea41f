import csv
import json

import pytest

from tests import toy
from tests.processes import firstsight


def rows(path):
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


@pytest.fixture
def server(toy_server, collection):
    return "--url", toy_server.url, "--collection", collection


@pytest.fixture
def photos(tmp_path):
    root = toy.write_photos(tmp_path / "photos", ["red", "blue", "cyan"], 2)
    (root / "red" / "broken.JPG").write_bytes(toy.photo("red", kind="JPEG")[:300])
    (root / "red" / "._0.png").write_bytes(b"resource fork")
    return root


def test_served_and_local_runs_give_every_result_and_one_error_row(api, server, toy_bundle, photos, tmp_path):
    table = tmp_path / "classes.csv"
    table.write_text('name,text\n"=red",red\nblue,\n')
    firstsight("classes", "import", table, *server)
    firstsight("classify", photos, *server, "--out", tmp_path / "served.csv")
    printed = firstsight("classify", photos, "--bundle", toy_bundle, "--classes", table).stdout
    served, local = rows(tmp_path / "served.csv"), list(csv.DictReader(printed.splitlines()))
    assert [row["label"] for row in served] == ["blue", "blue", "", "", "'=red", "'=red", ""]
    assert [row["reason"] for row in served[2:4]] == ["unfamiliar"] * 2
    assert served[-1]["error"].startswith("broken.JPG ends early")
    assert [row | {"stamp": ""} for row in served] == [row | {"stamp": ""} for row in local]


@pytest.mark.parametrize("name", ["out.csv", "out.jsonl"])
def test_a_run_that_was_cut_off_is_taken_up_where_it_stopped(api, server, photos, tmp_path, name):
    api.register(["red", "blue"])
    out = tmp_path / name
    firstsight("classify", photos, *server, "--out", out)
    whole = out.read_bytes()
    out.write_bytes(whole[: whole.index(b"cyan/1.png")])
    assert "3 done before" in firstsight("classify", photos, *server, "--out", out).stderr
    assert out.read_bytes() == whole


def test_answers_are_not_reused_once_the_photo_or_the_classes_have_changed(api, server, photos, tmp_path):
    def labels():
        firstsight("classify", photos / "cyan", *server, "--out", tmp_path / "out.jsonl")
        lines = map(json.loads, (tmp_path / "out.jsonl").read_text().splitlines())
        return [line["label"] for line in sorted(lines, key=lambda line: line["path"])]

    api.register(["red"])
    assert labels() == [None, None]
    (photos / "cyan" / "0.png").write_bytes(toy.photo("red"))
    assert labels() == ["red", None]
    api.register(["cyan"])
    assert labels() == ["red", "cyan"]
    api.delete(f"/v1/collections/{api.collection}")
    assert [api.register([name])["revision"] for name in ("black", "olive")] == [1, 2]
    assert labels() == [None, None]


def test_a_file_of_something_else_is_not_overwritten(api, server, photos, tmp_path):
    api.register(["red"])
    (tmp_path / "classes.csv").write_text("name\nred\n")
    assert (
        "another file" in firstsight("classify", photos, *server, "--out", tmp_path / "classes.csv", check=False).stderr
    )
    assert (tmp_path / "classes.csv").read_text() == "name\nred\n"


def test_a_run_without_classes_ends_with_advice_instead_of_error_rows(server, photos, tmp_path):
    done = firstsight("classify", photos, *server, "--out", tmp_path / "out.csv", check=False)
    assert (done.returncode, "no classes" in done.stderr, (tmp_path / "out.csv").exists()) == (1, True, False)


def test_a_folder_of_examples_goes_to_the_classes_that_its_subfolders_name(api, server, tmp_path):
    api.register(["Blue Jay", "grizzly bear"])
    root = toy.write_photos(
        tmp_path / "examples", {"001.Blue_Jay": "blue", "grizzly+bear": "olive", "Blue Jaay": "red"}, 2
    )
    (root / "001.Blue_Jay" / "broken.jpg").write_text("text")
    assert "Did you mean 'Blue Jay'" in firstsight("classes", "import", root, *server, check=False).stderr
    assert api.get("/v1/examples").json()["total"] == 0

    assert "broken.jpg" in firstsight("classes", "import", root, *server, "--create").stderr
    listed = firstsight("classes", "list", *server).stdout.splitlines()
    assert listed == [f"{name}\tunseen\t2" for name in ("Blue Jaay", "Blue Jay", "grizzly bear")]


def test_a_dry_run_prints_what_would_change(api, server, tmp_path):
    api.register(["old"])
    (tmp_path / "week.csv").write_text("name\nnew\n")
    said = firstsight("classes", "import", tmp_path / "week.csv", *server, "--sync", "--dry-run").stderr
    assert "1 would be added: new\n1 would be removed: old" in said
    assert api.get("/v1/classes/old").is_success


def test_a_bundles_classes_can_be_imported(trained_api, trained_server, trained_bundle):
    firstsight("classes", "import", trained_bundle, "--url", trained_server.url, "--collection", trained_api.collection)
    assert trained_api.get("/v1/classes").json()["total"] == 36


def test_odd_names_survive_export_to_a_table_and_import(api, server, toy_server, tmp_path):
    names = ["=1+1", "AC/DC", "100%", 'say "hi"', "<script>", "青い鳥", "'quoted"]
    api.register([{"name": name, "text": [name, "x"], "attributes": {name: True}} for name in names])
    firstsight("classes", "export", tmp_path / "classes.csv", *server)
    firstsight("classes", "import", tmp_path / "classes.csv", *server[:3], f"{api.collection} copy")
    assert "\n=" not in (tmp_path / "classes.csv").read_text()
    copy = api.get("/v1/classes", params={"collection": f"{api.collection} copy"})
    assert copy.json()["classes"] == api.get("/v1/classes").json()["classes"]
