"""Messages and progress for a person at the command line. All of it goes to standard error."""

import time
from collections.abc import Iterable, Iterator
from typing import TypeVar

from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress

T = TypeVar("T")

LOG_INTERVAL = 10.0

console = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)


def say(message: str) -> None:
    console.print(message)


def track(items: Iterable[T], label: str, total: int) -> Iterator[T]:
    """Show a bar on a terminal, and a line now and then in a log."""
    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    with Progress(*columns, console=console, transient=True, disable=not console.is_terminal) as bar:
        task, logged = bar.add_task(label, total=total), time.monotonic()
        for done, item in enumerate(items, 1):
            yield item
            bar.advance(task)
            if not console.is_terminal and time.monotonic() - logged > LOG_INTERVAL:
                say(f"{label}: {done:,} of {total:,}")
                logged = time.monotonic()
