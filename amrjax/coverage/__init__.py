"""WISCA, the comparison of regimens and the classical antibiogram."""

from amrjax.lazy import exports

_HOMES = {
    "wisca": "analysis",
    "wisca_from_counts": "analysis",
    "model_arguments": "analysis",
    "Coverage": "result",
    "antibiogram": "classical",
    "Antibiogram": "classical",
    "conjugate_model": "models",
    "pooled_model": "models",
    "wisca_model": "simulate.kernels",
    "FastBeta": "simulate.beta",
    "FastGamma": "simulate.beta",
}
__all__ = list(_HOMES)
__getattr__ = exports(__name__, _HOMES | {"comparison": ""})
