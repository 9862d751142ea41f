"""Why the winner beat the runner-up, from the same vectors and graphs that scored them."""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from firstsight.answers import Evidence, Explanation, NearestExample
from firstsight.engine import Engine
from firstsight.entries import Entry
from firstsight.runtime import Floats
from firstsight.scoring.shelves import Shelves

SHOWN = 5
# Each attribute tried costs two runs of describe.onnx, so only those in which the classes differ most are tried.
TRIED_ATTRIBUTES = 32


def explain(
    engine: Engine, shelves: Shelves, features: Floats, terms: Mapping[str, Floats], ranked: Sequence[int]
) -> Explanation:
    first, second = ranked[0], ranked[:2][-1]
    winner, rival = shelves[first], shelves[second]
    margins = [Evidence(name=name, effect=term[first] - term[second]) for name, term in terms.items()]
    to_beat = float(terms["phrase"][second]) if "phrase" in terms and rival is not winner else 0.0
    return Explanation(
        runner_up=None if rival is winner else rival.description.name,
        margin=sum(term.effect for term in margins),
        terms=margins,
        phrases=_strongest(_phrases(engine, winner, features, to_beat)),
        attributes=_strongest(_attributes(engine, winner, rival, features)),
        nearest_example=_nearest_example(shelves, features),
    )


def _phrases(engine: Engine, winner: Entry, features: Floats, to_beat: float) -> Iterable[tuple[str, float]]:
    if not (weight := engine.manifest.calibration.phrase_weight):
        return []
    return zip(
        engine.reader.phrases(winner.description), weight * winner.vectors.phrases @ features - to_beat, strict=False
    )


def _attributes(engine: Engine, winner: Entry, rival: Entry, features: Floats) -> Iterable[tuple[str, float]]:
    """Half of what the margin between the two described rows loses when the classes swap one attribute."""
    attributes = engine.manifest.attributes
    pair = [entry.description for entry in (winner, rival)]
    if not attributes or not any(d.attributes for d in pair) or any(engine.problem(d, True) for d in pair):
        return
    query = engine.query(features)
    ours, theirs = (engine.reader.inputs(description) for description in pair)

    def score(inputs: dict[str, Floats], other: dict[str, Floats], swapped: int | None) -> float:
        values = np.where(np.arange(len(attributes)) == swapped, other["attributes"], inputs["attributes"])
        described = engine.describe({**inputs, "attributes": values})
        return float(described["row"] @ query + described["bias"])

    def margin(swapped: int | None) -> float:
        return score(ours, theirs, swapped) - score(theirs, ours, swapped)

    unswapped = margin(None)
    spans = np.array([attribute.max - attribute.min or 1.0 for attribute in attributes])
    given = (ours["attribute_variances"] == 0) | (theirs["attribute_variances"] == 0)
    differences = given * (ours["attributes"] - theirs["attributes"]) / spans
    for position in np.argsort(-np.abs(differences))[:TRIED_ATTRIBUTES]:
        if differences[position]:
            direction = "more" if differences[position] > 0 else "less"
            yield f"{direction} {attributes[position].name}", (unswapped - margin(position)) / 2


def _nearest_example(shelves: Shelves, features: Floats) -> NearestExample | None:
    entry = shelves[int(np.concatenate([shelf.repeats.nearest(features) for shelf in shelves.all]).argmax())]
    if not entry.examples:
        return None
    similarity, id_ = max((float(example @ features), id_) for id_, example in entry.examples.items())
    return NearestExample(id=id_, label=entry.description.name, similarity=similarity)


def _strongest(effects: Iterable[tuple[str, float]]) -> list[Evidence]:
    ranked = sorted(effects, key=lambda pair: -pair[1])[:SHOWN]
    return [Evidence(name=name, effect=effect) for name, effect in ranked if effect > 0]
