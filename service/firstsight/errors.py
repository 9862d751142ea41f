"""Failures that a user can act on. Each carries the HTTP status and the code it is reported with."""

from collections.abc import Iterable, Mapping
from difflib import get_close_matches
from typing import Any


class FirstsightError(Exception):
    status = 400
    code = "bad_request"

    @property
    def is_about_one_photo(self) -> bool:
        """Whether a run over many photos may go on without this one."""
        return self.code in (BadImageError.code, TooLargeError.code)


class UnauthorizedError(FirstsightError):
    status = 401
    code = "unauthorized"


class ForbiddenError(FirstsightError):
    status = 403
    code = "forbidden"


class NotFoundError(FirstsightError):
    status = 404
    code = "not_found"


class ConflictError(FirstsightError):
    status = 409
    code = "conflict"


class NoClassesError(ConflictError):
    code = "no_classes"


class ChangedError(FirstsightError):
    status = 412
    code = "changed"


class TooLargeError(FirstsightError):
    status = 413
    code = "too_large"


class InvalidError(FirstsightError):
    status = 422
    code = "invalid"


class BadImageError(InvalidError):
    code = "bad_image"


class BadClassError(InvalidError):
    code = "bad_class"


class BadTableError(InvalidError):
    code = "bad_table"


class BusyError(FirstsightError):
    status = 429
    code = "busy"


class BundleError(FirstsightError):
    status = 500
    code = "bad_bundle"


class UnavailableError(FirstsightError):
    status = 503
    code = "unavailable"


def did_you_mean(word: str, choices: Iterable[str]) -> str:
    """A sentence to append to a message, or nothing when no choice is close."""
    by_folded = {choice.casefold(): choice for choice in choices}
    close = get_close_matches(word.casefold(), by_folded, n=1)
    return f" Did you mean {by_folded[close[0]]!r}?" if close else ""


def summarize(problems: Iterable[Mapping[str, Any]]) -> str:
    """The first few of pydantic's validation errors, on one line."""
    lines = [
        f"{'.'.join(map(str, problem['loc']))}: {problem['msg'].removeprefix('Value error, ')}".removeprefix(": ")
        for problem in problems
    ]
    return "; ".join(lines[:3]) + (f"; and {len(lines) - 3} more" if len(lines) > 3 else "")
