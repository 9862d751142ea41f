"""Gathering what the report shows, and writing it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from importlib.resources import files
from io import BytesIO
from pathlib import Path
from typing import Any

import numpy as np
from jinja2 import Environment, StrictUndefined
from matplotlib import rc_context
from PIL import Image
from pydantic import TypeAdapter
from threadpoolctl import threadpool_limits

from firstsight.arguments import printable
from firstsight.engine import Engine
from firstsight.errors import InvalidError
from firstsight.files import replacing
from firstsight.images import Pixels
from firstsight.manifest import CURVES, Manifest
from firstsight.replies import Info
from firstsight.scoring.scorer import Scorer
from firstsight_models.curves import Curve
from firstsight_models.data.features import pixels_of, square
from firstsight_models.data.held_back import HeldBack
from firstsight_models.evaluation.figures import HEADLINES, Figures
from firstsight_models.evaluation.verdicts import Verdicts
from firstsight_models.imagining import Imagination, paints
from firstsight_models.report import charts
from firstsight_models.report.calibration import Reliability
from firstsight_models.report.confusion import Pair, class_results, confused_pairs
from firstsight_models.report.gallery import make_gallery
from firstsight_models.report.maps import make_atlas
from firstsight_models.report.trade_off import TradeOff

PAIRS = 10
THUMBNAIL = square(144)


@dataclass(frozen=True)
class Inside:
    """What a server does not show."""

    scorer: Scorer
    test: HeldBack
    painters: Mapping[str, Imagination]


def open_painters(engine: Engine, others: Sequence[Path]) -> dict[str, Imagination]:
    """The generators of pictures of this bundle and the others, by their folders."""
    engines = [engine, *map(Engine, others)]
    if others and (blind := next((each for each in engines if not paints(each)), None)):
        raise InvalidError(f"--beside compares generated pictures, and {blind.bundle.folder} generates none.")
    return {printable(str(each.bundle.folder)): Imagination(each) for each in engines if paints(each)}


def write_report(
    out: Path,
    data: Path,
    bundle: Manifest | Info,
    verdicts: Verdicts,
    figures: Figures,
    inside: Inside | None,
) -> None:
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
            inside=_look_inside(inside, verdicts, figures, pairs) if inside else None,
            charts=charts,
            thumbnail=_thumbnail,
            strip=lambda pictures: _jpeg(np.hstack(pictures), quality=90),
        )
    with replacing(out) as file:
        file.write(page.encode())


def _look_inside(inside: Inside, verdicts: Verdicts, figures: Figures, pairs: Sequence[Pair]) -> dict[str, Any]:
    scorer, test, bundle = inside.scorer, inside.test, inside.scorer.engine.bundle
    curves = bundle.path(CURVES).read_bytes() if bundle.has(CURVES) else b"{}"
    return {
        "trade_off": None if figures.harmonic is None else TradeOff(scorer, test, verdicts),
        "atlas": make_atlas(scorer, test, pairs[0].truth.name if pairs else None),
        "gallery": make_gallery(scorer, test, inside.painters) if inside.painters else None,
        "curves": TypeAdapter(dict[str, Curve]).validate_json(curves),
        "validation": bundle.manifest.validation,
    }


def _thumbnail(photo: Path) -> str:
    return _jpeg(pixels_of(photo, THUMBNAIL), quality=70)


def _jpeg(pixels: Pixels, quality: int) -> str:
    jpeg = BytesIO()
    Image.fromarray(pixels).save(jpeg, "JPEG", quality=quality)
    return charts.data_address(jpeg.getvalue(), "image/jpeg")
