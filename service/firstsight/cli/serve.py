"""`firstsight serve`, whose options are the fields of `Settings`."""

from inspect import Parameter, Signature
from typing import Annotated, Any

from typer import Option

from firstsight.settings import Settings

# Other users of a machine can read its command lines.
ONLY_VARIABLES = ("api_key", "admin_key")


def serve(**options: Any) -> None:
    """Serve a bundle over HTTP.

    Each option is also a variable, such as FIRSTSIGHT_PORT.
    FIRSTSIGHT_API_KEY may classify and read. FIRSTSIGHT_ADMIN_KEY may also write.
    """
    settings = Settings(**{name: value for name, value in options.items() if value is not None})
    from firstsight import server

    server.serve(settings)


def _parameter(name: str) -> Parameter:
    field = Settings.model_fields[name]
    option = Option(
        f"--{name.replace('_', '-')}", help=field.description, show_default=str(field.default or "") or False
    )
    annotation: Any = field.annotation
    return Parameter(name, Parameter.KEYWORD_ONLY, default=None, annotation=Annotated[annotation | None, option])


serve.__signature__ = Signature([_parameter(name) for name in Settings.model_fields if name not in ONLY_VARIABLES])  # type: ignore[attr-defined]
