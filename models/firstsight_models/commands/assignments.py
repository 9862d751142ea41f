"""`--set NAME=VALUE`, read against a method's settings."""

import math
from collections.abc import Sequence
from dataclasses import fields
from typing import Any, Literal, get_args, get_origin, get_type_hints

from pydantic import TypeAdapter, ValidationError

from firstsight.errors import InvalidError, did_you_mean, summarize


def parse_settings(assignments: Sequence[str], settings: type[Any], method: str) -> dict[str, Any]:
    """`settings` is the method's dataclass. If that has `presets`, `preset=NAME` sets what is not set by hand."""
    defaults = {field.name: field.default for field in fields(settings)}
    hints = get_type_hints(settings, include_extras=True)
    if presets := getattr(settings, "presets", {}):
        defaults["preset"], hints["preset"] = "none", Literal[("none", *presets)]
    listing = ", ".join(f"{name}={value}" for name, value in defaults.items())
    choices = f"The settings of {method}, with their defaults: {listing}." if defaults else f"{method} has no settings."
    parsed = {}
    for assignment in assignments:
        given, _, text = map(str.strip, assignment.partition("="))
        name = given.lower().replace("-", "_")
        if not text:
            raise InvalidError(f"--set takes NAME=VALUE, not {assignment!r}. {choices}")
        if name not in defaults:
            raise InvalidError(f"There is no setting {given!r}.{did_you_mean(name, defaults)} {choices}")
        if name in parsed:
            raise InvalidError(f"--set gives {name} twice. Keep one.")
        parsed[name] = _value(name, text, hints[name], defaults[name])
    return {**presets.get(parsed.pop("preset", None), {}), **parsed}


def _value(name: str, text: str, hint: Any, default: Any) -> Any:
    if get_origin(hint) is Literal:
        choices = {str(choice).lower(): choice for choice in get_args(hint)}
        if text.lower() not in choices:
            raise InvalidError(f"{name} is one of {', '.join(choices)}, not {text!r}.{did_you_mean(text, choices)}")
        return choices[text.lower()]
    try:
        value = TypeAdapter(hint).validate_python(text)
    except ValidationError as error:
        raise InvalidError(f"{name} cannot be {text!r}. {summarize(error.errors())}, such as {default}.") from error
    if isinstance(value, int | float) and (not math.isfinite(value) or value < 0 < (default or 0)):
        raise InvalidError(f"{name} cannot be {text}. Give a finite number that is not negative, such as {default}.")
    return value
