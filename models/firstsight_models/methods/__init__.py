"""The methods, by the name that `--method` takes. Each is imported only when it is asked for."""

from pkgutil import resolve_name

from firstsight.errors import InvalidError, did_you_mean
from firstsight_models.methods.base import Method

METHODS = {
    "gaussian": "gaussian:Gaussian",
    "dap": "dap:Dap",
    "iap": "iap:Iap",
    "eszsl": "eszsl:Eszsl",
    "sae": "sae:Sae",
    "sae-xqda": "sae_xqda:SaeXqda",
    "fusion-early": "fusion:EarlyFusion",
    "fusion-late": "fusion:LateFusion",
    "fusion-score": "fusion:ScoreFusion",
    "fusion-pso": "fusion_pso:SwarmFusion",
    "cada-vae": "cada_vae:CadaVae",
    "kg-vae": "kg_vae:KgVae",
    "clswgan": "clswgan:Clswgan",
    "vaegan": "vaegan:Vaegan",
    "vaegan-d2": "vaegan:VaeganD2",
    "vae-stackgan": "vae_stackgan:VaeStackgan",
}


def find_method(name: str) -> type[Method]:
    if name not in METHODS:
        raise InvalidError(
            f"There is no method {name!r}.{did_you_mean(name, METHODS)} Choose from {', '.join(METHODS)}."
        )
    method: type[Method] = resolve_name(f"{__name__}.{METHODS[name]}")
    return method
