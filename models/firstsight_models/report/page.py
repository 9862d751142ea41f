"""Gathering what the report shows, and writing it."""

from collections.abc import Sequence
from importlib.resources import files
from io import BytesIO
from pathlib import Path
from typing import Any

from jinja2 import Environment, StrictUndefined
from matplotlib import rc_context
from PIL import Image
from pydantic import TypeAdapter
from threadpoolctl import threadpool_limits

from firstsight.arguments import printable
from firstsight.files import replacing
from firstsight.images import read_pixels
from firstsight.manifest import CURVES, Manifest, Preprocessing
from firstsight.replies import Info
from firstsight.scoring.scorer import Scorer
from firstsight_models.curves import Curve
from firstsight_models.data.held_back import HeldBack
from firstsight_models.evaluation.figures import HEADLINES, Figures
from firstsight_models.evaluation.verdicts import Verdicts
from firstsight_models.report import charts
from firstsight_models.report.calibration import Reliability
from firstsight_models.report.confusion import Pair, class_results, confused_pairs
from firstsight_models.report.maps import make_atlas
from firstsight_models.report.trade_off import TradeOff

PAIRS = 10
THUMBNAIL = Preprocessing(size=144, resample="bicubic", crop=1.0)


def write_report(
    out: Path,
    data: Path,
    bundle: Manifest | Info,
    verdicts: Verdicts,
    figures: Figures,
    inside: tuple[Scorer, HeldBack] | None,
) -> None:
    """`inside` is what a server does not show: the scorer itself, and the features that it was given."""
    results = class_results(verdicts.verdicts)
    pairs = confused_pairs(results, PAIRS)
    own = [verdict for verdict in verdicts.verdicts if verdict.truth]
    environment = Environment(autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True)
    template = environment.from_string((files(__package__) / "page.html").read_text(encoding="utf-8"))
    with rc_context(charts.STYLE), threadpool_limits(1):
        page = template.render(
            data=printable(str(Path(*data.resolve().parts[-2:]))),
            bundle=bundle,
            figures=figures,
            headlines=HEADLINES,
            results=results,
            pairs=pairs,
            reliability=Reliability(own) if own else None,
            inside=_look_inside(*inside, verdicts, figures, pairs) if inside else None,
            charts=charts,
            thumbnail=_thumbnail,
        )
    with replacing(out) as file:
        file.write(page.encode())


def _look_inside(
    scorer: Scorer, test: HeldBack, verdicts: Verdicts, figures: Figures, pairs: Sequence[Pair]
) -> dict[str, Any]:
    bundle = scorer.engine.bundle
    curves = bundle.path(CURVES).read_bytes() if bundle.has(CURVES) else b"{}"
    return {
        "trade_off": None if figures.harmonic is None else TradeOff(scorer, test, verdicts),
        "atlas": make_atlas(scorer, test, pairs[0].truth.name if pairs else None),
        "curves": TypeAdapter(dict[str, Curve]).validate_json(curves),
        "validation": bundle.manifest.validation,
    }


def _thumbnail(photo: Path) -> str:
    jpeg = BytesIO()
    with photo.open("rb") as file:
        Image.fromarray(read_pixels(file, photo.name, THUMBNAIL)).save(jpeg, "JPEG", quality=70)
    return charts.data_address(jpeg.getvalue(), "image/jpeg")
