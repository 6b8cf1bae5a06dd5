"""The stored results: a file for each machine's speed studies, and one for each other study and device."""

import json
import re
from dataclasses import dataclass, field
from pathlib import Path

from benchmarks.studies import WHOLE
from benchmarks.timing import ROOT, Figures

RESULTS = ROOT / "benchmarks" / "results"


def hardware(machine: Figures) -> str:
    vectors = f" ({machine['vectors'][-1].upper()})" if machine["vectors"] else ""
    accelerator = "" if machine["device"] == "cpu" else f" and {machine['device']}"
    cores = "1 core" if machine["cores"] == 1 else f"{machine['cores']} cores"
    return f"{cores} of {machine['cpu']}{vectors}{accelerator}"


def _slug(machine: Figures) -> str:
    return "-".join(re.findall("[a-z0-9]+", hardware(machine).lower()))


def _read(file: Path) -> Figures:
    return json.loads(file.read_text()) if file.exists() else {}


def _write(file: Path, content: Figures) -> None:
    file.parent.mkdir(parents=True, exist_ok=True)
    draft = file.with_suffix(".draft")
    draft.write_text(json.dumps(content, indent=1) + "\n")
    draft.replace(file)


@dataclass(frozen=True)
class Recorder:
    """Saves one run. Each study replaces all of its earlier run there, so that no ratio spans two."""

    folder: Path
    machine: Figures
    command: str
    _devices: dict[str, Figures] = field(default_factory=dict)

    def save(self, study: str, device: str, cases: dict[str, Figures]) -> None:
        origin = {"machine": self.machine, "command": self.command}
        if study not in WHOLE:
            self._devices.setdefault(study, {})[device] = cases
            file = self.folder / f"speed-{_slug(self.machine)}.json"
            _write(file, _read(file) | {study: origin | {"devices": self._devices[study]}})
        elif study in cases and "missing" not in cases[study]:
            file = self.folder / f"{study}-{device.partition(':')[0]}.json"
            if _slug(_read(file).get("machine", self.machine)) != _slug(self.machine):
                file = file.with_stem(f"{file.stem}-{_slug(self.machine)}")
            _write(file, origin | {"device": device, "figures": cases[study]})


def speed_runs(folder: Path, study: str) -> list[Figures]:
    """Return each machine's run of a speed study."""
    machines = map(_read, sorted(folder.glob("speed-*.json")))
    return [studies[study] for studies in machines if study in studies]


def whole_runs(folder: Path, study: str) -> list[Figures]:
    """Return each machine's run of another study on its CPU."""
    return [_read(file) for file in sorted(folder.glob(f"{study}-cpu*.json"))]
