"""Which classes are taken for which."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from firstsight.classes import name_key
from firstsight_models.evaluation.verdicts import Verdict


@dataclass(frozen=True)
class ClassResult:
    name: str
    seen: bool
    verdicts: Sequence[Verdict]

    @property
    def answers(self) -> Counter[str]:
        return Counter(verdict.answer.predictions[0].label for verdict in self.verdicts)

    @property
    def accuracy(self) -> float:
        return 100 * self.answers[self.name] / len(self.verdicts)

    @property
    def zsl(self) -> float:
        return 100 * sum(verdict.best_unseen == self.name for verdict in self.verdicts) / len(self.verdicts)

    @property
    def mistakes(self) -> list[tuple[str, int]]:
        """The commonest first."""
        return [(name, count) for name, count in self.answers.most_common() if name != self.name]

    def photos(self, answered: str | None = None) -> list[Path]:
        """Those with this answer, or all with the rightly answered first."""
        verdicts = sorted(self.verdicts, key=lambda verdict: verdict.answer.label != self.name)
        return [each.photo for each in verdicts if each.photo and answered in (None, each.answer.label)]


@dataclass(frozen=True)
class Pair:
    truth: ClassResult
    answer: ClassResult
    count: int


def class_results(verdicts: Sequence[Verdict]) -> list[ClassResult]:
    """Each class that has photos or was given as an answer: the seen ones first, then by name."""
    seen, groups = {}, defaultdict(list)
    for verdict in verdicts:
        if verdict.truth:
            best = verdict.answer.predictions[0]
            seen[verdict.truth], seen[best.label] = verdict.seen, best.seen
            groups[verdict.truth].append(verdict)
    ordered = sorted(seen, key=lambda name: (not seen[name], name_key(name)))
    return [ClassResult(name, seen[name], groups[name]) for name in ordered]


def confused_pairs(results: Sequence[ClassResult], count: int) -> list[Pair]:
    by_name = {result.name: result for result in results}
    pairs = [Pair(result, by_name[name], times) for result in results for name, times in result.mistakes]
    return sorted(pairs, key=lambda pair: (-pair.count, len(pair.truth.verdicts)))[:count]
