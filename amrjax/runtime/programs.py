"""`jit`, with traced programs kept on disk: JAX's own cache saves compiling them, but not tracing them."""

import json
import os
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import fields, is_dataclass
from functools import cache, partial, reduce, wraps
from hashlib import sha256
from pathlib import Path
from threading import RLock
from typing import Any
from uuid import uuid4

import jax
from jax import export
from jax.tree_util import PyTreeDef

from amrjax.runtime.devices import find_device, program_folder
from amrjax.runtime.source import LIBRARIES, source_files, source_hash

_IMPORTED = time.time()
_tracing = RLock()  # NumPyro has one stack of handlers for all threads
_Stored = tuple[export.Exported, Any]  # a program of flat arrays, and the outline of its result


def jit(function: Callable[..., Any], **options: Any) -> Callable[..., Any]:
    """Return ``jax.jit(function, **options)``, which is traced only once after `keep_compiled_programs`.

    To be kept, ``function`` and its static arguments must be plain values, or this package's top-level
    functions and dataclasses, or partials of those. Anything else, such as a closure or a user's model, is
    traced as usual. Call it within `running_on`, and apply transformations such as `vmap` inside it.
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


def _call_stored(folder: Path, function: Callable[..., Any], args: tuple, kwargs: dict[str, Any]) -> Any:
    leaves, structure = jax.tree.flatten((args, kwargs))
    arrays = {place: leaf for place, leaf in enumerate(leaves) if isinstance(leaf, jax.core.Tracer)}
    shapes = [jax.ShapeDtypeStruct(x.shape, x.dtype, weak_type=x.weak_type) for x in arrays.values()]
    static = [leaf for place, leaf in enumerate(leaves) if place not in arrays]
    platform = "cpu" if find_device(None).platform == "cpu" else export.default_export_platform()
    settings = {name: str(value) for name, value in jax.config.values.items() if name != "jax_default_device"}
    key = _describe((function, structure, static, list(arrays), repr(shapes), platform, settings))
    path = folder / sha256(f"{_build()} {key}".encode()).hexdigest()

    def trace() -> _Stored:
        outlines = []

        def flat(*values: Any) -> list[Any]:
            given = dict(enumerate(leaves)) | dict(zip(arrays, values, strict=True))
            args, kwargs = jax.tree.unflatten(structure, given.values())
            results, layout = jax.tree.flatten(function(*args, **kwargs))
            outlines.append(_outline(layout))
            return results

        return export.export(jax.jit(flat), platforms=[platform])(*shapes), outlines[0]

    # The first run calls the stored form too, so that later ones find it in JAX's cache of compiled code.
    exported, outline = _read(path) or _write(path, trace())
    return jax.tree.unflatten(jax.tree.structure(_example(outline)), exported.call(*arrays.values()))


@cache
def _build() -> str:
    """Return the hash of the package's source, with the versions of the libraries that tracing runs."""
    sources = source_files()
    if not sources or any(_IMPORTED < path.stat().st_mtime < time.time() for path in sources):
        raise RuntimeError("The source on disk is not the code that is running.")
    return repr([source_hash(), *(__import__(name).__version__ for name in LIBRARIES)])


def _describe(value: Any) -> Any:
    """Return plain data that stand for ``value`` in any process. Raise an error if there are none."""
    if value is None or type(value) in (bool, int, float, str):
        return value
    if isinstance(value, PyTreeDef):
        return _describe([value.node_data(), value.children()])
    if type(value) is partial:
        return _describe((partial, value.func, value.args, value.keywords))
    if type(value) is dict:
        return {name: _describe(value[name]) for name in sorted(value)}
    if isinstance(value, tuple | list):
        return [_name(type(value)), *map(_describe, value)]
    if is_dataclass(value) and not isinstance(value, type):
        return [_name(type(value)), *(_describe(getattr(value, field.name)) for field in fields(value))]
    return _name(value)


def _name(value: Any) -> str:
    """Name a function or class whose code `_build` covers."""
    name = f"{value.__module__}:{value.__qualname__}"
    known = value.__module__.partition(".")[0] in ("amrjax", "builtins", "functools", *LIBRARIES)
    # A wrapper, such as vmap's, borrows the name of what it wraps.
    if not known or (value is not type(None) and _named(name) is not value):
        raise TypeError(f"{value!r} has no lasting name.")
    return name


def _named(name: str) -> Any:
    module, _, within = name.partition(":")
    return reduce(getattr, within.split("."), sys.modules[module])


def _outline(layout: PyTreeDef) -> Any:
    """Return a pytree of tuples, lists, dicts and named tuples as JSON holds it, with 0 for a leaf."""
    if (node := layout.node_data()) is None:
        return 0
    kind, keys = node
    if kind is type(None):
        return None
    if not (issubclass(kind, tuple | list) or (kind is dict and all(type(key) is str for key in keys))):
        raise TypeError(f"A {kind.__name__} cannot be stored.")
    return [_name(kind), keys if kind is dict else None, list(map(_outline, layout.children()))]


def _example(outline: Any) -> Any:
    """Return a pytree that has this outline."""
    if not outline:
        return outline
    name, keys, parts = outline
    kind, children = _named(name), list(map(_example, parts))
    if kind is dict:
        return dict(zip(keys, children, strict=True))
    return children if kind is list else tuple.__new__(kind, children)


def _checksum(path: Path, content: bytes) -> bytes:
    return sha256(path.name.encode() + content).hexdigest().encode()


def _read(path: Path) -> _Stored | None:
    """Return a stored program, unless its file is missing or damaged."""
    with suppress(OSError):
        checksum, _, content = path.read_bytes().partition(b"\n")
        if checksum == _checksum(path, content):
            outline, _, program = content.partition(b"\n")
            return export.deserialize(bytearray(program)), json.loads(outline)
    return None


def _write(path: Path, stored: _Stored) -> _Stored:
    """Store a program whole or not at all, as other processes may be reading."""
    draft = path.with_suffix(f".{uuid4().hex}")
    with suppress(OSError, ImportError):  # JAX imports flatbuffers only here
        content = json.dumps(stored[1]).encode() + b"\n" + stored[0].serialize()
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            draft.write_bytes(_checksum(path, content) + b"\n" + content)
            os.replace(draft, path)
        finally:
            draft.unlink(missing_ok=True)
    return stored
