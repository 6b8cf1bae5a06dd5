"""The coordinates in which NUTS moves the means and the classes' weights. They change no density."""

from typing import Any

import jax
import jax.numpy as jnp
import numpyro.distributions as dist
from jax import Array
from numpyro.distributions import biject_to, constraints
from numpyro.distributions.transforms import Transform

_SHARPNESS = 2.0
_LINEAR = 1.3  # sds, beyond which the coordinate is logarithmic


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
        sds = (jnp.stack([y[..., 0], upper], axis=-1) - self.reference[0]) / self.sigma[..., None]
        return jnp.arcsinh((sds - self.reference[1]) / _LINEAR)

    def log_abs_det_jacobian(self, x: Array, y: Array, intermediates: Any = None) -> Array:
        stretching = jnp.log(_LINEAR * self.sigma[..., None] * jnp.cosh(x)).sum(-1)
        return stretching + jax.nn.log_sigmoid(self._straight(x)[1])

    def tree_flatten(self) -> tuple:
        return (self.reference, self.sigma), (("reference", "sigma"), {})


class _FromCubeRoots(Transform):
    """Each class's log odds against the first, from about the cube root of its number of the ``n`` isolates.

    That root is nearly normal where the log is skewed. It bends into the log below one isolate, where only
    the prior is left, and above the first class, whose own count may then be the small one.
    """

    domain = codomain = constraints.real_vector

    def __init__(self, n: Array) -> None:
        self.n = n

    def _root(self, x: Array) -> Array:
        return jax.nn.softplus(x) / jnp.cbrt(self.n)

    def __call__(self, x: Array) -> Array:
        return 3 * jnp.log(jnp.sinh(self._root(x)))

    def _inverse(self, y: Array) -> Array:
        root = jnp.arcsinh(jnp.exp(y / 3)) * jnp.cbrt(self.n)
        return root + jnp.log(-jnp.expm1(-root))

    def log_abs_det_jacobian(self, x: Array, y: Array, intermediates: Any = None) -> Array:
        return jnp.log(3 * jax.nn.sigmoid(x) / (jnp.cbrt(self.n) * jnp.tanh(self._root(x)))).sum(-1)

    def tree_flatten(self) -> tuple:
        return (self.n,), (("n",), {})


class _Support(constraints.Constraint):
    """The values that a ``transform`` can give, which NumPyro then reaches by it."""

    event_dim = 1

    def __init__(self, transform: Transform) -> None:
        self.transform = transform

    def __call__(self, x: Array) -> Array:
        return self.transform.codomain(x)

    def feasible_like(self, prototype: Array) -> Array:
        return self.transform.codomain.feasible_like(prototype)

    def tree_flatten(self) -> tuple:
        return (self.transform,), (("transform",), {})


biject_to.register(_Support, lambda support: support.transform)


class _Explored(dist.Distribution):
    """The distribution ``prior``, explored in the coordinates that ``transform`` starts from."""

    pytree_data_fields = ("prior", "transform")

    def __init__(self, prior: dist.Distribution, transform: Transform, batch_shape: tuple[int, ...]) -> None:
        self.prior, self.transform = prior, transform
        super().__init__(batch_shape, prior.event_shape, validate_args=False)

    @constraints.dependent_property(is_discrete=False, event_dim=1)
    def support(self) -> constraints.Constraint:
        return _Support(self.transform)

    def sample(self, key: Array, sample_shape: tuple[int, ...] = ()) -> Array:
        return self.prior.expand(self.batch_shape).sample(key, sample_shape)

    def log_prob(self, value: Array) -> Array:
        return self.prior.log_prob(value)


def in_sds(means: dist.Distribution, reference: Any, sigma: Array) -> dist.Distribution:
    """Explore ``means`` in sds from ``reference``, which is ``[drugs, components]``."""
    return _Explored(means, _FromReference(reference, sigma), sigma.shape)


def in_cube_roots(log_odds: dist.Distribution, n: Array) -> dist.Distribution:
    """Explore the classes' ``log_odds`` by their numbers of ``n`` isolates."""
    return _Explored(log_odds, _FromCubeRoots(n), ())
