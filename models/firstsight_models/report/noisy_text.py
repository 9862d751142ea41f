"""Descriptions with some of their words dropped, swapped for others, or reordered."""

from collections.abc import Callable, Sequence
from itertools import compress

import numpy as np
from numpy.typing import NDArray

from firstsight.classes import Description

FAULTS = ("dropped", "swapped", "reordered")
SHARES = (0.1, 0.2, 0.3)


def garbled(classes: Sequence[Description], fault: str, share: float) -> list[Description]:
    """Each word of a name or a phrase is hit with the chance `share`. The same classes give the same outcome."""
    random = np.random.default_rng(0)
    vocabulary = [word for each in classes for phrase in (each.name, *each.texts) for word in phrase.split()]

    def dropped(words: list[str], hit: NDArray[np.bool_]) -> list[str]:
        return list(compress(words, ~hit)) or words[:1]

    def swapped(words: list[str], hit: NDArray[np.bool_]) -> list[str]:
        others = random.integers(len(vocabulary), size=len(words))
        return [vocabulary[other] if is_hit else word for word, other, is_hit in zip(words, others, hit, strict=True)]

    def reordered(words: list[str], hit: NDArray[np.bool_]) -> list[str]:
        places = np.where(hit, random.uniform(-1, len(words), len(words)), np.arange(len(words)))
        return [words[at] for at in np.argsort(places)]

    change: Callable[..., list[str]] = {"dropped": dropped, "swapped": swapped, "reordered": reordered}[fault]

    def garble(phrase: str) -> str:
        words = phrase.split()
        return " ".join(change(words, random.random(len(words)) < share))

    return [
        each.model_copy(update={"name": garble(each.name), "text": list(map(garble, each.texts)) or None})
        for each in classes
    ]
