"""`firstsight export`."""

from firstsight_models.commands.options import Out, PrecisionChoice, announce, needing_extras


def export(out: Out, precision: PrecisionChoice = "auto") -> None:
    """Make a SigLIP 2 bundle, which needs no training."""
    with needing_extras():
        from firstsight_models.export import export

        export(out, int8=precision == "auto")
    announce(out)
