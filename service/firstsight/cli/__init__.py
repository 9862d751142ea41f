"""The `firstsight` command. A command imports its libraries only when it runs, so `--help` answers at once."""

import sys
from importlib.metadata import entry_points

from pydantic import ValidationError
from typer import Typer

from firstsight.cli import classes
from firstsight.cli.classify import classify
from firstsight.cli.serve import serve
from firstsight.errors import FirstsightError, summarize
from firstsight.terminal import say


def build() -> Typer:
    app = Typer(
        help="Zero-shot image classification with classes that change live.",
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
    )
    app.command()(serve)
    app.command()(classify)
    app.add_typer(classes.app, name="classes")
    for command in entry_points(group="firstsight.commands"):
        app.command(command.name)(command.load())
    return app


def main() -> None:
    try:
        build()(prog_name="firstsight")
    except (FirstsightError, ValidationError, OSError) as error:
        say(f"Error: {summarize(error.errors()) if isinstance(error, ValidationError) else error}")
        sys.exit(1)
