"""Attribute values: checked and completed against what the seen classes had, or else put into words."""

import re
from collections.abc import Sequence

import numpy as np

from firstsight.classes import Attributes, name_key
from firstsight.errors import BadClassError, did_you_mean
from firstsight.manifest import Attribute
from firstsight.runtime import Floats

# How far a given value may be from the class's true one, as a share of the attribute's variance.
NUMBER_NOISE = 0.05
YES_NO_NOISE = 0.3
# A value this many ranges outside what the seen classes had must be in another unit.
FARTHEST = 10
WORDED_NUMBERS = 8


class AttributeSpace:
    def __init__(self, attributes: Sequence[Attribute], seen: Floats) -> None:
        """`seen` is (seen classes, attributes)."""
        self.attributes = attributes
        # By the exact name too, which spares folding hundreds of names for every class.
        self._index = {
            spelling: index for index, each in enumerate(attributes) for spelling in (each.name, name_key(each.name))
        }
        self.mean, self._deviation = seen.mean(axis=0), seen.std(axis=0)
        self._standard = (seen - self.mean) / np.maximum(self._deviation, 1e-12) / len(seen) ** 0.5
        lows, highs = np.array([[attribute.min, attribute.max] for attribute in attributes]).reshape(-1, 2).T
        self._percent = bool(
            np.sum(highs > 50) >= 3 and lows.min() >= 0 and highs.max() <= 100 and seen.max(axis=1).min() > 1
        )
        margin = FARTHEST * np.maximum(highs - lows, np.median(highs - lows) if len(highs) else 0)
        self._bounds = (
            [(0.0, 100.0)] * len(lows) if self._percent else list(zip(lows - margin, highs + margin, strict=True))
        )

    def positions(self, given: Attributes) -> list[int]:
        """Where each given attribute stands. Raises for a name or a scale that is not this space's."""
        positions = []
        for name in given:
            if (position := self._index.get(name if name in self._index else name_key(name))) is None:
                hint = did_you_mean(name, (attribute.name for attribute in self.attributes))
                raise BadClassError(f"the bundle has no attribute {name!r}.{hint} GET /v1/attributes lists them.")
            positions.append(position)
        pairs = zip(positions, given.values(), strict=True)
        self._check_scale({position: value for position, value in pairs if not isinstance(value, bool)})
        return positions

    def _check_scale(self, numbers: dict[int, float]) -> None:
        far = [at for at, value in numbers.items() if not self._bounds[at][0] <= value <= self._bounds[at][1]]
        for known, value in ((self.attributes[at], numbers[at]) for at in far):
            # Shares have bounds. Any other quantity may really be extreme, unless most of the class's are.
            if self._percent or known.max <= 1 or 2 * len(far) > len(numbers):
                raise BadClassError(
                    f"{known.name!r} is {value:g}, but ran from {known.min:g} to {known.max:g} in training. "
                    "Give it on that scale, or as yes/no."
                )
        if self._percent and 0 < max(numbers.values(), default=0) <= 1:
            raise BadClassError(
                "its attributes are all between 0 and 1, but the bundle's run from 0 to 100. "
                "Multiply them by 100, or give them as yes/no."
            )

    def complete(self, given: Attributes) -> tuple[Floats, Floats]:
        """Every attribute's value, and its variance, which is 0 where it was given.

        The others get their Gaussian conditional mean over the seen classes.
        """
        known = self.positions(given)
        values, variances = self.mean.copy(), np.zeros_like(self.mean)
        numbers = [self._number(position, value) for position, value in zip(known, given.values(), strict=True)]
        if len(known) < len(values):
            observed = self._standard[:, known]
            noise = np.diag([YES_NO_NOISE if isinstance(value, bool) else NUMBER_NOISE for value in given.values()])
            covariance = observed.T @ self._standard
            gain = np.linalg.solve(covariance[:, known] + noise, covariance)
            surprise = np.clip((numbers - self.mean[known]) / np.maximum(self._deviation[known], 1e-12), -6, 6)
            values += self._deviation * (surprise @ gain)
            variances += self._deviation**2 * np.maximum(1 - (covariance * gain).sum(axis=0), 0)
        values[known], variances[known] = numbers, 0
        return values, variances

    def _number(self, position: int, value: bool | float) -> float:
        if isinstance(value, bool):
            return self.attributes[position].yes if value else self.attributes[position].no
        return value


def in_words(given: Attributes) -> str:
    """What is true of a class, as a phrase. A "no" is left out, since text encoders overlook negation."""
    words = [_words(name) for name, value in given.items() if value is True]
    numbers = {name: value for name, value in given.items() if not isinstance(value, bool) and value}
    if len(numbers) > WORDED_NUMBERS:  # So many can only be strengths, of which the strongest describe the class.
        words += map(_words, sorted(numbers, key=lambda name: (-numbers[name], name))[:WORDED_NUMBERS])
    else:
        words += (_words(name) if 0.5 <= value <= 1 else f"{_words(name)} {value:g}" for name, value in numbers.items())
    return ", ".join(sorted(words))


def _words(name: str) -> str:
    return re.sub(r"[_:\s]+", " ", name).strip()
