"""The report's charts, each as the address of an SVG image that holds itself."""

import warnings
from base64 import b64encode
from collections.abc import Mapping, Sequence
from io import BytesIO

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.colors import PowerNorm
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from matplotlib.typing import RcKeyType
from numpy.typing import NDArray

from firstsight_models.curves import Curve
from firstsight_models.report.calibration import BINS, Reliability
from firstsight_models.report.confusion import ClassResult
from firstsight_models.report.maps import Map
from firstsight_models.report.trade_off import TradeOff

SEEN, UNSEEN, INK, FAINT = "#2667b5", "#d9661f", "#1f2933", "#b8c0c9"
CLASS_COLOURS = (
    *("#2667b5", "#2a9d55", "#8a5cc2", "#22b3c7", "#6b7280"),
    *("#e0701e", "#d22f3f", "#e377c2", "#b5a800", "#8c564b"),
)
STYLE: dict[RcKeyType, object] = {
    "axes.edgecolor": FAINT,
    "axes.spines.right": False,
    "axes.spines.top": False,
    "font.sans-serif": ["Helvetica", "Arial", "DejaVu Sans"],
    "font.size": 10,
    "legend.frameon": False,
    "svg.fonttype": "none",
    "svg.hashsalt": "firstsight",
    "text.parse_math": False,  # A dollar sign in a name is only that.
}
NAMED_CLASSES = 30
NAME_LENGTH = 24
MARKED_POINTS = 30


def data_address(content: bytes, kind: str) -> str:
    return f"data:{kind};base64,{b64encode(content).decode()}"


def accuracy_spread(results: Sequence[ClassResult]) -> str:
    figure, axes = _blank(4.4, 4.2)
    for seen, label, colour in ((True, "seen", SEEN), (False, "unseen", UNSEEN)):
        if values := sorted(result.accuracy for result in results if result.seen == seen):
            edges = np.linspace(0, 100, len(values) + 1)
            axes.stairs(values, edges, baseline=None, color=colour, linewidth=2, label=f"{len(values):,} {label}")
    axes.set(xlabel="classes, from the worst (%)", ylabel="accuracy (%)", xlim=(0, 100), ylim=(-2, 102))
    axes.legend(loc="lower right")
    return _finish(figure)


def confusion_matrix(results: Sequence[ClassResult]) -> str:
    """Only the cells that hold photos are drawn, with an edge that keeps them visible among many classes."""
    figure, axes = _blank(8, 7)
    size, positions = len(results), {result.name: at for at, result in enumerate(results)}
    cells = [
        (positions[name], row, count, 100 * count / len(result.verdicts))
        for row, result in enumerate(results)
        for name, count in result.answers.items()
    ]
    table = np.array(sorted(cells, key=lambda cell: cell[3]))
    squares = table[:, None, :2] + [(-0.5, -0.5), (0.5, -0.5), (0.5, 0.5), (-0.5, 0.5)]
    drawn = PolyCollection(list(squares), array=table[:, 3], cmap="Blues", norm=PowerNorm(0.4, 0, 100))
    drawn.set(edgecolor="face", linewidth=0.7, rasterized=size > NAMED_CLASSES)
    axes.add_collection(drawn)
    figure.colorbar(drawn, label="share of the true class's photos (%)", shrink=0.5, ticks=[0, 5, 10, 25, 50, 100])
    axes.set(xlim=(-0.5, size - 0.5), ylim=(size - 0.5, -0.5), aspect=1, xlabel="answer", ylabel="true class")
    axes.spines[:].set_visible(True)
    axes.tick_params(length=0)

    seen = sum(result.seen for result in results)
    if 0 < seen < size:
        axes.axhline(seen - 0.5, color=UNSEEN, linewidth=0.8)
        axes.axvline(seen - 0.5, color=UNSEEN, linewidth=0.8)
    if size <= NAMED_CLASSES:
        names = [each.name[:NAME_LENGTH] + "…" * (len(each.name) > NAME_LENGTH) for each in results]
        axes.set_xticks(range(size), names, rotation=45, ha="right", rotation_mode="anchor")
        axes.set_yticks(range(size), names)
        for column, row, count, share in cells:
            axes.text(column, row, str(count), ha="center", va="center", size=8, color="white" if share > 30 else INK)
    else:
        sides = [(seen / 2, seen, "seen"), ((seen + size) / 2, size - seen, "unseen")]
        ticks, titles = zip(*((at, f"{count:,} {side}") for at, count, side in sides if count), strict=True)
        axes.set_xticks(ticks, titles)
        axes.set_yticks(ticks, titles, rotation=90, va="center")
    return _finish(figure)


def trade_off_curve(trade_off: TradeOff) -> str:
    figure, axes = _blank(5, 4.4)
    axes.plot(trade_off.unseen, trade_off.seen, color=INK, linewidth=1.5)
    axes.fill_between(*_thinned(trade_off.unseen, trade_off.seen), color=FAINT, alpha=0.2, linewidth=0)
    styles = (("o", UNSEEN, 9), ("s", SEEN, 8), ("+", INK, 14))
    for (label, (seen, unseen, _)), (marker, colour, size) in zip(trade_off.points().items(), styles, strict=True):
        axes.plot(unseen, seen, marker, color=colour, markersize=size, label=label, clip_on=False)
    axes.set(xlabel="unseen accuracy (%)", ylabel="seen accuracy (%)", xlim=(0, 101), ylim=(0, 101))
    axes.legend(loc="best")
    return _finish(figure)


def reliability_diagram(reliability: Reliability) -> str:
    figure = Figure((5, 4.6), layout="constrained")
    axes, counts = figure.subplots(2, sharex=True, height_ratios=(4, 1))
    axes.plot([0, 100], [0, 100], "--", color=FAINT, label="perfectly calibrated")
    axes.plot(reliability.scores, reliability.accuracies, "o-", color=SEEN, label="measured", clip_on=False)
    axes.set(ylabel="answers that are right (%)", xlim=(0, 100), ylim=(0, 100))
    axes.legend(loc="upper left")
    counts.bar(reliability.centres, reliability.photos, 90 / BINS, color=FAINT)
    counts.set(xlabel="score of the best class (%)", ylabel="photos")
    return _finish(figure)


def feature_map(drawn: Map, labels: NDArray[np.int_]) -> str:
    figure, axes = _blank(3.6, 3.6)
    axes.scatter(
        drawn.photos[:, 0], drawn.photos[:, 1], s=14, c=np.take(CLASS_COLOURS, labels), alpha=0.75, linewidths=0
    )
    for number, (point, colour) in enumerate(zip(drawn.marks, CLASS_COLOURS, strict=False), 1):
        axes.scatter(point[0], point[1], s=130, marker="*", c=colour, edgecolors=INK, linewidths=0.7)
        axes.annotate(str(number), point, (5, 5), textcoords="offset points", color=INK, size=9, weight="bold")
    axes.set(xticks=[], yticks=[])
    axes.margins(0.08)
    axes.spines[:].set_visible(True)
    return _finish(figure)


def tuning_curve(curve: Curve, settings: Mapping[str, object]) -> str:
    """It rings the value that was kept, where the curve is over a setting."""
    figure, axes = _blank(3.6, 2.6)
    numbers = [value for value in curve.x if not isinstance(value, str)]
    is_short = len(curve.x) <= MARKED_POINTS
    axes.plot(curve.x, curve.y, ("o-" if is_short else "-") if numbers else "o", color=SEEN, markersize=4)
    if numbers and is_short and 0 < 9 * min(numbers) < max(numbers):
        axes.set_xscale("log")
        axes.xaxis.set_major_formatter("{x:g}")
        axes.set_xticks(numbers[:: 1 + len(numbers) // 7])
        axes.minorticks_off()
    elif numbers:
        axes.xaxis.set_major_locator(MaxNLocator(5, integer=all(value % 1 == 0 for value in numbers)))
    else:
        axes.margins(x=0.4)
    kept = settings.get(curve.x_label)
    for x, y in zip(curve.x, curve.y, strict=True):
        if x in (kept, str(kept)):
            axes.plot([x], [y], "o", markersize=12, markerfacecolor="none", color=UNSEEN, markeredgewidth=1.5)
    axes.margins(y=0.15)
    axes.ticklabel_format(axis="y", useOffset=False)
    axes.set(xlabel=curve.x_label, ylabel=curve.y_label)
    return _finish(figure)


def _thinned(x: NDArray[np.floating], y: NDArray[np.floating]) -> tuple[NDArray[np.floating], NDArray[np.floating]]:
    """A filled shape is stored point by point, unlike a line."""
    kept = np.linspace(0, len(x) - 1, 500).astype(int)
    return x[kept], y[kept]


def _blank(width: float, height: float) -> tuple[Figure, Axes]:
    figure = Figure((width, height), layout="constrained")
    return figure, figure.add_subplot()


def _finish(figure: Figure) -> str:
    file = BytesIO()
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph|Matplotlib currently does not support")  # The browser draws the text.
        figure.savefig(file, format="svg", dpi=150, metadata=dict.fromkeys(("Creator", "Date", "Format", "Type")))
    return data_address(file.getvalue(), "image/svg+xml")
