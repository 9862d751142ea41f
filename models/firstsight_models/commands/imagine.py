"""`firstsight imagine`."""

import re
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from firstsight.cli.options import MaybeTable
from firstsight.errors import InvalidError, did_you_mean
from firstsight.terminal import say
from firstsight_models.commands.options import needing_extras


def imagine(
    name: Annotated[str, Argument(metavar="CLASS", help="A class of the bundle or of --classes, or a new name.")],
    bundle: Annotated[Path, Option(help="A bundle of vae-stackgan, or one that was trained with --imagine.")],
    classes: MaybeTable = None,
    text: Annotated[list[str] | None, Option(help="Describes the class anew. Repeatable.")] = None,
    photos: Annotated[Path | None, Option(help="A photo of the class, or a folder of some.", exists=True)] = None,
    out: Annotated[Path | None, Option(help="The .png to write.", dir_okay=False, show_default="CLASS.png")] = None,
) -> None:
    """Show a class as the bundle's generator sees it, in pictures and in words."""
    if out and out.suffix.lower() != ".png":
        raise InvalidError(f"--out is a picture. Give it a name such as {out.stem}.png.")
    with needing_extras():
        from firstsight.classes import Description
        from firstsight.engine import Engine
        from firstsight.files import replacing
        from firstsight.folders import find_photos
        from firstsight.tables.files import read_classes
        from firstsight_models.imagining import Imagination

    asked, engine = Description(name=name, text=text) if text else Description(name=name), Engine(bundle)
    imagination = Imagination(engine)
    listed = read_classes(classes, engine.manifest.attribute_names) if classes else engine.bundle.classes()
    known = next((each for each in listed if each.key == asked.key), None)
    if not (known or text):
        say(f"There is no class {name!r}, so only the name describes it.{did_you_mean(name, [e.name for e in listed])}")
    vision = imagination.see(known.merge(asked) if known else asked, find_photos(photos) if photos else [])
    out = out or _unused_file(re.sub(r"\W+", "-", asked.name)[:50].strip("-") or "class")
    with replacing(out) as file:
        vision.sheet().save(file, "PNG")
    for phrase in vision.phrases:
        print(phrase)
    say(f"Wrote {out}.")


def _unused_file(stem: str) -> Path:
    """A photo of the class may well have its name."""
    path = Path(f"{stem}.png")
    while path.exists():
        path = path.with_stem(f"{path.stem}-imagined")
    return path
