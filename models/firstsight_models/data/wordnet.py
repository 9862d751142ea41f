"""Ancestors for classes that have no `parent`, from WordNet's nouns."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from pathlib import Path

from firstsight.classes import Description
from firstsight.errors import InvalidError
from firstsight.terminal import say

HYPERNYMS = ("@", "@i")


class WordNet:
    def __init__(self, folder: Path) -> None:
        """`folder` holds index.noun and data.noun, or has them under dict/ as Princeton's archive does."""
        folder = folder / "dict" if (folder / "dict").is_dir() else folder
        self._senses: dict[str, list[str]] = {}
        self._synsets: dict[str, tuple[str, str | None]] = {}
        try:
            for lemma, _, count, *rest in _records(folder / "index.noun"):
                self._senses[lemma] = rest[-int(count) :]
            for offset, _, _, _, word, *rest in _records(folder / "data.noun"):
                above = next((rest[at + 1] for at, field in enumerate(rest) if field in HYPERNYMS), None)
                self._synsets[offset] = word, above
            for offsets in self._senses.values():
                self._path(offsets[0])
        except (OSError, ValueError, LookupError) as error:
            raise InvalidError(
                f"{folder} does not hold WordNet's index.noun and data.noun, whole ({error}). "
                "Debian's wordnet-base puts them in /usr/share/wordnet."
            ) from error

    def lineages(self, name: str) -> list[list[str]]:
        """The ancestors, widest first, of each sense of the name. The commonest sense comes first.

        A name that WordNet lacks goes under its longest ending that it has: `Least Auklet` under `auklet`.
        """
        words = re.findall(r"[\w']+", name.casefold().replace("_", " "))
        for start in range(len(words)):
            if offsets := self._senses.get("_".join(words[start:])):
                return [
                    [self._name(each) for each in self._path(offset)[: None if start else -1]] for offset in offsets
                ]
        return []

    def _path(self, offset: str) -> list[str]:
        path = [offset]
        while (above := self._synsets[path[0]][1]) and above not in path:
            path.insert(0, above)
        return path

    def _name(self, offset: str) -> str:
        """Its first word, numbered unless this is that word's commonest sense."""
        word = self._synsets[offset][0]
        number = self._senses[word.lower()].index(offset) + 1
        return word.replace("_", " ") + (f" ({number})" if number > 1 else "")


def with_parents(classes: Sequence[Description], seen: Collection[str], wordnet: WordNet) -> list[Description]:
    """Of a name's senses, it takes the one that shares most ancestors with the other seen classes."""
    senses = {each.name: wordnet.lineages(each.name) for each in classes}
    possible = {name: {ancestor for lineage in lineages for ancestor in lineage} for name, lineages in senses.items()}
    votes = Counter(ancestor for name in seen for ancestor in possible[name])

    def placed(description: Description) -> Description:
        name = description.name
        if description.lineage or not senses[name]:
            return description
        best = max(senses[name], key=lambda lineage: sum(votes[ancestor] - (name in seen) for ancestor in lineage))
        return description.model_copy(update={"parent": " > ".join(best) or None})

    completed = list(map(placed, classes))
    if lost := [each.name for each in completed if not each.lineage]:
        say(f"WordNet has no ancestor for {len(lost):,} classes, such as {lost[0]!r}. Give those a `parent`.")
    return completed


def _records(path: Path) -> list[list[str]]:
    """The licence at the top is indented, and a gloss follows a bar."""
    lines = path.read_text(encoding="utf-8").splitlines()
    return [line.partition("|")[0].split() for line in lines if line and not line.startswith(" ")]
