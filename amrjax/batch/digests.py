"""Hashes of files, of the code, and of what a result is computed from."""

import hashlib
from collections.abc import Iterator
from dataclasses import fields, is_dataclass
from functools import cache
from importlib.metadata import version
from inspect import isfunction, ismethod
from pathlib import Path
from typing import Any

import numpy as np

from amrjax.errors import InputError
from amrjax.runtime.source import LIBRARIES, source_hash


def file_hash(path: Path) -> str:
    """Return a file's SHA-256."""
    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError as error:
        raise InputError(f"Cannot read {str(path)!r}: {error.strerror}.") from None


def digest(*values: Any) -> str:
    """Return a key for arrays, numbers, texts, functions, and the tuples and dataclasses that hold them."""
    hashed = hashlib.blake2b(digest_size=16)
    for part in _parts(values):
        hashed.update(len(part).to_bytes(8, "little") + part)
    return hashed.hexdigest()


def _parts(value: Any) -> Iterator[bytes]:
    if isinstance(value, np.ndarray | np.generic) and value.dtype.kind in "biuf":
        yield f"{value.dtype.str}{value.shape}".encode()
        yield value.tobytes()
    elif isinstance(value, str | bytes | int | float | None):
        yield ascii(value).encode()
    elif isinstance(value, tuple | list):
        yield f"[{len(value)}".encode()
        for each in value:
            yield from _parts(each)
    elif is_dataclass(value):
        yield from _parts([type(value).__name__, *(getattr(value, each.name) for each in fields(value))])
    elif ismethod(value):
        yield from _parts([value.__name__, value.__self__])
    elif isfunction(value) and value.__closure__ is None:
        yield from _parts([value.__module__, value.__qualname__])
    else:
        raise TypeError(f"A {type(value).__name__} cannot be part of a shard's key.")


@cache
def code_version() -> dict[str, str]:
    """Return what a stored result depends on: the libraries, and the package's own source and tables."""
    return {name: version(name) for name in ("amrjax", *LIBRARIES)} | {"code": source_hash()}
