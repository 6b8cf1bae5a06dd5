"""The screen on real panels, and its alerts on real, shuffled and simulated periods."""

import warnings
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

import amrjax
from amrjax.isolates import mic_drugs, mic_intervals
from benchmarks.reference import reference_file

FILES = {
    "narms/salmonella_I4512i.csv": {},
    "narms/ecoli_o157.csv": {},
    "narms/ecoli_cattle_cecal_long.csv": {},
    "ebi/ecoli_2075.tsv.gz": {},
    "cryptic/tuberculosis_mics.csv.gz": {"CFZ": "clofazimine", "ETH": "ethionamide"},
}
NARMS_DRUGS = ["AMP", "TCY", "CHL", "GEN", "AMC"]


def _resistant(table: pd.DataFrame, first: str, second: str, cutoffs: dict[str, float]) -> int:
    """The fewer of two drugs' resistant isolates, by category or cutoff, among those tested for both."""
    both, counts = table[table[f"{first}_mic"].notna() & table[f"{second}_mic"].notna()], []
    for drug in (first, second):
        codes, bounds = mic_intervals(both, drug)
        counts.append(
            (both[drug] == "R").sum()
            if drug in both
            else (bounds[codes, 0] >= np.log2(cutoffs.get(drug, np.inf)) - 1).sum()
        )
    return min(counts)


def real_panels(device: str | None) -> dict[str, Any]:
    codes = pd.read_csv(reference_file("data/narms/drug_codes_and_cutoffs.csv")).dropna(subset="resistant")
    known = (amrjax.reference.find_drug(code, system="narms") for code in codes["abb"])
    cutoffs = {drug.code: value for drug, value in zip(known, codes["resistant"], strict=True) if drug}
    figures = {}
    for name, aliases in FILES.items():
        with warnings.catch_warnings(action="ignore", category=amrjax.InputWarning):
            table = amrjax.read(reference_file(f"data/{name}"), aliases=aliases)
        drugs = [drug for drug in mic_drugs(table) if table[f"{drug}_mic"].count() >= 500]
        rows = amrjax.screen_mdr(table, drugs, device=device).table.query("n >= 500")
        fitted = rows[rows["status"] != "not_identified"]
        converged = (fitted["r_hat"] < 1.01) & (fitted["ess"] >= 400) & (fitted["status"] != "failed")
        figures[name] = {
            "pairs": len(rows),
            "status": rows["status"].value_counts().to_dict(),
            "with_anything_to_estimate": len(fitted),
            "converged": int((converged & (fitted["status"] != "not_converged")).sum()),
            "withheld_without_reason": int(
                (rows[["rho", "phi"]].isna().any(axis=1) & (rows["reason"] == "")).sum()
            ),
            "median_misfit": fitted["misfit"].median(),
            "drugs_never_with_phi": sorted(
                set(drugs) - set(rows.dropna(subset="phi")[["drug_1", "drug_2"]].stack())
            ),
            "not_converged": (rows["drug_1"] + " " + rows["drug_2"] + ": " + rows["reason"])[
                rows["status"] == "not_converged"
            ].tolist(),
        }
        if name.startswith("narms"):
            common = rows[
                [
                    _resistant(table, a, b, cutoffs) >= 20
                    for a, b in zip(rows["drug_1"], rows["drug_2"], strict=True)
                ]
            ]
            figures[name] |= {
                "both_with_20_resistant": len(common),
                "of_which_report_phi": int(common["phi"].count()),
            }
    return figures


def real_alerts(shuffles: int, device: str | None) -> dict[str, Any]:
    table = amrjax.add_periods(
        reference_file("data/narms/salmonella_I4512i.csv"), "Data Year", starts=[2010, 2015]
    )
    table = table[table["period"] <= "2010-2014"]

    def alerts(periods: Any, seed: int) -> list[str]:
        screen = amrjax.screen_mdr(
            table.assign(period=periods), NARMS_DRUGS, by="period", seed=seed, device=device
        )
        raised = screen.changes().query("alert")
        return (raised["drug_1"] + " " + raised["drug_2"] + " " + raised["parameter"]).tolist()

    shuffled = [
        alerts(np.random.default_rng(seed).permutation(table["period"]), seed) for seed in range(shuffles)
    ]
    return {
        "pairs": len(list(combinations(NARMS_DRUGS, 2))),
        "real": alerts(table["period"], 0),
        "shuffled": shuffled,
    }


def simulated_alerts(sets: int, device: str | None) -> dict[str, Any]:
    """Each data set is a screen of its own, of two periods with 1,000 isolates."""
    quiet, growing = {"p": 0.1, "phi": 0.0, "rho": 0.0}, {"p": 0.35, "phi": 0.0, "rho": 0.0}
    figures = {}
    for name, after in (("rho from 0 to 0.4", quiet | {"rho": 0.4}), ("independent growth", growing)):
        raised = []
        for seed in range(sets):
            periods = [
                amrjax.simulate_mics(1000, **truth, seed=2 * seed + i).assign(period=i)
                for i, truth in enumerate((quiet, after))
            ]
            raised += (
                amrjax.screen_mdr(pd.concat(periods), by="period", device=device)
                .changes()
                .query("alert")["parameter"]
                .tolist()
            )
        figures[name] = {parameter: raised.count(parameter) for parameter in ("rho", "phi", "joint_upper")}
    return {"screens": sets, **figures}


def run(quick: bool, device: str | None) -> dict[str, Any]:
    figures = {"simulated_alerts": simulated_alerts(1 if quick else 20, device)}
    if not quick and reference_file("data"):
        figures |= {"real_panels": real_panels(device), "real_alerts": real_alerts(10, device)}
    return figures
