"""The hardware and versions that figures are stored with."""

import platform
from datetime import date
from importlib import import_module
from pathlib import Path

import jax

from amrjax.runtime.chunks import cores
from benchmarks.timing import Figures


def describe() -> Figures:
    info = Path("/proc/cpuinfo")
    lines = info.read_text().splitlines() if info.exists() else []
    facts = {name.strip(): value.strip() for name, _, value in (line.partition(":") for line in lines)}
    return {
        "date": date.today().isoformat(),
        "platform": jax.default_backend(),
        "device": jax.local_devices()[0].device_kind,
        "cpu": facts.get("model name", platform.processor()),
        "vectors": [name for name in ("avx2", "avx512f") if name in facts.get("flags", "").split()],
        "cores": cores(),
        "python": platform.python_version(),
        "versions": {
            name: import_module(name).__version__ for name in ("jax", "numpyro", "numpy", "pandas", "scipy")
        },
    }
