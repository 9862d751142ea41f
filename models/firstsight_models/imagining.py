"""Seeing a class as a bundle's generator does. It needs no PyTorch."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import takewhile
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from firstsight.classes import Description, name_key
from firstsight.engine import Engine
from firstsight.errors import BadClassError, InvalidError
from firstsight.images import Pixels
from firstsight.manifest import graph_file
from firstsight.runtime import Floats, Session
from firstsight_models.data.features import pixels_of, square

IMAGINE_ARRAYS = "imagine.npz"
SHOWN = 6
PHRASES = 5
TILE, GAP, CAPTION = 128, 4, 24


@dataclass(frozen=True)
class Vision:
    rows: Mapping[str, Sequence[Pixels] | Pixels]
    """Pictures, under their titles."""
    phrases: Sequence[str] = ()

    def sheet(self) -> Image.Image:
        step, height = TILE + GAP, CAPTION + TILE
        sheet = Image.new("RGB", (SHOWN * step + GAP, len(self.rows) * height + GAP), "white")
        for row, (title, pictures) in enumerate(self.rows.items()):
            ImageDraw.Draw(sheet).text((GAP, row * height + GAP), title, "black", ImageFont.load_default(14))
            for column, picture in enumerate(pictures[:SHOWN]):
                tile = Image.fromarray(picture).resize((TILE, TILE), Image.Resampling.BICUBIC)
                sheet.paste(tile, (GAP + column * step, row * height + CAPTION))
        return sheet


class Imagination:
    def __init__(self, engine: Engine) -> None:
        self._engine, bundle = engine, engine.bundle
        if not (engine.manifest.method and bundle.has(graph_file("imagine"))):
            raise InvalidError(
                f"{bundle.folder} has nothing to imagine with. Train with --method vae-stackgan, or with --imagine "
                "and a method that generates features, such as vaegan."
            )
        self._generator, self._reads = self._session("imagine"), engine.manifest.method.reads

    def knows(self, description: Description) -> bool:
        return not set(self._engine.reader.kinds(description)).isdisjoint(self._reads)

    def generated(self, description: Description) -> Floats:
        """The class's pictures or queries, from its description alone."""
        if not self.knows(description):
            raise BadClassError(f"This bundle imagines a class by its {' or '.join(self._reads)}. Give that.")
        return self._generator.run(**self._engine.reader.inputs(description))[self._generator.outputs[0]]

    def see(self, description: Description, photos: Sequence[Path] = ()) -> Vision:
        """Without `photos`, those that the bundle keeps of a seen class stand beside what is generated."""
        generated = self.generated(description)
        if paints(self._engine):
            rows = {"Photos": self._thumbnails(photos, generated.shape[1]), "Generated": generated.astype(np.uint8)}
            return Vision({title: pictures for title, pictures in rows.items() if len(pictures)})

        with np.load(self._engine.bundle.path(IMAGINE_ARRAYS)) as kept:
            seen = np.array([name_key(name) == description.key for name in self._engine.manifest.seen])[kept["labels"]]
            real, queries, words = kept["photos"][seen], kept["queries"][seen], kept["words"].tolist()
        if photos:
            real, queries = self._thumbnails(photos, TILE), np.array(list(map(self._query, photos[:SHOWN])))
        decoder, rows = self._session("invert"), {}
        if len(real):
            rows = {"Photos": real, "Their features, inverted": _pixels(decoder, queries)}
        rows["Generated features, inverted"] = _pixels(decoder, generated[:SHOWN])
        captions = self._session("caption").run(queries=generated)["shown"].astype(int)
        phrases = Counter(" ".join(words[number] for number in takewhile(bool, caption)) for caption in captions)
        return Vision(rows, [phrase for phrase, _ in phrases.most_common(PHRASES) if phrase])

    def _thumbnails(self, photos: Sequence[Path], size: int) -> Pixels:
        return np.array([pixels_of(photo, square(size)) for photo in photos[:SHOWN]])

    def _query(self, photo: Path) -> Floats:
        return self._engine.query(self._engine.features(pixels_of(photo, self._engine.manifest.backbone.for_photos())))

    def _session(self, graph: str) -> Session:
        return Session(self._engine.bundle.path(graph_file(graph)))


def paints(engine: Engine) -> bool:
    """Whether the bundle generates pictures, and not features."""
    return engine.bundle.has(graph_file("imagine")) and not engine.bundle.has(graph_file("invert"))


def _pixels(decoder: Session, queries: Floats) -> Pixels:
    return decoder.run(queries=queries)["shown"].astype(np.uint8)
