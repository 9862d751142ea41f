"""Asking a running server about each labelled photo."""

from collections.abc import Sequence
from pathlib import Path

from firstsight.answers import Answer, Failure, Options
from firstsight.bulk.sources import Remote, answers
from firstsight.classes import name_key
from firstsight.client import Client
from firstsight.errors import InvalidError, NoClassesError
from firstsight.registry.records import Thresholds
from firstsight.terminal import say, track
from firstsight_models.data.held_back import label_photos
from firstsight_models.data.precomputed import feature_file
from firstsight_models.evaluation.verdicts import Verdicts, collect


def ask_server(client: Client, concurrency: int, root: Path, outsiders: bool) -> Verdicts:
    if feature_file(root):
        raise InvalidError("A server takes photos only. Evaluate features with --bundle.")
    if not (classes := client.classes()):
        raise NoClassesError("The collection has no classes. Register some with `firstsight classes import`.")
    seen = {details.name: details.seen for details in classes}
    truths = label_photos(root, seen, outsiders)
    photos = list(truths)

    def ask(positions: Sequence[int], options: Options) -> dict[int, Answer]:
        results = answers(Remote(client, concurrency), [photos[at] for at in positions], options)
        found = {}
        for at, result in zip(positions, track(results, "Classifying", len(positions)), strict=True):
            if isinstance(result, Failure):
                say(f"Skipped in {photos[at].parent}: {result.error}")
            else:
                found[at] = result
        return found

    rejects = {details.name for details in classes if details.reject}
    if not (verdicts := list(collect(ask, photos, list(truths.values()), seen, rejects))):
        raise InvalidError(f"No photo in {root} can be read.")
    own = [each for each in client.collections() if name_key(each.name) == name_key(client.collection)]
    return Verdicts(verdicts, own[0] if own else Thresholds(), len(photos) - len(verdicts))
