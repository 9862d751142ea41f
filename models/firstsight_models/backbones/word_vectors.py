"""A GloVe or word2vec file as a text encoder: a phrase is the mean of those of its words that the file has."""

from pathlib import Path

import numpy as np
from tokenizers import Regex, Tokenizer, models, normalizers, pre_tokenizers

from firstsight.errors import InvalidError
from firstsight.manifest import TOKENIZER, TextEncoder, graph_file
from firstsight.runtime import Floats
from firstsight_models.backbones.word_files import read_vectors
from firstsight_models.graph import Graph

TABLE = "text.tokens.bin"
# Stands for every word that the file lacks. Its vector is zero, so it leaves a phrase's direction as it is.
UNKNOWN = "[unknown]"
MAX_TOKENS = 256

# Case must not matter, since it does not in class names.
NORMALIZER = normalizers.Sequence(
    [normalizers.NFKC(), normalizers.Lowercase(), normalizers.Replace(Regex("(?<=\\w)['\u2019]s\\b"), "")]
)
WORDS = pre_tokenizers.Split(Regex(r"[^\p{L}\p{M}\p{N}]+"), "removed")


def write(folder: Path, file: Path) -> TextEncoder:
    vocabulary, table = _read_table(file)
    graph = Graph()
    words = graph("Gather", graph.external(folder / TABLE, table), graph.input("tokens", ["batch", "length"], np.int64))
    graph.output("vector", graph.unit(graph("ReduceSum", words, [1], keepdims=0)), ["batch", table.shape[1]])
    (folder / graph_file("text")).write_bytes(graph.serialize())
    width = table.shape[1]
    del table  # The tokenizer needs room too.

    tokenizer = Tokenizer(models.WordLevel(vocabulary, UNKNOWN))
    tokenizer.normalizer, tokenizer.pre_tokenizer = NORMALIZER, WORDS
    tokenizer.save(str(folder / TOKENIZER), pretty=False)
    return TextEncoder(
        source=file.name, licence="that of the file", width=width, max_tokens=MAX_TOKENS, joint=False, by_word=True
    )


def _read_table(file: Path) -> tuple[dict[str, int], Floats]:
    """Of a word's spellings, the lower-case one is kept, or else the first. What is not one word is left out."""
    vocabulary, stand_ins, table = {UNKNOWN: 0}, set(), bytearray()
    for spelling, vector in read_vectors(file):
        table = table or bytearray(vector.nbytes)
        word = NORMALIZER.normalize_str(spelling)
        if [piece for piece, _ in WORDS.pre_tokenize_str(word)] != [word] or "'" in spelling:
            continue
        if word not in vocabulary:
            vocabulary[word] = len(vocabulary)
            table += vector.tobytes()
            if word != spelling:
                stand_ins.add(word)
        elif word == spelling and word in stand_ins:
            stand_ins.remove(word)
            table[vocabulary[word] * vector.nbytes : (vocabulary[word] + 1) * vector.nbytes] = vector.tobytes()
    if len(vocabulary) == 1:
        raise InvalidError(f"{file} holds no vector of a single word. Give a GloVe or word2vec file.")
    return vocabulary, np.frombuffer(table, np.float32).reshape(len(vocabulary), -1)
