"""The organisms and drugs that a row of a rule table applies to."""

from dataclasses import dataclass

from amrjax.errors import InputError, suggest
from amrjax.reference.drugs import codes_in
from amrjax.reference.organisms import find_organism, taxa
from amrjax.reference.store import Row, items, require
from amrjax.reference.taxonomy import listed_organisms


@dataclass(frozen=True)
class Scope:
    """Taxa and drug codes, with the exceptions to them, and the source of the rule."""

    organisms: frozenset[str]
    except_organisms: frozenset[str]
    drugs: frozenset[str]
    source: str

    def holds_for(self, organism: str) -> bool:
        """Return whether the organism is within the rule's taxa and outside its exceptions."""
        lineage = taxa(organism)
        return not self.organisms.isdisjoint(lineage) and self.except_organisms.isdisjoint(lineage)


def _taxon(term: str) -> str:
    organism = find_organism(term)
    # Only listed names will do: a misspelt species would make a rule that never applies.
    if organism is None or not organism.listed:
        raise InputError(
            f"A rule names {term!r}, which is not in the organisms table. "
            f"Correct it, or add it there first.{suggest(term, listed_organisms())}"
        )
    return organism.name


def scope_of(table: str, row: Row) -> Scope:
    """Read the columns that both rule tables have."""
    require(table, row, "organisms", "drugs", "source")
    return Scope(
        organisms=frozenset(map(_taxon, items(row["organisms"]))),
        except_organisms=frozenset(map(_taxon, items(row["except_organisms"]))),
        drugs=frozenset(codes_in(row["drugs"])).difference(codes_in(row["except_drugs"])),
        source=row["source"],
    )
