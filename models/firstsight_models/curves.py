"""A record of how tuning or training went, for the report to draw."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Curve:
    x_label: str
    y_label: str
    x: list[float | str]
    y: list[float]
