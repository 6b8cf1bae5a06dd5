"""Seeded synthetic examples. The rates are invented, and describe no real place."""

import numpy as np
import pandas as pd

from amrjax import options
from amrjax.isolates import read
from amrjax.reference import expected_resistance

_DRUGS = ["AMC", "TZP", "CRO", "MEM", "CIP", "GEN", "TOB", "VAN"]
_WARDS = {"Clinical": 0.6, "ICU": 0.28, "Outpatient": 0.12}
# Relative frequency on the wards and in intensive care, then the percentage susceptible to each drug.
_ORGANISMS = {
    "Escherichia coli": (36, 22, 72, 91, 87, 99, 79, 91, 90, 0),
    "Staphylococcus aureus": (15, 16, 86, 86, 86, 86, 83, 96, 93, 100),
    "Klebsiella pneumoniae": (9, 13, 74, 80, 79, 95, 78, 88, 85, 0),
    "Staphylococcus epidermidis": (7, 14, 32, 32, 32, 32, 52, 58, 52, 99),
    "Streptococcus pneumoniae": (8, 3, 96, 96, 98, 99, 50, 0, 0, 100),
    "Enterococcus faecalis": (5, 6, 99, 99, 0, 20, 60, 0, 0, 98),
    "Pseudomonas aeruginosa": (3, 9, 0, 84, 0, 86, 83, 85, 93, 0),
    "Proteus mirabilis": (4, 2, 90, 99, 97, 100, 82, 84, 88, 0),
    "Enterobacter cloacae": (2, 5, 0, 74, 69, 98, 91, 93, 92, 0),
    "Enterococcus faecium": (2, 5, 11, 11, 0, 2, 10, 0, 0, 86),
    "Streptococcus pyogenes": (3, 1, 100, 100, 100, 100, 70, 0, 0, 100),
    "Serratia marcescens": (1, 2, 0, 92, 86, 99, 93, 97, 70, 0),
    "Acinetobacter baumannii": (0.4, 2, 0, 55, 0, 62, 56, 66, 72, 0),
    "Candida albicans": (0.5, 2, 0, 0, 0, 0, 0, 0, 0, 0),
}


def example_isolates(n: int = 2000, *, seed: int = 0) -> pd.DataFrame:
    """Return synthetic blood isolates with S/I/R results, as a canonical table.

    Resistance is correlated within an isolate and commoner in intensive care. One result in twenty is
    missing, and about one patient in five has several isolates.

    Examples
    --------
    >>> example_isolates().columns.tolist()
    ['date', 'patient', 'ward', 'organism', 'AMC', 'TZP', 'CRO', 'MEM', 'CIP', 'GEN', 'TOB', 'VAN']
    """
    from scipy.special import ndtr

    n = options.whole_number("n", n, 1, 100_000_000)
    rng = np.random.default_rng(options.random_seed(seed))
    names, rates = list(_ORGANISMS), np.array(list(_ORGANISMS.values()))
    ward = rng.choice(len(_WARDS), n, p=list(_WARDS.values()))
    intensive = ward == list(_WARDS).index("ICU")
    usual, critical = (rng.choice(len(names), n, p=mix / mix.sum()) for mix in rates.T[:2])
    organism = np.where(intensive, critical, usual)
    frailty = 0.7 * rng.normal(size=n) + 0.3 * intensive
    patient = rng.integers(2 * n, size=n)
    table = {
        "date": pd.Timestamp("2022-01-01") + pd.to_timedelta(np.sort(rng.integers(3 * 365, size=n)), "D"),
        "patient": "P" + pd.Series(patient).astype(str).str.zfill(5),
        "ward": pd.Index(list(_WARDS)).take(ward),
        "organism": pd.Categorical.from_codes(organism, names),
    }
    resisted = expected_resistance(names, _DRUGS)
    for i, drug in enumerate(_DRUGS):
        rank, susceptible = 100 * ndtr(frailty + 0.7 * rng.normal(size=n)), rates[organism, 2 + i]
        codes = np.where(resisted[organism, i] | (rank >= susceptible), 2, rank > 0.95 * susceptible)
        table[drug] = pd.Categorical.from_codes(np.where(rng.random(n) < 0.05, -1, codes), ["S", "I", "R"])
    return read(pd.DataFrame(table))


def example_mics(n: int = 1000, *, seed: int = 0) -> pd.DataFrame:
    """Return synthetic MICs of two drugs that fail together, with rho 0.5 and phi 0.6.

    Examples
    --------
    >>> example_mics().columns.tolist()
    ['organism', 'AMP_mic', 'CHL_mic']
    """
    from amrjax.mixture import simulate_mics

    return simulate_mics(
        n,
        drugs=("AMP", "CHL"),
        mu=((0.5, 5.0), (1.5, 5.5)),
        sigma=(0.7, 0.6),
        rho=0.5,
        p=(0.2, 0.15),
        phi=0.6,
        panel=(0.5, 64),
        seed=seed,
    )
