"""Seeded synthetic examples. The rates are invented, and describe no real place."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from amrjax import options
from amrjax.isolates import CATEGORIES, read
from amrjax.isolates.table import CATEGORY_DTYPE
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
# Further drugs, each with the one above that it resembles and a power: above 1, it fails more often.
_RESEMBLING = {
    **{"AMP": ("AMC", 2.5), "CXM": ("CRO", 1.6), "CTX": ("CRO", 1.0), "CAZ": ("TZP", 1.3)},
    **{"FEP": ("TZP", 0.9), "IPM": ("MEM", 1.1), "ETP": ("MEM", 1.5), "LVX": ("CIP", 0.9)},
    **{"AMK": ("TOB", 0.4), "SXT": ("CIP", 1.4), "TEC": ("VAN", 0.8), "LNZ": ("VAN", 0.2)},
}
# Each drug's usual log2 MIC, and the probability that it is raised with a resistance plasmid and without.
_PANEL = {
    "AMP": (1.0, 0.9, 0.1),
    "CHL": (2.0, 0.8, 0.04),
    "TCY": (1.0, 0.85, 0.15),
    "GEN": (0.0, 0.1, 0.1),
    "CIP": (0.0, 0.12, 0.12),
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


def _mics(rng: np.random.Generator, carriage: np.ndarray, drugs: list[str]) -> dict[str, pd.Categorical]:
    """Return MICs of isolates that each have this probability of carrying the plasmid."""
    n, labels = len(carriage), ["<=0.25", "0.5", *(str(2**step) for step in range(8)), ">128"]
    carries, shared, columns = rng.random(n) < carriage, rng.normal(size=n), {}
    for drug in drugs:
        usual, with_plasmid, without = _PANEL[drug]
        raised = rng.random(n) < np.where(carries, with_plasmid, without)
        latent = usual - 0.5 + 4.5 * raised + 0.35 * shared + 0.5 * rng.normal(size=n)
        codes = (np.ceil(latent) + 2).clip(0, len(labels) - 1).astype(np.int8)
        columns[f"{drug}_mic"] = pd.Categorical.from_codes(codes, labels, ordered=True)
    return columns


def example_surveillance(n: int = 6000, *, hospitals: int = 3, seed: int = 0) -> pd.DataFrame:
    """Return two years of synthetic isolates from several hospitals, with S/I/R results for 20 drugs.

    *E. coli* also has MICs of three drugs, two of which fail together more often in the second year.

    Examples
    --------
    >>> example_surveillance(100).columns[:7].tolist()
    ['date', 'patient', 'hospital', 'ward', 'specimen_type', 'organism', 'AMC']
    """
    from scipy.special import ndtr

    n = options.whole_number("n", n, 1, 100_000_000)
    hospitals = options.whole_number("hospitals", hospitals, 1, 1_000_000)
    rng = np.random.default_rng(options.random_seed(seed))
    names, rates = list(_ORGANISMS), np.array(list(_ORGANISMS.values()))
    ward, day = rng.choice(len(_WARDS), n, p=list(_WARDS.values())), rng.integers(730, size=n)
    patient, organism = rng.integers(n, size=n), rng.choice(len(names), n, p=rates[:, 0] / rates[:, 0].sum())
    hospital, intensive = patient % hospitals, ward == list(_WARDS).index("ICU")
    frailty = 0.7 * rng.normal(size=n) + 0.3 * intensive + 0.2 * rng.normal(size=hospitals)[hospital]
    sites = [f"Hospital {number + 1:0{len(str(hospitals))}}" for number in range(hospitals)]
    table = {
        "date": np.datetime64("2023-01-01", "s") + day.astype("timedelta64[D]"),
        "patient": "P" + pd.Series(patient).astype(str).str.zfill(8),
        "hospital": pd.Index(sites).take(hospital),
        "ward": pd.Index(list(_WARDS)).take(ward),
        "specimen_type": pd.Index(["blood", "urine"]).take((rng.random(n) < 0.4).astype(int)),
        "organism": pd.Categorical.from_codes(organism, names),
    }
    drugs = {drug: (drug, 1.0) for drug in _DRUGS} | _RESEMBLING
    resisted = expected_resistance(names, list(drugs))
    for i, (drug, (like, power)) in enumerate(drugs.items()):
        susceptible = ((rates[:, 2 + _DRUGS.index(like)] / 100) ** power * ~resisted[:, i])[organism]
        fails = ndtr(frailty + 0.7 * rng.normal(size=n)) >= susceptible
        codes = np.where(fails, CATEGORIES.index("R"), CATEGORIES.index("S"))
        codes[rng.random(n) < 0.05] = -1
        table[drug] = pd.Categorical.from_codes(codes, dtype=CATEGORY_DTYPE)
    mics = _mics(rng, np.where(day < 365, 0.08, 0.2), ["AMP", "CHL", "GEN"])
    return read(pd.DataFrame(table | {name: pd.Series(mics[name]).where(organism == 0) for name in mics}))


def example_narms(n: int = 3000, *, seed: int = 0) -> pd.DataFrame:
    """Return synthetic *Salmonella* MICs in the manner of NARMS. A plasmid spreads from 2015.

    Examples
    --------
    >>> example_narms(100).columns.tolist()
    ['organism', 'Data Year', 'AMP_mic', 'CHL_mic', 'TCY_mic', 'GEN_mic', 'CIP_mic']
    """
    n = options.whole_number("n", n, 1, 100_000_000)
    rng = np.random.default_rng(options.random_seed(seed))
    year = np.sort(rng.integers(2005, 2020, size=n))
    mics = _mics(rng, np.where(year < 2015, 0.08, 0.25), list(_PANEL))
    return read(pd.DataFrame({"organism": "Salmonella enterica", "Data Year": year, **mics}))


# What a config may name as its input.
EXAMPLES: dict[str, Callable[..., pd.DataFrame]] = {
    "isolates": example_isolates,
    "mics": example_mics,
    "surveillance": example_surveillance,
    "narms": example_narms,
}
