"""NumPyro's Beta and Gamma, with samplers fast enough for billions of draws."""

from typing import Self

import jax.numpy as jnp
import numpyro.distributions as dist
from jax import Array, lax
from jax.typing import ArrayLike

from amrjax.coverage.simulate.variates import of_beta_odds


class _Unexpanded(dist.Distribution):
    """Keeps the parameters unbroadcast under a plate, so that each cell's set-up is done once."""

    def expand(self, batch_shape: tuple[int, ...]) -> Self:
        expanded = object.__new__(type(self))
        expanded.__dict__.update(self.__dict__)
        expanded._batch_shape = lax.broadcast_shapes(self.batch_shape, tuple(batch_shape))
        return expanded


class FastBeta(_Unexpanded, dist.Beta):
    """A Beta distribution whose float32 draws hold for shapes from 0.001 to 10^7."""

    def sample(self, key: Array, sample_shape: tuple[int, ...] = ()) -> Array:
        a, b = jnp.asarray(self.concentration1), jnp.asarray(self.concentration0)
        return of_beta_odds(
            lambda against: 1 / (1 + against), key, b, a, self.shape(sample_shape), unroll=True
        )


class FastGamma(_Unexpanded, dist.Gamma):
    """A Gamma distribution of rate 1, drawn as the limit of Beta odds. A shape of 0 draws 0."""

    def __init__(self, concentration: ArrayLike, *, validate_args: bool | None = None) -> None:
        super().__init__(concentration, validate_args=validate_args)

    def sample(self, key: Array, sample_shape: tuple[int, ...] = ()) -> Array:
        vast, a = jnp.float32(2**50), jnp.asarray(self.concentration)
        draws = of_beta_odds(
            lambda against: vast / against, key, vast, a, self.shape(sample_shape), unroll=False
        )
        # The division on a CPU, and the barrier elsewhere, make XLA store what every regimen will use.
        return lax.optimization_barrier(draws)
