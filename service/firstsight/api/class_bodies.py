"""Classes from a request's body."""

from codecs import BOM_UTF8
from typing import Any

from pydantic import ValidationError
from pydantic_core import from_json

from firstsight.api.uploads import Part, bounded_json
from firstsight.classes import Description, without_derived
from firstsight.errors import BadClassError, summarize
from firstsight.manifest import Manifest
from firstsight.tables import Table, read_table
from firstsight.tables.table import check_class_count

CURL_HINT = "With curl, send a file as -F file=@classes.csv or --data-binary @classes.json."


def read_classes(part: Part, content_type: str, manifest: Manifest) -> Table:
    """JSON in the body is read strictly, so that a misspelt field is an error. Anything else is a table."""
    content = part.read()
    looks_like_json = content.removeprefix(BOM_UTF8).lstrip().startswith((b"{", b"["))
    if not part.field and (looks_like_json or content_type.startswith("application/json")):
        return _from_json(parse_json(content))
    # Any one line is a valid list of names, so a mistyped command would become a class.
    if not part.filename and not looks_like_json and len(content.strip().splitlines()) < 2:
        raise BadClassError(f"The request holds one line of text, not JSON or a table. {CURL_HINT}")
    return read_table(content, part.label, manifest.attribute_names)


def parse_json(content: bytes) -> Any:
    try:
        return from_json(bounded_json(content.removeprefix(BOM_UTF8)))
    except ValueError as error:
        raise BadClassError(f"The body is not valid JSON: {error}. {CURL_HINT}") from error


def to_description(given: Any, place: str) -> Description:
    if isinstance(given, dict) and not isinstance(given.get("examples", 0), int):
        raise BadClassError(f"{place}: add example photos with POST /v1/examples.")
    try:
        return Description.model_validate({"name": given} if isinstance(given, str) else without_derived(given))
    except ValidationError as error:
        raise BadClassError(f"{place}: {summarize(error.errors())}") from error


def _from_json(given: Any) -> Table:
    if isinstance(given, dict) and "name" not in given and isinstance(given.get("classes"), list):
        given = given["classes"]
    if not isinstance(given, list):
        return Table([to_description(given, "The class")], {}, [""])
    check_class_count(len(given), "The list")
    places = [f"Class {number}" for number in range(1, len(given) + 1)]
    return Table(list(map(to_description, given, places)), {}, places)
