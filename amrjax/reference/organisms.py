"""Organisms by name, code and abbreviation."""

import re
from collections import defaultdict
from dataclasses import dataclass, replace
from itertools import takewhile

from amrjax.reference.store import AmbiguousName, cached, items, key, nearest, words
from amrjax.reference.taxonomy import UNKNOWN_ORGANISM, Organism, listed_organisms, organism_rows

_ANY_SPECIES = {"sp", "spp", "species"}
# What follows one of these names a part of the species.
_BELOW_SPECIES = {
    *("subsp", "subspecies", "ssp", "ss", "var", "biovar", "biotype", "type", "str", "strain"),
    *("serovar", "serotype", "serogroup", "sv", "ser", "group"),
}
_QUALIFIERS = {
    *("complex", "mucoid", "positive", "producer", "producing"),
    *("esbl", "mrsa", "mssa", "mrse", "vre", "cre", "cpe", "kpc", "mdr"),
}
# With one of these the text denies the organism, names a second one, or names its virus.
_NOT_A_NAME = {
    *("no", "not", "non", "negative", "neg", "absent", "excluded"),
    *("and", "or", "with", "plus", "versus", "other", "flora", "phage", "virus"),
}
_LATIN = re.compile(r"[a-z]{2,}(us|a|um|is|ae|i|ns|es|or|ar|ex|er|on|ense|ale|are|ile|forme|ax|ox|io)")
_SEROTYPE = re.compile(r"[a-z]{0,2}\d+[a-z]?")
_FORMER_GENUS = re.compile(r"^\s*(\w+) *\([A-Z]\w+\) *(?=[a-z])")  # Klebsiella (Enterobacter) aerogenes
_SEVERAL = re.compile(r"[a-z]\s*[/+&;]\s*[a-z]", re.IGNORECASE)  # Enterococcus faecalis/faecium
_NO_GROWTH = re.compile(
    r"(no|without) (significant |bacterial |fungal |microbial |aerobic |anaerobic )?growth"
    r"( detected| seen| obtained| observed| to date)?"
    r"( (after |at |in )?\d+ ?(h|hrs?|hours?|d|days?)( (of )?incubation)?)?"
    r"|no (enteric )?(organisms?|pathogens?|bacteria|isolates?)( isolated| found| grown| detected)?"
    r"|(culture )?(negative|neg|sterile)( culture)?|nogrowth|nsg|ngtd|xxx|xsg|xpa|xep"
    r"|sin crecimiento|sem crescimento|kein wachstum|geen groei|pas de croissance"
)


@dataclass(frozen=True)
class _Index:
    by_code: dict[str, set[str]]
    by_spelling: dict[str, set[str]]
    by_six_letters: dict[str, set[str]]
    by_epithet: dict[str, set[tuple[str, str]]]  # epithet -> (genus as spelled, canonical name)


@cached
def _index() -> _Index:
    """Return the canonical names by each way of writing them."""
    index = _Index(defaultdict(set), defaultdict(set), defaultdict(set), defaultdict(set))
    for name, row in organism_rows().items():
        for code in items(row["whonet"]):
            index.by_code[code.casefold()].add(name)
        for spelling in (name, *items(row["synonyms"])):
            index.by_spelling[key(spelling)].add(name)
            if row["rank"] in ("species", "serovar") and re.fullmatch(r"[A-Z][a-z]{3,} [A-Za-z]+", spelling):
                genus, epithet = words(spelling)
                index.by_epithet[epithet].add((genus, name))
                index.by_six_letters[genus[:3] + epithet[:3]].add(name)
    index.by_spelling.update({key(name): {name} for name in organism_rows()})
    return index


def _named(parts: list[str]) -> set[str]:
    """Return the listed organisms that these words name, in full or with the genus cut short."""
    index = _index()
    if names := index.by_spelling.get("".join(parts)):
        return names
    if len(parts) != 2:
        return set()
    return {name for genus, name in index.by_epithet.get(parts[1], ()) if genus.startswith(parts[0])}


def _is_suffix(parts: list[str]) -> bool:
    """Return whether these words only narrow down the name before them."""
    if any(part in _NOT_A_NAME or part.capitalize() in listed_organisms() for part in parts):
        return False
    unmarked = takewhile(lambda part: part not in _BELOW_SPECIES, parts)
    return all(part in _QUALIFIERS or _SEROTYPE.fullmatch(part) for part in unmarked)


def _follows_species(parts: list[str]) -> bool:
    """Return whether these words are a suffix, after a subspecies written without "subsp."."""
    return _is_suffix(parts) or (_is_epithet(parts[0]) and _is_suffix(parts[1:]))


def _is_epithet(word: str) -> bool:
    return bool(_LATIN.fullmatch(word)) and _is_suffix(["subsp", word])


def _with_suffix(parts: list[str]) -> set[str]:
    """Return the organism that the first words name, or its listed serovar that a later word names."""
    listed = listed_organisms()
    if parts[0] == "salmonella" and "bongori" not in parts:
        # Its thousands of serovars are written where the species would be.
        parts = ["salmonella", "enterica", "serovar", *parts[1:]]
    for length in range(len(parts) - 1, 0, -1):
        named, suffix = _named(parts[:length]), parts[length:]
        is_species = any(listed[name].species for name in named)
        if named and (_follows_species(suffix) if is_species else _is_suffix(suffix)):
            later = {name for part in suffix for name in _named([parts[0], part])} - named
            return {name for name in later if named.intersection(listed[name].taxa)} or named
    return set()


def _genus(word: str) -> Organism | None:
    organism = listed_organisms().get(word.capitalize())
    return organism if organism and organism.rank == "genus" else None


def _unlisted_species(parts: list[str]) -> Organism | None:
    genus = _genus(parts[0])
    if genus is None or len(parts) < 2 or not _is_epithet(parts[1]) or not _follows_species(parts[2:]):
        return None
    name = f"{genus.name} {parts[1]}"
    return replace(genus, name=name, species=name, rank="species", listed=False, taxa=(name, *genus.taxa))


def _spelled(name: str, parts: list[str]) -> set[str]:
    """Return the organisms for which the whole text is a code, a name or an abbreviation."""
    index, text = _index(), name.strip()
    coded = index.by_code.get(text.lower(), set())
    # WHONET writes its codes in lower case: "cpe" is C. perfringens, but "CPE" is also an abbreviation.
    if coded and text.islower():
        return coded
    return (coded | _named(parts)) or index.by_six_letters.get("".join(parts), set())


@cached
def find_organism(name: str) -> Organism | None:
    """Return the organism that a name, WHONET code or abbreviation stands for, or None.

    Former names give the canonical one, and subspecies and serovars give their species unless they have
    their own row. An unlisted species of a known genus keeps its name and takes the genus's taxonomy. A blank
    or "unknown" gives `UNKNOWN_ORGANISM`. Nothing is guessed.

    Raises
    ------
    AmbiguousName
        If an abbreviation fits several organisms.

    Examples
    --------
    >>> [find_organism(name).name for name in ("eco", "Enterobacter aerogenes", "Proteus spp.")]
    ['Escherichia coli', 'Klebsiella aerogenes', 'Proteus']
    >>> find_organism("Serratia nematodiphila").order
    'Enterobacterales'
    """
    if not words(name):
        return listed_organisms()[UNKNOWN_ORGANISM]
    parts = [part for part in words(_FORMER_GENUS.sub(r"\1 ", name)) if part not in _ANY_SPECIES]
    if not parts:
        return None
    meanings = _spelled(name, parts)
    if not meanings and _SEVERAL.search(name):
        return _genus(parts[0]) if all(map(_is_epithet, parts[1:])) else None
    meanings = meanings or _with_suffix(parts)
    if len(meanings) > 1:
        raise AmbiguousName(name, meanings)
    return listed_organisms()[min(meanings)] if meanings else _unlisted_species(parts)


def taxa(name: str) -> tuple[str, ...]:
    """Return an organism's canonical name and then everything it is part of, the most specific first.

    A name that is unknown or ambiguous is part of nothing, and comes back alone.

    Examples
    --------
    >>> taxa("E. coli")[:4]
    ('Escherichia coli', 'Escherichia', 'Enterobacteriaceae', 'Enterobacterales')
    """
    try:
        organism = find_organism(name)
    except AmbiguousName:
        return (name,)
    return organism.taxa if organism else (name,)


def is_no_growth(name: str) -> bool:
    """Return whether the text says that nothing grew, so that its row is not an isolate.

    Examples
    --------
    >>> is_no_growth("No growth after 5 days"), is_no_growth("Gram negative")
    (True, False)
    """
    return _NO_GROWTH.fullmatch(" ".join(words(name))) is not None


def suggest_organisms(name: str) -> list[str]:
    """Return the canonical names that are spelled most like ``name``, for a message.

    Examples
    --------
    >>> suggest_organisms("Klebsiela pneumonia")[0]
    'Klebsiella pneumoniae'
    """
    return nearest(name, _index().by_spelling)
