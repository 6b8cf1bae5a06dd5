"""Stored figures as Markdown. Each machine has its own table, so no two meet in a ratio."""

from string import Formatter
from typing import Any

import numpy as np

from benchmarks.store import hardware
from benchmarks.timing import Figures


def number(value: float) -> str:
    """Round to three significant digits, with no exponent."""
    rounded = float(f"{value:.3g}")
    return f"{rounded:,.0f}" if rounded >= 100 else np.format_float_positional(rounded, trim="-")


def duration(seconds: float) -> str:
    return f"{number(seconds)} s" if seconds >= 1 or not seconds else f"{number(round(1000 * seconds, 1))} ms"


class _Cells(Formatter):
    """Adds the formats ``t`` for a time, ``n`` for a number and ``x`` for a ratio."""

    def format_field(self, value: Any, format_spec: str) -> str:
        own = {"t": duration, "n": number, "x": lambda ratio: f"{number(ratio)}x"}
        if value is None:
            return "none"
        return own[format_spec](value) if format_spec in own else format(value, format_spec)


def cell(form: str, figures: Figures) -> str:
    """Fill the first of the forms, parted by ``|``, whose figures exist."""
    for each in form.split("|"):
        try:
            return _Cells().format(each, **figures)
        except KeyError:
            continue
    return ""


def kind(device: str) -> str:
    """Return a device's name in a heading."""
    name, _, place = device.upper().partition(":")
    return device.upper() if name == "CPU" or place not in ("", "0") else name


def origin(run: Figures, study: str) -> str:
    machine, command = run["machine"], run.get("command", f"python -m benchmarks {study}")
    return f"{hardware(machine)}, JAX {machine['versions']['jax']}, {machine['date']}: `{command}`"


def timed(cases: dict[str, Figures]) -> dict[str, Figures]:
    return {name: figures for name, figures in cases.items() if "seconds" in figures}


def accelerators(run: Figures) -> list[str]:
    return [device for device, cases in run["devices"].items() if device != "cpu" and timed(cases)]


def table(run: Figures, first: str, columns: dict[str, str], only: str = "") -> str:
    """Return a row for each case, or for those with the figure ``only``, and each column for each device."""
    devices = run["devices"]
    every = [(name, figures) for cases in devices.values() for name, figures in cases.items()]
    names = list(dict.fromkeys(name for name, figures in every if not only or only in figures))
    found = {first: names}
    for device, cases in devices.items():
        for place, (title, form) in enumerate(columns.items()):
            form = "{missing}|" + form if place == 0 else form
            heading = f"{kind(device)}: {title}" if len(devices) > 1 else title
            found[heading] = [cell(form, cases.get(name, {})) for name in names]
    shown = {title: cells for title, cells in found.items() if any(cells)}
    rows = [list(shown), ["---"] * len(shown), *zip(*shown.values(), strict=True)]
    return "\n".join(f"| {' | '.join(row)} |" for row in rows) if names else ""


def _on_both(run: Figures, device: str) -> dict[str, tuple[Figures, Figures]]:
    cpu, other = timed(run["devices"].get("cpu", {})), timed(run["devices"][device])
    return {name: (figures, other[name]) for name, figures in cpu.items() if name in other}


def pays(run: Figures, device: str, unit: str) -> str:
    """Say from which rung of a ladder on ``device`` was always faster than the CPU."""
    ratios = {name: cpu["seconds"] / other["seconds"] for name, (cpu, other) in _on_both(run, device).items()}
    if not ratios:
        return f"No size ran on both the CPU and the {kind(device)}."
    names = list(ratios)
    start = max((place + 1 for place, name in enumerate(names) if ratios[name] <= 1), default=0)
    largest = f"{names[-1]} {unit}, the most that ran on both"
    if start == len(names):
        return f"The {kind(device)} does not pay at {largest}."
    where = f"from {names[start]} {unit}" if start else "at every size measured"
    return (
        f"**The {kind(device)} pays {where}**. "
        f"It is {number(ratios[names[-1]])}x as fast as the CPU at {largest}."
    )


def agreement(run: Figures, device: str) -> str:
    """Say how far the estimates kept from each case are from the CPU's."""
    gaps = [
        abs(ours - theirs)
        for cpu, other in _on_both(run, device).values()
        for ours, theirs in zip(cpu.get("sample", ()), other.get("sample", ()), strict=False)
        if None not in (ours, theirs)
    ]
    return (
        f"The {kind(device)}'s leading estimates differ from the CPU's by {max(gaps):.5f} at most."
        if gaps
        else ""
    )
