"""One bulk run."""

import hashlib
import sys
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TextIO

from firstsight.answers import Failure, Options
from firstsight.arguments import printable
from firstsight.bulk.results import Csv, Format, appending, earlier_lines, format_of
from firstsight.bulk.sources import Source, answers
from firstsight.errors import InvalidError
from firstsight.terminal import track


def classify_files(photos: Sequence[Path], source: Source, options: Options, out: Path | None) -> Counter[str]:
    """Write a line for each photo, and count the outcomes.

    A line already in `out` is reused only if the file, the classes and the options are as they were.
    """
    if not photos:
        raise InvalidError("There are no photos there.")
    state = hashlib.sha256(f"{source.state()} {options.model_dump_json()}".encode()).hexdigest()
    stamps = {photo: _stamp(photo, state) for photo in photos}
    if not out:
        sys.stdout.write(Csv.header)
        return _write(stamps, source, options, Csv(), sys.stdout)

    form = format_of(out)
    earlier = earlier_lines(out, form)
    pending = {photo: stamp for photo, stamp in stamps.items() if earlier.get(printable(photo), ("",))[0] != stamp}
    redone = set(map(printable, pending))
    if pending:  # A run that cannot start, for a wrong key or an empty collection, must not cost the old lines.
        next(answers(source, list(pending)[:1], options))
    with appending(out, form, [line for path, (_, line) in earlier.items() if path not in redone]) as file:
        return _write(pending, source, options, form, file) + Counter({"done before": len(stamps) - len(pending)})


def _write(stamps: Mapping[Path, str], source: Source, options: Options, form: Format, file: TextIO) -> Counter[str]:
    tally: Counter[str] = Counter()
    results = track(answers(source, stamps, options), "Classifying", len(stamps))
    for (photo, stamp), result in zip(stamps.items(), results, strict=True):
        file.write(form.line(printable(photo), "" if isinstance(result, Failure) else stamp, result))
        tally["failed" if isinstance(result, Failure) else "unknown" if result.unknown else "labelled"] += 1
    return tally


def _stamp(photo: Path, state: str) -> str:
    with suppress(OSError):
        status = photo.stat()
        state += f" {status.st_size} {status.st_mtime_ns}"
    return "s" + hashlib.sha256(state.encode()).hexdigest()[:11]  # A letter first, or a spreadsheet may see a number.
