"""`jit`, with traced programs kept on disk: JAX's own cache saves compiling them, but not tracing them.

With JAX's cache alone, a new process takes 1.5 times as long to fit a pair of drugs.
"""

import time
from collections.abc import Callable
from contextlib import suppress
from functools import cache, wraps
from pathlib import Path
from threading import RLock
from typing import Any, TypeVar

import jax
from jax import export
from jax.tree_util import PyTreeDef

from amrjax.runtime.devices import find_device, program_folder
from amrjax.runtime.storage import checksum, code_version, digest, source_files, write_atomically

Named = TypeVar("Named", bound=type)
_IMPORTED = time.time()
_tracing = RLock()  # NumPyro has one stack of handlers for all threads


def jit(function: Callable[..., Any], **options: Any) -> Callable[..., Any]:
    """Return ``jax.jit(function, **options)``, which is traced only once after `keep_compiled_programs`.

    To be kept, ``function`` and its static arguments must be plain values, or this package's top-level
    functions and dataclasses, or partials of those. Anything else, such as a closure or a user's model, is
    traced as usual. So is one that returns a named tuple, unless its class is `storable`.
    As a decorator it would hide the function's name, so assign the result to another. Call that within
    `running_on`, and apply transformations such as `vmap` inside it.
    """

    @wraps(function)
    def traced(*args: Any, **kwargs: Any) -> Any:
        with _tracing:
            if (folder := program_folder()) is not None:
                # Whatever goes wrong with the cache, tracing anew gives the result, or the real error.
                with suppress(Exception):
                    return _call_stored(folder, function, args, kwargs)
            return function(*args, **kwargs)

    return jax.jit(traced, **options)


def storable(cls: Named) -> Named:
    """Let a program that returns this named tuple be kept on disk."""
    export.register_namedtuple_serialization(cls, serialized_name=f"{cls.__module__}.{cls.__name__}")
    return cls


def _call_stored(folder: Path, function: Callable[..., Any], args: tuple, kwargs: dict[str, Any]) -> Any:
    leaves, structure = jax.tree.flatten((args, kwargs))
    arrays = {index: leaf for index, leaf in enumerate(leaves) if isinstance(leaf, jax.Array)}
    static = {index: leaf for index, leaf in enumerate(leaves) if index not in arrays}
    shapes = [jax.ShapeDtypeStruct(x.shape, x.dtype, weak_type=x.weak_type) for x in arrays.values()]
    platform = "cpu" if find_device(None).platform == "cpu" else export.default_export_platform()
    settings = {name: str(value) for name, value in jax.config.values.items() if name != "jax_default_device"}
    path = folder / digest(_version(), function, _nodes(structure), static, repr(shapes), platform, settings)

    def of_arrays(*values: jax.Array) -> Any:
        given = static | dict(zip(arrays, values, strict=True))
        args, kwargs = jax.tree.unflatten(structure, [given[index] for index in sorted(given)])
        return function(*args, **kwargs)

    if (program := _read(path)) is None:
        program = export.export(jax.jit(of_arrays), platforms=[platform])(*shapes)
        _write(path, program)
    # The first run calls the stored form too, so that later ones find it in JAX's cache of compiled code.
    return program.call(*arrays.values())


@cache
def _version() -> dict[str, str]:
    sources = source_files()
    if not sources or any(_IMPORTED < path.stat().st_mtime < time.time() for path in sources):
        raise RuntimeError("The source on disk is not the code that is running.")
    return code_version()


def _nodes(structure: PyTreeDef) -> list[Any]:
    """Return a pytree's classes and static data, in a form that `digest` takes."""
    return [structure.node_data(), *map(_nodes, structure.children())]


def _read(path: Path) -> export.Exported | None:
    """Return a stored program, unless its file is missing or damaged."""
    with suppress(OSError):
        seal, _, content = path.read_bytes().partition(b"\n")
        if seal == _seal(path, content):
            return export.deserialize(bytearray(content))
    return None


def _write(path: Path, program: export.Exported) -> None:
    content = bytes(program.serialize())
    with suppress(OSError):
        path.parent.mkdir(parents=True, exist_ok=True)
        write_atomically(path, _seal(path, content) + b"\n" + content)


def _seal(path: Path, content: bytes) -> bytes:
    return checksum(path.name.encode() + content).encode()
