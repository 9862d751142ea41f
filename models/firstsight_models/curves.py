"""A record of how tuning or training went, for the report to draw."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Curve:
    x_label: str
    y_label: str
    x: list[float | str]
    y: list[float]

    @classmethod
    def numbered(cls, x_label: str, y_label: str, y: list[float]) -> "Curve":
        return cls(x_label, y_label, [float(number) for number in range(len(y))], y)
