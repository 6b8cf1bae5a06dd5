"""Random keys that depend on the seed and a label, and on nothing else in the table."""

from collections.abc import Iterable
from hashlib import blake2b

import jax
import numpy as np


def label_keys(seed: int, labels: Iterable[tuple[str, ...]]) -> np.ndarray:
    """Return the raw key of each label, as ``uint32[labels, 2]``."""
    digests = b"".join(blake2b(repr((seed, label)).encode(), digest_size=8).digest() for label in labels)
    return np.frombuffer(digests, dtype="<u4").reshape(-1, 2)


def as_key(raw: jax.Array) -> jax.Array:
    """Turn a raw key into a JAX key, whatever generator the user made JAX's default."""
    return jax.random.wrap_key_data(raw, impl="threefry2x32")
