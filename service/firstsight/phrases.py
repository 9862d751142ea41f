"""Turning text of any length into phrases that fit the text encoder, and those into vectors."""

import re
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray
from tokenizers import Tokenizer

from firstsight.manifest import TextEncoder
from firstsight.runtime import Encoder, Floats

# Where to split, from the gentlest: after a sentence, a clause, a word, and at last any character.
BOUNDARIES = [re.compile(pattern) for pattern in (r"(?<=[.!?]\s)|(?<=[\n\u3002])", r"(?<=[,;:]\s)", r"(?<=\s)", "")]
REMEMBERED_PHRASES = 4096


class PhraseEncoder:
    def __init__(self, spec: TextEncoder, tokenizer: Tokenizer, encode: Encoder) -> None:
        self.spec = spec
        self._tokenizer = tokenizer
        self.vector = lru_cache(REMEMBERED_PHRASES)(lambda phrase: encode(self.tokens(phrase)))

    def tokens(self, phrase: str) -> NDArray[np.int64]:
        return np.array(self._tokenizer.encode(phrase).ids, np.int64)

    def vectors(self, phrases: list[str]) -> Floats:
        """(phrases, width), each of unit length."""
        return np.array([self.vector(phrase) for phrase in phrases], np.float32).reshape(-1, self.spec.width)

    def split(self, text: str) -> list[str]:
        """`text` whole if it fits, and otherwise all of it in as few phrases as its boundaries allow."""
        return [phrase.strip() for phrase in self._split(text, 0) if phrase.strip()]

    def _split(self, text: str, level: int) -> list[str]:
        if self._fits(text) or level == len(BOUNDARIES):
            return [text]
        phrases = [""]
        for piece in BOUNDARIES[level].split(text):
            if self._fits(phrases[-1] + piece):
                phrases[-1] += piece
            else:
                phrases += self._split(piece, level + 1)
        return phrases

    def _fits(self, text: str) -> bool:
        return len(self.tokens(text.strip())) <= self.spec.max_tokens
