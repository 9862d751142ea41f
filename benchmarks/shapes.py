"""`vae-stackgan` on rendered shapes, of which seven combinations of colour and shape are held out.

Usage: python -m benchmarks.shapes SHEET.png, which gets the pictures that are generated for those seven.
"""

import json
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from firstsight.engine import Engine
from firstsight_models.imagining import Imagination, Vision
from tests import shapes
from tests.processes import firstsight

SETTINGS = ("--set=sketch_steps=800", "--set=refine_steps=150", "--set=classifier_steps=40")


def main(sheet, work):
    data, bundle = shapes.write(work), work / "bundle"
    table = data / "classes.csv"
    firstsight("train", data / "train", "--classes", table, "--method=vae-stackgan", *SETTINGS, "--out", bundle)
    figures = json.loads(firstsight("evaluate", data / "test", "--bundle", bundle, "--json").stdout)
    engine = Engine(bundle)
    imagination, unseen = Imagination(engine), [each for each in engine.bundle.classes() if each.name in shapes.UNSEEN]
    pictures = {each.name: imagination.generated(each).astype(np.uint8) for each in unseen}
    Vision(pictures).sheet().save(sheet)
    alike = np.mean([np.array(shapes.nearest(own)) == name for name, own in pictures.items()])
    print(f"ZSL {figures['zsl']:.1f}, H {figures['harmonic']:.1f}. Most like their own class: {alike:.0%}.")


if __name__ == "__main__":
    with TemporaryDirectory() as folder:
        main(Path(sys.argv[1]), Path(folder))
