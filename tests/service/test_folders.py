import subprocess
import sys
import unicodedata
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from firstsight.classes import name_key
from firstsight.errors import InvalidError
from firstsight.folders import class_name, find_photos, match_folders, read_photo_folders

JPEG = b"\xff\xd8\xff\xe0"
CLUTTER = [".DS_Store", "._a.jpg", ".cache/a.jpg", "__MACOSX/a.jpg", "Thumbs.db", "@eaDir/a.jpg/SYNOPHOTO_THUMB_M.jpg"]


def write(root, *names, data=JPEG):
    paths = [root / name for name in names]
    for path in paths:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(data)
    return paths


def matches(folders, names):
    matched = match_folders({folder: [Path(str(number))] for number, folder in enumerate(folders)}, names)
    return {name: [folders[int(photo.name)] for photo in photos] for name, photos in matched.items()}


def test_photos_are_found_at_any_depth_in_order(tmp_path):
    expected = ["A.JPG", "b/c/d.HEIC", "b/e.webp", "no extension", "scan 2024.05.01", "z.jpeg"]
    write(tmp_path, *reversed(expected), *CLUTTER)
    write(tmp_path, "LICENSE", "notes.txt", "b/e.json", "b/e.xmp", data=b"text")
    assert find_photos(tmp_path) == [tmp_path / name for name in expected]


def test_broken_photos_are_found_so_that_they_get_reported(tmp_path):
    write(tmp_path, "empty.jpg", data=b"")
    (tmp_path / "gone.jpg").symlink_to("nowhere")
    assert [path.name for path in find_photos(tmp_path)] == ["empty.jpg", "gone.jpg"]


def test_a_path_that_is_asked_for_is_never_skipped(tmp_path):
    notes, hidden = write(tmp_path, "notes.txt", ".cache/a.jpg")
    assert find_photos(notes) == [notes]
    assert find_photos(hidden.parent) == [hidden]


def test_a_missing_path_is_an_error(tmp_path):
    with pytest.raises(InvalidError, match="gone does not exist"):
        find_photos(tmp_path / "gone")


def test_class_folders_hold_their_nested_photos(tmp_path):
    cat, nested, dog = write(tmp_path, "cat/a.jpg", "cat/indoors/b.PNG", "dog/a.jpg")
    write(tmp_path, *CLUTTER, "classes.csv", "docs/notes.txt", "empty/.DS_Store")
    assert read_photo_folders(tmp_path) == {"cat": [cat, nested], "dog": [dog]}


def test_linked_class_folders_are_followed_but_not_in_circles(tmp_path):
    root = tmp_path / "photos"
    write(tmp_path, "photos/cat/a.jpg", "elsewhere/b.jpg")
    (root / "dog").symlink_to(tmp_path / "elsewhere")
    for name, target in {"self": ".", "root": "..", "above": "../..", "knot": "knot"}.items():
        (root / "cat" / name).symlink_to(target)
    assert read_photo_folders(root) == {"cat": [root / "cat/a.jpg"], "dog": [root / "dog/b.jpg"]}
    assert find_photos(root) == [root / "cat/a.jpg", root / "dog/b.jpg"]


def test_a_dead_link_to_a_class_folder_is_an_error(tmp_path):
    write(tmp_path, "cat/a.jpg")
    (tmp_path / "dog").symlink_to("unmounted")
    with pytest.raises(InvalidError, match="dog is a link to something that does not exist"):
        read_photo_folders(tmp_path)


@pytest.mark.parametrize(
    ("names", "cause"),
    [
        ([], "does not exist"),
        (["root"], "is not a folder"),
        (["root/docs/notes.txt"], "has no class folders"),
        (["root/cat/a.jpg", "root/stray.jpg"], r"in no class folder \(stray\.jpg\)"),
    ],
)
def test_a_wrong_layout_is_an_error_that_names_the_cause(tmp_path, names, cause):
    write(tmp_path, *names)
    with pytest.raises(InvalidError, match=cause):
        read_photo_folders(tmp_path / "root")


@pytest.mark.parametrize(
    ("folder", "name"),
    [
        ("blue  jay", "Blue Jay"),
        ("001.Blue_Jay", "Blue Jay"),
        ("grizzly+bear", "grizzly bear"),
        ("101.Black_footed_Albatross", "Black-footed Albatross"),
        ("Forsters_Tern", "Forster's Tern"),
        (unicodedata.normalize("NFD", "Crème_brûlée"), "Crème brûlée"),
        *((folder, "AC/DC") for folder in ("AC_DC", "AC-DC", "AC:DC", "AC DC", "ACDC")),
        ("Alien - Covenant", "Alien: Covenant"),
        ("1_2 inch", "1/2 inch"),
        ("Acme Inc", "Acme Inc."),
        ("002.C++", "C++"),
        ("7_Up", "7 Up"),
        ("1.FC_Köln", "1.FC Köln"),
    ],
)
def test_a_folder_matches_its_class_however_it_is_spelled(folder, name):
    assert matches([folder], ["C", "Up", "12 inch", "FC Köln", name]) == {name: [folder]}


@pytest.mark.parametrize("pair", [("C", "C++"), ("C", "C#"), ("Up", "7 Up"), ("A", "A-"), ("5 l", "1.5 l"), ("?", "*")])
def test_different_names_are_not_confused(pair):
    assert matches(pair, pair) == {name: [name] for name in pair}
    for folder, name in (pair, pair[::-1]):
        with pytest.raises(InvalidError, match="matches no class"):
            matches([folder], [name])


def test_folders_of_one_class_are_joined():
    assert matches(["Blue Jay", "blue_jay"], ["Blue Jay", "Crow"]) == {"Blue Jay": ["Blue Jay", "blue_jay"]}


def test_unmatched_and_ambiguous_folders_are_listed_together():
    with pytest.raises(InvalidError) as error:
        matches(["001.Blue_Jey", "a_b", "Crow"], ["Blue Jay", "a/b", "a:b", "Crow"])
    assert "'001.Blue_Jey' matches no class. Did you mean 'Blue Jay'?" in str(error.value)
    assert "'a_b' could be 'a/b' or 'a:b'" in str(error.value)
    assert "Crow" not in str(error.value)


def test_ten_thousand_classes_match_or_give_a_short_error():
    names = [f"item {number}" for number in range(10_000)]
    assert list(matches([f"{number:05}.item_{number}" for number in range(10_000)], iter(names))) == names
    with pytest.raises(InvalidError, match="9,990 more folders") as error:
        matches([f"x{number}" for number in range(10_000)], names)
    assert len(str(error.value)) < 1000


@settings(derandomize=True, deadline=None)
@given(st.lists(st.text("aB1 _+-./", min_size=1, max_size=5), unique_by=name_key))
def test_an_exact_match_always_wins(names):
    assert matches(names, names) == {name: [name] for name in names}


@pytest.mark.parametrize(
    ("folder", "name"),
    [
        ("001.Blue_Jay", "Blue Jay"),
        ("12. Apples", "Apples"),
        ("003.7_Up", "7 Up"),
        ("grizzly+bear", "grizzly bear"),
        ("cafe\u0301", "café"),
        *((name, name) for name in ("SKU-1037", "t-shirt", "7 Up", "1.5 l bottle", "0.5 l", "C++", "1+1", "007", "_")),
    ],
)
def test_a_folder_stands_for_a_readable_name(folder, name):
    assert class_name(folder) == name


def test_finding_photos_loads_no_decoder():
    code = "import sys, firstsight.folders; sys.exit(bool({'PIL', 'numpy'} & set(sys.modules)))"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
