"""Finds photos in folders as people keep them, and tells which class a folder stands for."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from itertools import islice
from pathlib import Path

from firstsight.classes import name_key
from firstsight.errors import InvalidError, did_you_mean
from firstsight.image_formats import EXTENSION, HEAD_BYTES, image_format

# Left by archivers, file servers and desktops. Some hold thumbnails that look like photos.
CLUTTER = {"__macosx", "@eadir", "#recycle", "@recycle", "$recycle.bin", "system volume information", "lost+found"}
LISTED_PROBLEMS = 10

# The number in "001.Blue_Jay", but not in "1.5 l bottle".
NUMBERING = re.compile(r"^(0\d+\.|\d+\.(?!\d))")
# The spaces in "Blue_Jay" and "grizzly+bear", but not the signs in "C++".
SPACE = re.compile(r"_|(?<=[^\W\d])\+(?=[^\W\d])")
# What cannot be in a folder's name on some system, and what people type in its place.
SEPARATORS = re.compile(r"""([\s/\\:*?"<>|'\u2019]|(?<=.)-(?=.)|\.$)+""")


def find_photos(path: Path) -> list[Path]:
    """The file itself, or the photos at any depth under a folder, sorted."""
    if not path.exists():
        raise InvalidError(f"{path} does not exist")
    return list(_walk(path, set(path.resolve().parents))) if path.is_dir() else [path]


def read_photo_folders(root: Path) -> dict[str, list[Path]]:
    """The photos of each subfolder of `root` that has any, by the subfolder's name."""
    if not root.is_dir():
        cause = "is not a folder" if root.exists() else "does not exist"
        raise InvalidError(f"{root} {cause}: give a folder that has a subfolder of photos for each class")
    above = {root.resolve(), *root.resolve().parents}
    folders, loose = {}, []
    for entry in _entries(root):
        if entry.is_dir():
            if photos := list(_walk(entry, set(above))):
                folders[entry.name] = photos
        elif _is_photo(entry):
            loose.append(entry.name)
        elif not entry.exists():
            raise InvalidError(f"{entry} is a link to something that does not exist: mend or remove it")
    if loose:
        raise InvalidError(
            f"{root} holds photos that are in no class folder ({_some(loose, ', ')}): "
            "move each into a subfolder named after its class"
        )
    if not folders:
        raise InvalidError(f"{root} has no class folders with photos: make a subfolder of photos for each class")
    return folders


def match_folders(
    folders: Mapping[str, list[Path]], names: Iterable[str], otherwise: Callable[[str], str] | None = None
) -> dict[str, list[Path]]:
    """The folders' photos by class name, spelled as in `names`. Folders that stand for one class are joined.

    A folder that matches no name is an error, unless `otherwise` is given to name it.
    """
    exact = {name_key(name): name for name in names}
    similar = defaultdict(list)
    for name in exact.values():
        similar[_loose_key(name)].append(name)

    def candidates(spelling: str) -> list[str]:
        key = name_key(spelling)
        return [exact[key]] if key in exact else similar.get(_loose_key(spelling), [])

    matched: dict[str, list[Path]] = {}
    unmatched = {}
    for folder, photos in folders.items():
        found = candidates(folder) or candidates(NUMBERING.sub("", folder))
        if not found and otherwise:
            found = [exact.setdefault(name_key(otherwise(folder)), otherwise(folder))]
        if len(found) == 1:
            matched.setdefault(found[0], []).extend(photos)
        else:
            unmatched[folder] = found
    if unmatched:
        # Suggestions are slow among many names, so only the folders that are listed get one.
        problems = (_mismatch(folder, found, exact.values()) for folder, found in unmatched.items())
        listed = list(islice(problems, LISTED_PROBLEMS))
        more = f" {len(unmatched) - len(listed):,} more folders do not match." if len(unmatched) > len(listed) else ""
        raise InvalidError(f"{' '.join(listed)}{more} Name each folder as its class is named, or add the class.")
    return matched


def class_name(folder: str) -> str:
    """The name that a folder stands for when there is nothing to match it with."""
    folder = unicodedata.normalize("NFC", folder)
    return " ".join(SPACE.sub(" ", NUMBERING.sub("", folder)).split()) or folder


def _loose_key(name: str) -> str:
    """The name without separators, except between digits: "1/2 inch" is not "12 inch"."""
    words = SEPARATORS.sub(" ", SPACE.sub(" ", name_key(name)))
    return re.sub(r"(?<!\d) | (?!\d)", "", words) or name_key(name)


def _mismatch(folder: str, found: list[str], names: Iterable[str]) -> str:
    if found:
        return f"The folder {folder!r} could be {_some([repr(name) for name in found], ' or ')}."
    return f"The folder {folder!r} matches no class.{did_you_mean(class_name(folder), names)}"


def _some(items: list[str], joint: str) -> str:
    return joint.join(items[:3]) + (f" and {len(items) - 3:,} more" if len(items) > 3 else "")


def _walk(folder: Path, visited: set[Path]) -> Iterator[Path]:
    """Follows links, but to no folder in `visited`: that starts as the folders above, so no link leads back up."""
    if (real := folder.resolve()) in visited:
        return
    visited.add(real)
    for entry in _entries(folder):
        if entry.is_dir():
            yield from _walk(entry, visited)
        elif _is_photo(entry):
            yield entry


def _entries(folder: Path) -> list[Path]:
    try:
        entries = sorted(folder.iterdir(), key=lambda entry: entry.name)
    except OSError as error:
        raise InvalidError(f"{folder} cannot be read: {error.strerror}") from error
    return [entry for entry in entries if not entry.name.startswith(".") and entry.name.lower() not in CLUTTER]


def _is_photo(path: Path) -> bool:
    """A file named as a photo counts even if it is broken, so that it gets reported. One with no extension is read."""
    if EXTENSION.fullmatch(path.suffix):
        return path.is_file() or not path.exists()
    if re.fullmatch(r"\.[A-Za-z]\w*", path.suffix) or not path.is_file():
        return False
    try:
        with path.open("rb") as file:
            return image_format(file.read(HEAD_BYTES)) is not None
    except OSError:
        return True
