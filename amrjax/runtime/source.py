"""What stored programs and results depend on: the package's own files, and the libraries that compute."""

from functools import cache
from hashlib import sha256
from pathlib import Path

LIBRARIES = ("jax", "jaxlib", "numpyro", "numpy", "scipy")
_PACKAGE = Path(__file__).parents[1]


@cache
def source_files() -> list[Path]:
    """Return the package's code and tables, in an order that is the same on every system."""
    files = (each for each in _PACKAGE.rglob("*") if each.suffix in (".py", ".csv", ".toml"))
    return sorted(files, key=Path.as_posix)


@cache
def source_hash() -> str:
    """Return a hash of their names and content."""
    hashed = sha256()
    for file in source_files():
        # A checkout on Windows may end its lines differently.
        content = file.read_bytes().replace(b"\r\n", b"\n")
        hashed.update(file.relative_to(_PACKAGE).as_posix().encode() + sha256(content).digest())
    return hashed.hexdigest()
