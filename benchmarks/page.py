"""The page on performance, from the stored results and the prose in ``performance.md.jinja``."""

import re
from functools import partial
from pathlib import Path
from statistics import median

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from amrjax.coverage.simulate.simulation import WORTH_AN_ACCELERATOR
from amrjax.mixture.inference.placement import LEAST_FOR_ACCELERATOR
from benchmarks import plot, store, tables
from benchmarks.studies import MINUTES, SPEED

IMAGE = "images/performance.png"


def render(results: Path) -> str:
    environment = Environment(
        loader=FileSystemLoader(Path(__file__).parent), undefined=StrictUndefined, trim_blocks=True
    )
    environment.filters |= {"n": tables.number, "t": tables.duration, "median": median}
    runs = [run for study in SPEED for run in store.speed_runs(results, study)]
    text = environment.get_template("performance.md.jinja").render(
        tables=tables,
        speed=partial(store.speed_runs, results),
        whole=partial(store.whole_runs, results),
        measured={tables.kind(device) for run in runs for device in tables.accelerators(run)},
        image=IMAGE if plot.panels(results) else None,
        minutes=MINUTES,
        accelerator_draws=WORTH_AN_ACCELERATOR,
        accelerator_fits=LEAST_FOR_ACCELERATOR,
    )
    return re.sub(r"\n{3,}", "\n\n", re.sub(r" +\n", "\n", text)).strip() + "\n"


def write_page(results: Path, folder: Path) -> Path:
    folder.mkdir(parents=True, exist_ok=True)
    plot.write_plot(results, folder / IMAGE)
    (page := folder / "performance.md").write_text(render(results), encoding="utf-8")
    return page
