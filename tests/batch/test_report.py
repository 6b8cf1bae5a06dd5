import csv
import shutil

import numpy as np
import pandas as pd
import pytest

import amrjax

HOSTILE = ["</script><script>window.hacked=1</script>", "<img src=x onerror=window.hacked=1>", "=1+1"]
FLAGS = "gpu quic background-networking component-update sync"


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    """Ten thousand strata, with hostile names both on the first page and far beyond it."""
    folder, table = tmp_path_factory.mktemp("report"), amrjax.example_isolates(60_000)
    names = [*HOSTILE, *(f"z {name}" for name in HOSTILE), *(f"Ward {number}" for number in range(9994))]
    table.assign(ward=np.resize(names, len(table))).to_parquet(folder / "isolates.parquet")
    shared = {"regimens": ["AMC", "AMC + GEN"]}
    config = {
        "title": HOSTILE[0],
        "input": folder / "isolates.parquet",
        "output": folder / "out",
        "wisca": [{"name": "wards", "by": "ward", **shared}],
        "antibiogram": [{"name": "species", **shared}],
    }
    return amrjax.run(config)


def test_the_report_is_small_and_names_stay_text_in_every_file(run):
    page = (run.folder / "report.html").read_text("utf-8")
    assert len(page) < 500_000 and "&lt;img src=x" in page and not any(name in page for name in HOSTILE[:2])
    with (run.folder / "wards.csv").open(encoding="utf-8-sig", newline="") as file:
        labels = {row["ward"] for row in csv.DictReader(file)}
    assert {*HOSTILE[:2], "'=1+1"} < labels and "=1+1" not in labels
    assert set(HOSTILE) < set(pd.read_parquet(run.folder / "wards.parquet")["ward"])


def test_in_a_browser_it_fits_asks_for_nothing_and_finds_any_stratum(run):
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("Chromium is not installed")
    playwright = pytest.importorskip("playwright.sync_api")
    address, events = (run.folder / "report.html").as_uri(), []
    table = run.tables["wards"].set_index(["ward", "regimen"])
    with playwright.sync_playwright() as driver:
        flags = ["--no-first-run", *(f"--disable-{name}" for name in FLAGS.split())]
        page = driver.chromium.launch(executable_path=chromium, args=flags).new_page(offline=True)
        page.on("request", lambda request: events.append(request.url))
        page.on("pageerror", lambda error: events.append(error.message))
        page.on("console", lambda message: events.append(message.text))
        page.goto(address)
        search, rows = page.get_by_role("searchbox"), page.locator(".cards tbody")
        served = rows.all_inner_texts()
        for width in (1280, 360):
            page.set_viewport_size({"width": width, "height": 800})
            for name in ("Ward 9993", "Ward 1", *(f"z {name}" for name in HOSTILE)):
                search.fill(name.lower())
                lines = rows.first.inner_text().splitlines()
                assert lines[0] == name and f"{table.at[(name, 'AMC'), 'coverage']:.1%}" in "".join(lines)
                assert page.evaluate("document.documentElement.scrollWidth") == width
        search.fill("")
        assert rows.all_inner_texts() == served
        page.get_by_role("button", name="Show more").click()
        assert page.get_by_role("status").inner_text() == "Showing 24 of 10,000 groups."
        assert [each.split()[0] for each in page.locator("h2").all_inner_texts()] == [
            *("Alerts", "Coverage", "Susceptibility", "Data", "Method")
        ]
        assert page.title() == HOSTILE[0] and page.evaluate("window.hacked") is None
    assert events == [address]
