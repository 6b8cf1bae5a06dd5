"""The coordinates in which NUTS moves the components' means. They change no density."""

from typing import Any

import jax
import jax.numpy as jnp
import numpyro.distributions as dist
from jax import Array
from numpyro.distributions import biject_to, constraints
from numpyro.distributions.transforms import Transform

_SHARPNESS = 2.0
_LINEAR = 1.3  # sds, beyond which the coordinate is logarithmic


def to_coordinates(means: Any, sigma: Any, reference: Any, arcsinh: Any) -> Any:
    """Return the coordinates of means that are well apart."""
    return arcsinh(((means - reference[0]) / sigma[..., None] - reference[1]) / _LINEAR)


class _FromReference(Transform):
    """Each mean is so many sds from its ``reference``, bent only where the two would cross.

    Of a component beyond the panel, the data tell only how many sds it is from the panel's end. In terms of
    the mean itself, that is a curved ridge with a wall on one side and the prior's long tail on the other.
    """

    domain, codomain = constraints.real_vector, constraints.ordered_vector

    def __init__(self, reference: Array, sigma: Array) -> None:
        self.reference, self.sigma = reference, sigma

    def _straight(self, x: Array) -> tuple[Array, Array]:
        means = self.reference[0] + self.sigma[..., None] * (self.reference[1] + _LINEAR * jnp.sinh(x))
        return means[..., 0], _SHARPNESS * (means[..., 1] - means[..., 0])

    def __call__(self, x: Array) -> Array:
        lower, gap = self._straight(x)
        return jnp.stack([lower, lower + jax.nn.softplus(gap) / _SHARPNESS], axis=-1)

    def _inverse(self, y: Array) -> Array:
        gap = _SHARPNESS * (y[..., 1] - y[..., 0])
        upper = y[..., 1] + jnp.log(-jnp.expm1(-gap)) / _SHARPNESS
        return to_coordinates(jnp.stack([y[..., 0], upper], axis=-1), self.sigma, self.reference, jnp.arcsinh)

    def log_abs_det_jacobian(self, x: Array, y: Array, intermediates: Any = None) -> Array:
        stretching = jnp.log(_LINEAR * self.sigma[..., None] * jnp.cosh(x)).sum(-1)
        return stretching + jax.nn.log_sigmoid(self._straight(x)[1])

    def tree_flatten(self) -> tuple:
        return (self.reference, self.sigma), (("reference", "sigma"), {})


class _Support(constraints.Constraint):
    event_dim = 1

    def __init__(self, transform: _FromReference) -> None:
        self.transform = transform

    def __call__(self, x: Array) -> Array:
        return constraints.ordered_vector(x)

    def feasible_like(self, prototype: Array) -> Array:
        return constraints.ordered_vector.feasible_like(prototype)

    def tree_flatten(self) -> tuple:
        return (self.transform,), (("transform",), {})


biject_to.register(_Support, lambda support: support.transform)


class InSds(dist.Distribution):
    """The distribution ``means``, explored in sds from ``reference``, which is ``[drugs, components]``."""

    pytree_data_fields = ("means", "reference", "sigma")

    def __init__(self, means: dist.Distribution, reference: Any, sigma: Array) -> None:
        self.means, self.reference, self.sigma = means, reference, sigma
        super().__init__(sigma.shape, (2,), validate_args=False)

    @constraints.dependent_property(is_discrete=False, event_dim=1)
    def support(self) -> constraints.Constraint:
        return _Support(_FromReference(self.reference, self.sigma))

    def sample(self, key: Array, sample_shape: tuple[int, ...] = ()) -> Array:
        return self.means.expand(self.batch_shape).sample(key, sample_shape)

    def log_prob(self, value: Array) -> Array:
        return self.means.log_prob(value)
