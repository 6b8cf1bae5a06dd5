"""A NumPyro program and its data, as functions of one flat, unconstrained position."""

from collections.abc import Callable

import jax
import jax.numpy as jnp
from jax import Array
from jax.flatten_util import ravel_pytree
from numpyro import handlers
from numpyro.distributions import biject_to
from numpyro.infer.util import constrain_fn, potential_energy

Model = Callable[..., None]
Values = dict[str, Array]
# From a position to the potential energy, which is infinite where it is not defined, and its gradient.
Potential = Callable[[Array], tuple[Array, Array]]


class Target:
    """``example`` has a value for each latent site. Values of no such site are ignored."""

    def __init__(self, model: Model, arguments: tuple, example: Values) -> None:
        self._model, self._arguments = model, arguments
        self._unravel = ravel_pytree(self._unconstrained(example))[1]

    def _unconstrained(self, values: Values) -> Values:
        sites = handlers.trace(handlers.substitute(self._model, values)).get_trace(*self._arguments).values()
        latent = [site for site in sites if site["type"] == "sample" and not site["is_observed"]]
        return {site["name"]: biject_to(site["fn"].support).inv(site["value"]) for site in latent}

    def position(self, values: Values) -> Array:
        return ravel_pytree(self._unconstrained(values))[0]

    def sites(self, position: Array) -> Values:
        """Return the value of every latent and deterministic site."""
        return constrain_fn(
            self._model, self._arguments, {}, self._unravel(position), return_deterministic=True
        )

    def potential(self, position: Array) -> tuple[Array, Array]:
        def energy_at(position: Array) -> Array:
            return potential_energy(self._model, self._arguments, {}, self._unravel(position))

        energy, gradient = jax.value_and_grad(energy_at)(position)
        return jnp.where(jnp.isfinite(energy), energy, jnp.inf), gradient
