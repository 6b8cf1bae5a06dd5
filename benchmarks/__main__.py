"""Run benchmarks, and store each one's figures as JSON with the hardware and versions."""

import json
import platform
from argparse import ArgumentParser
from datetime import date
from importlib.metadata import version
from pathlib import Path
from typing import Any

from amrjax.runtime.chunks import cores
from amrjax.runtime.devices import find_device
from benchmarks import batch, calibration, mixture, panels, reading, recovery, wisca

STUDIES = {
    "wisca": wisca.run,
    "mixture": mixture.run,
    "screen": mixture.screen,
    "reading": lambda quick, _: reading.run(quick),
    "batch": batch.run,
    "calibration": calibration.run,
    "recovery": recovery.run,
    "panels": panels.run,
}


def machine(device: str | None) -> dict[str, Any]:
    info = Path("/proc/cpuinfo")
    lines = info.read_text().splitlines() if info.exists() else []
    facts = {name.strip(): value.strip() for name, _, value in (line.partition(":") for line in lines)}
    return {
        "date": date.today().isoformat(),
        "device": find_device(device).device_kind,
        "cpu": facts.get("model name", platform.processor()),
        "vectors": [name for name in ("avx2", "avx512f") if name in facts.get("flags", "").split()],
        "cores": cores(),
        "python": platform.python_version(),
        "versions": {
            name: version(name) for name in ("amrjax", "jax", "numpyro", "numpy", "pandas", "scipy")
        },
    }


def main(arguments: list[str] | None = None) -> None:
    parser = ArgumentParser("python -m benchmarks", description=__doc__)
    parser.add_argument("studies", nargs="*", help=f"any of {', '.join(STUDIES)}; all by default")
    parser.add_argument("--device", help="cpu, gpu or gpu:1; JAX's default otherwise")
    parser.add_argument("--quick", action="store_true", help="tiny sizes, to see that everything runs")
    parser.add_argument(
        "--output", type=Path, help="the folder for the results; benchmarks/results by default"
    )
    given = parser.parse_args(arguments)
    if unknown := set(given.studies) - set(STUDIES):
        parser.error(f"there is no study {unknown.pop()!r}")
    place = find_device(given.device).platform
    folder = given.output or Path(__file__).parent / "results"
    folder.mkdir(parents=True, exist_ok=True)
    for name in given.studies or STUDIES:
        figures = STUDIES[name](given.quick, given.device or place)
        file = folder / f"{name}-{place}{'-quick' * given.quick}.json"
        text = json.dumps({"machine": machine(given.device), "figures": figures}, default=lambda x: x.item())
        rounded = json.loads(
            text, parse_float=lambda x: float(f"{float(x):.5g}"), parse_constant=lambda _: None
        )
        file.write_text(json.dumps(rounded, indent=1) + "\n")
        print(f"Wrote {file}")


if __name__ == "__main__":
    main()
