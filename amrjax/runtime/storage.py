"""What is kept on disk: the one way to hash it, and the one way to write it."""

import hashlib
import os
import shutil
import sys
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import fields, is_dataclass
from functools import cache, partial
from importlib.metadata import version
from pathlib import Path
from typing import Any
from uuid import uuid4

import numpy as np

from amrjax.errors import InputError

LIBRARIES = ("jax", "jaxlib", "numpyro", "numpy", "scipy")
_PACKAGE = Path(__file__).parents[1]


def write_atomically(path: Path, content: bytes, *, drafts: Path | None = None) -> None:
    """Replace a file whole or not at all, by way of a draft beside it or in ``drafts``. Permissions stay."""
    draft = (drafts or path.parent) / f".{uuid4().hex}.amrjax-part"
    try:
        with draft.open("xb") as file:
            with suppress(OSError):  # the file is new, or its file system has no permissions
                shutil.copymode(path, draft)
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        os.replace(draft, path)
    finally:
        draft.unlink(missing_ok=True)


def checksum(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def file_checksum(path: Path) -> str:
    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError as error:
        raise InputError(f"Cannot read {str(path)!r}: {error.strerror}.") from None


def digest(*values: Any) -> str:
    """Return a key that stands for ``values`` in any process, or raise TypeError if there is none."""
    return checksum(b"".join(len(part).to_bytes(8, "little") + part for part in _parts(values)))


def _parts(value: Any) -> Iterator[bytes]:
    if isinstance(value, np.ndarray | np.generic) and value.dtype.kind in "biuf":
        yield f"{value.dtype.str}{value.shape}".encode()
        yield value.tobytes()
    elif isinstance(value, str | bytes | int | float | None):
        yield ascii(value).encode()
    elif isinstance(value, tuple | list):
        kind = "" if type(value) in (tuple, list) else _importable_name(type(value))
        yield f"{kind}[{len(value)}".encode()
        for item in value:
            yield from _parts(item)
    elif isinstance(value, dict):
        yield b"dict"
        yield from _parts(sorted(value.items()))
    elif isinstance(value, partial):
        yield b"partial"
        yield from _parts([value.func, value.args, value.keywords])
    elif is_dataclass(value) and not isinstance(value, type):
        yield from _parts([type(value), *(getattr(value, each.name) for each in fields(value))])
    else:
        yield _importable_name(value).encode()


def _importable_name(value: Any) -> str:
    """Name a top-level function or class whose code `code_version` covers."""
    module, name = getattr(value, "__module__", ""), getattr(value, "__qualname__", "")
    covered = module.partition(".")[0] in ("amrjax", "builtins", *LIBRARIES)
    # A wrapper, such as vmap's, borrows the name of what it wraps.
    if covered and (value is type(None) or getattr(sys.modules[module], name, None) is value):
        return f"{module}:{name}"
    raise TypeError(f"{value!r} cannot be part of a key.")


@cache
def source_files() -> list[Path]:
    """Return the package's code and tables, in an order that is the same on every system."""
    files = (file for file in _PACKAGE.rglob("*") if file.suffix in (".py", ".csv", ".toml"))
    return sorted(files, key=Path.as_posix)


@cache
def code_version() -> dict[str, str]:
    """Return what stored programs and results depend on: the libraries, and the package's own files."""
    # A checkout on Windows may end its lines differently.
    contents = {
        file.relative_to(_PACKAGE).as_posix(): checksum(file.read_bytes().replace(b"\r\n", b"\n"))
        for file in source_files()
    }
    return {name: version(name) for name in ("amrjax", *LIBRARIES)} | {"code": digest(contents)}
