"""The attributes and ancestors that a bundle knows. Only seen classes shape them, so unseen ones can come later."""

from collections.abc import Sequence

import numpy as np

from firstsight.attributes import AttributeSpace
from firstsight.classes import Description, name_key
from firstsight.manifest import Attribute
from firstsight.runtime import Floats


def attribute_space(seen: Sequence[Description]) -> tuple[AttributeSpace, Floats]:
    """The space, and the table it rests on: (classes, attributes), with each column's mean where a value is unknown."""
    names = _distinct([name for description in seen for name in description.attributes or {}])
    rows = [{name_key(name): value for name, value in (each.attributes or {}).items()} for each in seen]
    attributes, table = [], np.zeros((len(seen), len(names)), np.float32)
    for position, name in enumerate(names):
        key = name_key(name)
        column = [row.get(key) for row in rows]
        numbers = np.array([value for value in column if isinstance(value, float)])
        attribute = _attribute(
            name, numbers if len(set(numbers)) > 1 else np.array([0.0, *numbers, max([1, *numbers])])
        )
        values = [(attribute.no, attribute.yes)[value] if isinstance(value, bool) else value for value in column]
        mean = np.mean([value for value in values if value is not None])
        table[:, position] = [mean if value is None else value for value in values]
        attributes.append(attribute)
    return AttributeSpace(attributes, table), table


def ancestors(seen: Sequence[Description]) -> list[str]:
    return _distinct([name for description in seen for name in description.lineage])


def _attribute(name: str, values: Floats) -> Attribute:
    high = values > (values.min() + values.max()) / 2
    return Attribute(name=name, min=values.min(), max=values.max(), no=values[~high].mean(), yes=values[high].mean())


def _distinct(names: Sequence[str]) -> list[str]:
    first_spellings: dict[str, str] = {}
    for name in dict.fromkeys(names):
        first_spellings.setdefault(name_key(name), name)
    return list(first_spellings.values())
