"""What a bundle or a server said of each labelled photo."""

from collections.abc import Callable, Iterator, Mapping, Sequence, Set
from dataclasses import dataclass
from pathlib import Path

from firstsight.answers import Answer, Options
from firstsight.registry.records import Thresholds

AMONG_ALL = Options(top_k=5, unknown=False)
AMONG_UNSEEN = Options(top_k=1, unknown=False, among="unseen")

Ask = Callable[[Sequence[int], Options], Mapping[int, Answer]]
"""Answers for the photos at these positions, less those that cannot be read."""


@dataclass(frozen=True)
class Verdict:
    photo: Path | None
    """None where only its features were given."""
    truth: str | None
    """None for an outsider, which should be unknown."""
    seen: bool
    answer: Answer
    """Among all classes, with rejection off."""
    best_unseen: str | None
    """For a photo of an unseen class, the answer among those alone."""
    rejected: bool
    """Whether the best class is one to reject."""


@dataclass(frozen=True)
class Verdicts:
    verdicts: Sequence[Verdict]
    thresholds: Thresholds
    """Those in force."""
    skipped: int


def collect(
    ask: Ask, photos: Sequence[Path | None], truths: Sequence[str], seen: Mapping[str, bool], rejects: Set[str]
) -> Iterator[Verdict]:
    """`seen` holds every registered class."""
    among_all = ask(range(len(truths)), AMONG_ALL)
    # Only where a seen class won can the answer among unseen classes be another.
    again = [at for at, answer in among_all.items() if seen.get(truths[at]) is False and answer.predictions[0].seen]
    among_unseen = {**among_all, **ask(again, AMONG_UNSEEN)}
    for at, answer in among_all.items():
        yield Verdict(
            photos[at],
            truth=truths[at] if truths[at] in seen else None,
            seen=seen.get(truths[at], False),
            answer=answer,
            best_unseen=among_unseen[at].label,
            rejected=answer.label in rejects,
        )
