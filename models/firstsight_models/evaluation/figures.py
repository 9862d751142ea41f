"""The figures that `evaluate` prints."""

from collections.abc import Callable, Sequence

import numpy as np
from pydantic import BaseModel, Field

from firstsight_models.evaluation.answering import Answering, OperatingPoint
from firstsight_models.evaluation.verdicts import Verdict, Verdicts
from firstsight_models.metrics import harmonic_mean, mean_class_accuracy

HEADLINES = {
    "accuracy": "All classes",
    "top5": "All classes, top 5",
    "zsl": "ZSL: unseen among unseen",
    "seen": "Seen among all",
    "unseen": "Unseen among all",
    "harmonic": "H: their harmonic mean",
}


class Accuracies(BaseModel):
    """Means over classes, in percent, with rejection off. One that no photo measures is null."""

    accuracy: float | None
    top5: float | None
    zsl: float | None
    seen: float | None
    unseen: float | None
    harmonic: float | None
    photos: int


class UnderNoise(Accuracies):
    noise: str
    strength: float = Field(description="The variance of Gaussian noise, or the share of pixels turned.")


class Figures(Accuracies):
    skipped: int
    current: OperatingPoint = Field(description="With the thresholds in force.")
    curve: list[OperatingPoint]
    outsider_auroc: float | None
    target: OperatingPoint | None = Field(description="The thresholds that reach the wanted accuracy, if any do.")
    target_accuracy: float | None
    robustness: list[UnderNoise] | None = None

    def as_text(self) -> str:
        lines = [f"Mean per-class accuracy on {self.photos:,} photos, with rejection off"]
        lines += [
            f"  {label:<26}{value:6.1f}"
            for name, label in HEADLINES.items()
            if (value := getattr(self, name)) is not None
        ]
        if self.outsider_auroc is not None:
            lines += ["", f"Familiarity tells outsiders from registered classes with AUROC {self.outsider_auroc:.3f}"]
        lines += ["", "  answered   right   min_score   min_familiarity"]
        lines += [*map(_row, self.curve), f"{_row(self.current)}   in force"]
        if self.target_accuracy:
            goal = f"{self.target_accuracy:g}%"
            lines.append(f"{_row(self.target)}   reaches {goal}" if self.target else f"  No thresholds reach {goal}.")
        if self.robustness:
            lines += ["", f"With noise, on {self.robustness[0].photos:,} of the photos"]
            lines += [f"  {'':<21}{'All':>7}{'ZSL':>7}{'H':>7}", *map(_noise_row, self.robustness)]
        return "\n".join(lines)


def summarize(collected: Verdicts, target_accuracy: float | None = None) -> Figures:
    own = [verdict for verdict in collected.verdicts if verdict.truth]
    of_seen, of_unseen = ([verdict for verdict in own if verdict.seen == wanted] for wanted in (True, False))
    seen, unseen = (_accuracy(group, _is_first) for group in (of_seen, of_unseen))
    answering, thresholds = Answering(collected.verdicts), collected.thresholds
    return Figures(
        accuracy=_accuracy(own, _is_first),
        top5=_accuracy(own, lambda verdict: verdict.truth in [each.label for each in verdict.answer.predictions]),
        zsl=_accuracy(of_unseen, lambda verdict: verdict.best_unseen == verdict.truth),
        seen=seen,
        unseen=unseen,
        harmonic=None if seen is None or unseen is None else round(harmonic_mean(seen, unseen), 2),
        photos=len(collected.verdicts),
        skipped=collected.skipped,
        current=answering.at(thresholds.min_score, thresholds.min_familiarity),
        curve=answering.curve(thresholds.min_familiarity),
        outsider_auroc=answering.outsider_auroc(),
        target=answering.reaching(target_accuracy, thresholds.min_familiarity) if target_accuracy else None,
        target_accuracy=target_accuracy,
    )


def _is_first(verdict: Verdict) -> bool:
    return verdict.answer.label == verdict.truth


def _accuracy(verdicts: Sequence[Verdict], is_right: Callable[[Verdict], bool]) -> float | None:
    if not verdicts:
        return None
    truths = np.array([verdict.truth for verdict in verdicts])
    return round(mean_class_accuracy(np.array(list(map(is_right, verdicts))), truths), 2)


def _noise_row(row: UnderNoise) -> str:
    cells = ("" if value is None else f"{value:.1f}" for value in (row.accuracy, row.zsl, row.harmonic))
    return f"  {row.noise:<16}{row.strength or '':>5}{''.join(cell.rjust(7) for cell in cells)}".rstrip()


def _row(point: OperatingPoint) -> str:
    right = "" if point.accuracy is None else f"{point.accuracy:.1f}%"
    return f"  {point.answered:7.1f}%{right:>8}{point.min_score:12.3f}{point.min_familiarity:18.3f}"
