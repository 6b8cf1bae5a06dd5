"""The organisms table, with each row's place in the taxonomy."""

from dataclasses import dataclass

from amrjax.errors import InputError
from amrjax.reference.store import Row, cached, items, lineages, merged_rows

UNKNOWN_ORGANISM = "Unknown organism"

_RANKS = ("serovar", "species", "group", "genus", "family", "order", "kingdom", "unknown")
_GRAM = {"Gram-negative bacteria": "negative", "Gram-positive bacteria": "positive"}


@dataclass(frozen=True)
class Organism:
    """A species, or a group of them such as a genus.

    Attributes
    ----------
    name : str
        The canonical name.
    rank : str
        "serovar", "species", "group", "genus", "family", "order", "kingdom" or "unknown".
    species, genus, family, order, kingdom : str or None
        ``species`` is the whole binomial. ``kingdom`` is "Bacteria", "Fungi", "Parasites" or "Viruses".
    gram : {"positive", "negative", None}
    contaminant : bool
        Whether it is a skin or environmental organism that often contaminates blood cultures.
    listed : bool
        False for a species that the table lacks and that is known only by its genus, as a misspelt one is.
    taxa : tuple of str
        Its name, then everything it is part of, the most specific first.

    Examples
    --------
    >>> from amrjax.reference import find_organism
    >>> organism = find_organism("S. epidermidis")
    >>> organism.genus, organism.gram, organism.contaminant
    ('Staphylococcus', 'positive', True)
    """

    name: str
    rank: str
    species: str | None
    genus: str | None
    family: str | None
    order: str | None
    kingdom: str | None
    gram: str | None
    contaminant: bool
    listed: bool
    taxa: tuple[str, ...]


@cached
def organism_rows() -> dict[str, Row]:
    """Return the rows of the organisms table by name, with the rank filled in."""
    table = merged_rows("organisms", "name")
    for name, row in table.items():
        row["rank"] = row["rank"] or "species"
        for column, allowed in (("rank", _RANKS), ("contaminant", ("yes", "no", ""))):
            if row[column] not in allowed:
                raise InputError(
                    f"The {column} of organism {name!r} is {row[column]!r}. Use one of {allowed}."
                )
    return table


def _parents(name: str, table: dict[str, Row]) -> list[str]:
    parents, genus = items(table[name]["part_of"]), name.split()[0]
    if table[name]["rank"] == "species" and genus != name and (genus in table or not parents):
        parents.append(genus)
    return parents


@cached
def listed_organisms() -> dict[str, Organism]:
    """Return every organism of the table by its canonical name."""
    table = organism_rows()
    organisms = {}
    for name, taxa in lineages("organisms", {name: _parents(name, table) for name in table}).items():
        by_rank = {table[taxon]["rank"]: taxon for taxon in reversed(taxa)}
        organisms[name] = Organism(
            name=name,
            rank=table[name]["rank"],
            species=by_rank.get("species"),
            genus=by_rank.get("genus"),
            family=by_rank.get("family"),
            order=by_rank.get("order"),
            kingdom=by_rank.get("kingdom"),
            gram=next((_GRAM[taxon] for taxon in taxa if taxon in _GRAM), None),
            contaminant=next(filter(None, (table[taxon]["contaminant"] for taxon in taxa)), "no") == "yes",
            listed=True,
            taxa=taxa,
        )
    return organisms


def all_organisms() -> tuple[Organism, ...]:
    """Return every organism and group in the table.

    Examples
    --------
    >>> "Escherichia coli" in {organism.name for organism in all_organisms()}
    True
    """
    return tuple(listed_organisms().values())
