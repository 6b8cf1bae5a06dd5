"""Public names that load on first use, so that `amrjax --help` and `read` do not wait for JAX."""

from collections.abc import Callable, Mapping
from importlib import import_module
from typing import Any


def exports(package: str, by_module: Mapping[str, list[str]]) -> tuple[list[str], Callable[[str], Any]]:
    """Return a package's ``__all__`` and ``__getattr__``. The modules load on first use too."""
    homes = {name: module for module, names in by_module.items() for name in names}

    def load(name: str) -> Any:
        if name in homes:
            return getattr(import_module(f"{package}.{homes[name]}"), name)
        if name in by_module:
            return import_module(f"{package}.{name}")
        raise AttributeError(f"module {package!r} has no attribute {name!r}")

    return list(homes), load
