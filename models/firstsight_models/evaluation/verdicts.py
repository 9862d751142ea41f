"""Asking a bundle or a server about each labelled photo."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from firstsight.answers import Answer, Failure, Options
from firstsight.bulk.sources import Local, Remote, answers
from firstsight.classes import name_key
from firstsight.errors import InvalidError, NoClassesError
from firstsight.folders import class_name, match_folders, read_photo_folders
from firstsight.manifest import graph_file
from firstsight.registry.records import Thresholds
from firstsight.terminal import say, track
from firstsight_models.data.features import extract

AMONG_ALL = Options(top_k=5, unknown=False)
AMONG_UNSEEN = Options(top_k=1, unknown=False, among="unseen")


@dataclass(frozen=True)
class Verdict:
    photo: Path
    truth: str | None
    """None for an outsider, which should be unknown."""
    seen: bool
    answer: Answer
    """Among all classes, with rejection off."""
    best_unseen: str | None
    """For a photo of an unseen class, the answer among those alone."""
    rejected: bool
    """Whether the best class is one to reject."""


@dataclass(frozen=True)
class Verdicts:
    verdicts: Sequence[Verdict]
    thresholds: Thresholds
    """Those in force."""
    skipped: int


def collect(source: Local | Remote, root: Path, outsiders: bool) -> Verdicts:
    folders = read_photo_folders(root)
    judge = _LocalJudge(source, folders) if isinstance(source, Local) else _RemoteJudge(source)
    if not judge.seen:
        raise NoClassesError("The collection has no classes. Register some with `firstsight classes import`.")
    try:
        matched = match_folders(folders, judge.seen, otherwise=class_name if outsiders else None)
    except InvalidError as error:
        raise InvalidError(f"{error} If they should be answered as unknown, pass --outsiders.") from error
    truths = {photo: name for name, photos in matched.items() for photo in photos}
    among_all = judge.ask(list(truths), AMONG_ALL)
    if not among_all:
        raise InvalidError(f"No photo in {root} can be read.")
    # Only where a seen class won can the answer among unseen classes be another.
    again = [
        photo
        for photo, answer in among_all.items()
        if judge.seen.get(truths[photo]) is False and answer.predictions[0].seen
    ]
    among_unseen = among_all | judge.ask(again, AMONG_UNSEEN)
    verdicts = [
        Verdict(
            photo,
            truth=truths[photo] if truths[photo] in judge.seen else None,
            seen=judge.seen.get(truths[photo], False),
            answer=answer,
            best_unseen=among_unseen[photo].label,
            rejected=answer.label in judge.rejects,
        )
        for photo, answer in among_all.items()
    ]
    return Verdicts(verdicts, judge.thresholds, len(truths) - len(verdicts))


class _LocalJudge:
    """It scores as a server does, on cached features."""

    def __init__(self, source: Local, folders: Mapping[str, list[Path]]) -> None:
        classifier = source.classifier
        if not classifier.scorer.entries:
            say("The bundle has no classes and no table is given, so the folders' names are the classes.")
            classifier.register(match_folders(folders, [], otherwise=class_name))
        self._scorer, self.thresholds = classifier.scorer, classifier.thresholds
        self.seen = {entry.description.name: entry.seen for entry in self._scorer.entries}
        self.rejects = {entry.description.name for entry in self._scorer.entries if entry.description.reject}

    def ask(self, photos: Sequence[Path], options: Options) -> dict[Path, Answer]:
        engine = self._scorer.engine
        graph = engine.bundle.path(graph_file("backbone", engine.precision))
        features = extract(graph, engine.manifest.backbone.preprocessing, photos)
        return {photo: self._scorer.answer(each, options, self.thresholds) for photo, each in features.items()}


class _RemoteJudge:
    def __init__(self, source: Remote) -> None:
        self._source = source
        classes = source.client.classes()
        self.seen = {details.name: details.seen for details in classes}
        self.rejects = {details.name for details in classes if details.reject}
        own = [
            each for each in source.client.collections() if name_key(each.name) == name_key(source.client.collection)
        ]
        self.thresholds: Thresholds = own[0] if own else Thresholds()

    def ask(self, photos: Sequence[Path], options: Options) -> dict[Path, Answer]:
        found = {}
        for photo, result in zip(
            photos, track(answers(self._source, photos, options), "Classifying", len(photos)), strict=True
        ):
            if isinstance(result, Failure):
                say(f"Skipped in {photo.parent}: {result.error}")
            else:
                found[photo] = result
        return found
