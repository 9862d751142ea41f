"""Cutting a byte-pair tokenizer down to what lower-case text can reach. Loading it is most of a server's start."""

import json
from collections.abc import Mapping
from itertools import pairwise
from math import inf

from tokenizers import Tokenizer

Pair = tuple[str, str]


def pruned(tokenizer: Tokenizer) -> str:
    """As JSON. `tokenizer` must lower the case, and every text keeps its very tokens.

    A token is always built by the merges that would build it alone, so of all that yield it only one is ever used.
    """
    whole = json.loads(tokenizer.to_str())
    model, added = whole["model"], {token["content"] for token in whole["added_tokens"]}
    ranks = {(left, right): rank for rank, (left, right) in enumerate(model["merges"])}
    used = {token: pair for token in model["vocab"] if token == token.lower() and (pair := _last_merge(token, ranks))}
    model["merges"] = sorted(used.values(), key=ranks.__getitem__)
    model["vocab"] = {
        token: number
        for token, number in model["vocab"].items()
        if token in used or token in added or len(token) == 1 or token.startswith("<0x")
    }
    return json.dumps(whole, ensure_ascii=False, separators=(",", ":"))


def _last_merge(token: str, ranks: Mapping[Pair, int]) -> Pair | None:
    parts, last = list(token), None
    while len(parts) > 1:
        order = [ranks.get(pair, inf) for pair in pairwise(parts)]
        if (first := min(order)) == inf:
            return None
        at = order.index(first)
        last = parts[at], parts[at + 1]
        parts[at : at + 2] = ["".join(last)]
    return last
