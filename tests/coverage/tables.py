"""Small tables for the tests. Each new number of regimens or draws compiles, so the tests keep to a few."""

import pandas as pd

from benchmarks.truths import A, B

BOTH = f"{A} + {B}"
COLI, KLEBSIELLA, PSEUDOMONAS = "Escherichia coli", "Klebsiella pneumoniae", "Pseudomonas aeruginosa"
FIGURES = ["coverage", "lower", "upper"]


def isolates(patterns, drugs=(A, B), organism=COLI, **columns):
    """Expand ``{"SR": 3, "S-": 1}``: a letter per drug, "-" for untested, and how many such isolates."""
    rows = [[None if x == "-" else x for x in pattern] for pattern, n in patterns.items() for _ in range(n)]
    return pd.DataFrame(rows, columns=list(drugs), dtype=object).assign(organism=organism, **columns)


def stack(*tables):
    return pd.concat(tables, ignore_index=True)


def counts(*rows, by=()):
    return pd.DataFrame(rows, columns=[*by, "organism", "regimen", "isolates", "tested", "susceptible"])


def as_counts(cover):
    """Return a result's own counts, as `wisca_from_counts` takes them."""
    names = {"n": "isolates", "n_tested": "tested", "n_covered": "susceptible"}
    return cover.pathogens.loc[:, :"n_covered"].rename(columns=names)
