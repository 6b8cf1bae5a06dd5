"""WISCA, the comparison of regimens and the classical antibiogram."""

from amrjax.lazy import exports

_NAMES = {
    "analysis": ["wisca", "wisca_from_counts", "model_arguments"],
    "result": ["Coverage"],
    "comparison": [],
    "classical": ["antibiogram", "Antibiogram"],
    "models": ["conjugate_model", "pooled_model"],
    "simulate.kernels": ["wisca_model"],
    "simulate.beta": ["FastBeta", "FastGamma"],
}
__all__, __getattr__ = exports(__name__, _NAMES)
