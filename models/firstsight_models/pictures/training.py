"""Training for a method that learns from pixels, and makes its own backbone."""

from dataclasses import replace
from pathlib import Path

from firstsight.manifest import graph_file
from firstsight_models.compiled import imagine_graph
from firstsight_models.data.training_set import TrainingSet
from firstsight_models.export import write_bundle
from firstsight_models.pictures.studio import Studio
from firstsight_models.train import Training
from firstsight_models.validation import make_folds


class PictureTraining(Training):
    """The networks take so long that validation has only one fold, on which stage one alone is trained, briefly."""

    def run_on(self, given: TrainingSet, out: Path) -> None:
        settings = self._method.Settings(**self._recipe.settings)
        pictures = self.syllabus.data(given.pictures(settings.size))
        fold, brief = make_folds(pictures)[0], replace(settings, sketch_steps=-(-settings.sketch_steps // 4))
        trial = Studio(fold.train, fold.held_out, replace(brief, refine_steps=0))
        studio = Studio(pictures, self.syllabus.read(self.syllabus.unseen), settings)

        self._prepared = self._prepared.with_backbone(studio.backbone)
        _, manifest, files = self._fit(studio.encoded(pictures), make_folds(trial.encoded(pictures))[:1], studio.curves)
        files[graph_file("backbone")] = studio.graph
        files[graph_file("imagine")] = imagine_graph("pictures", studio.pictures, ["count", "size", "size", 3])
        write_bundle(out, self._prepared, manifest, files)
