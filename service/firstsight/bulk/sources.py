"""Where answers for files come from."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Protocol

from threadpoolctl import threadpool_limits

from firstsight.answers import Answer, Failure, Options
from firstsight.arguments import printable
from firstsight.client import Client
from firstsight.cpus import in_parallel
from firstsight.errors import FirstsightError


class Source(Protocol):
    threads: int

    def state(self) -> str:
        """It changes whenever the same photo could get another answer."""

    def classify(self, photo: Path, options: Options) -> Answer: ...


class Remote:
    def __init__(self, client: Client, threads: int) -> None:
        self.client, self.threads = client, threads

    def state(self) -> str:
        return f"{self.client.info().fingerprint} {self.client.class_page(limit=1).stamp}"

    def classify(self, photo: Path, options: Options) -> Answer:
        return self.client.classify(photo, **dict(options))


class Local:
    def __init__(self, bundle: Path, table: Path | None) -> None:
        from firstsight.classifier import Classifier  # A run against a server need not load ONNX Runtime.

        self.classifier = Classifier(bundle, table)
        self.threads = self.classifier.engine.workers

    def state(self) -> str:
        classes = sorted((entry.description for entry in self.classifier.scorer.entries), key=lambda each: each.key)
        return " ".join([self.classifier.engine.fingerprint, *(each.model_dump_json() for each in classes)])

    def classify(self, photo: Path, options: Options) -> Answer:
        return self.classifier.classify(photo, **dict(options))


@contextmanager
def open_source(where: str | Path, table: Path | None, collection: str, concurrency: int) -> Iterator[Remote | Local]:
    """`where` is a server's URL or a bundle's folder."""
    if isinstance(where, Path):
        with threadpool_limits(1):  # Each core has a photo already.
            yield Local(where, table)
    else:
        with Client(where, collection=collection) as client:
            yield Remote(client, concurrency)


def answers(source: Source, photos: Iterable[Path], options: Options) -> Iterator[Answer | Failure]:
    """In order. A photo's own fault is a failure of that photo; any other ends the run."""

    def attempt(photo: Path) -> Answer | Failure:
        try:
            return source.classify(photo, options)
        except FirstsightError as error:
            if not error.is_about_one_photo:
                raise
            return Failure(filename=printable(photo.name), error=str(error), code=error.code)

    return in_parallel(attempt, photos, source.threads)
