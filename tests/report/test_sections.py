import numpy as np
import pandas as pd

from amrjax.report import screen_section

DRUGS = {"organism": "E. coli", "drug_1": "AMP", "drug_2": "CHL", "drug_3": "GEN"}
VERDICT = {"status": "ok", "reason": "", "note": ""}


def estimate(name, *figures):
    return dict(zip((name, f"{name}_lower", f"{name}_upper"), figures, strict=True))


def test_less_multidrug_resistance_than_chance_keeps_its_sign():
    fit = estimate("mdr", 0.02, 0.01, 0.03) | estimate("mdr_excess", -0.04, -0.06, -0.02)
    table = pd.DataFrame([DRUGS | {"n": 500, "resistant_in_panel": np.nan} | fit | VERDICT])
    pairs = pd.DataFrame(columns=["drug_1", "drug_2", "n", "joint_upper"])
    change = {"from_period": 2023, "to_period": 2024, "parameter": "mdr_excess", "alert": True, "note": ""}
    figures = {"before": -0.04, "after": 0.01, "difference": 0.05, "lower": 0.03, "upper": 0.07}
    section = screen_section(table, ["organism"], pairs, pd.DataFrame([DRUGS | change | figures]), 0.05)
    share, excess, _ = section.listings[0].rows[0].cells
    assert (share[:2], excess[:2], excess.bar) == (("2.0%", "1.0-3.0%"), ("-4.0 points", "-6.0 to -2.0"), [])
    assert [cell.text for cell in section.alerts.rows[0].cells] == [
        "-4.0 points",
        "+1.0 points",
        "+5.0 points",
    ]
