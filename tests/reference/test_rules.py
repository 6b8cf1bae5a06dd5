import pytest

from amrjax.reference import (
    UNKNOWN_ORGANISM,
    all_drugs,
    all_organisms,
    expected_resistance,
    inference_rules,
    resistance_source,
)

CODES = [drug.code for drug in all_drugs()]


@pytest.mark.parametrize(
    ("organism", "resisted", "others"),
    [
        ("Escherichia coli", "VAN PEN AZM FLC MTR", "AMP CZO GEN COL"),
        ("Salmonella Typhi", "ERY", "AZM"),
        ("Klebsiella pneumoniae", "AMP AMX", "AMC CZO"),
        ("Klebsiella aerogenes", "AMP AMC FOX", "CRO TZP"),
        ("Proteus", "NIT COL TGC", "AMP"),
        ("Pseudomonas aeruginosa", "CRO ETP SXT", "CAZ MEM TZP TOB"),
        ("Stenotrophomonas maltophilia", "MEM GEN", "SXT MNO LVX"),
        ("Enterococcus", "CRO FEP GEN", "AMP VAN GEH"),
        ("Enterococcus dispar", "CRO", "VAN"),
        ("Enterococcus gallinarum", "VAN", "TEC"),
        ("Listeria monocytogenes", "CRO", "AMP GEN"),
        ("Staphylococcus aureus", "CAZ ATM COL", "CRO PEN GEN"),
        ("Bacteroides fragilis", "GEN AMP", "MTR AMC"),
        ("Candida krusei", "FLU SXT", "CAS"),
        ("Pneumocystis jirovecii", "CRO", "SXT"),
        ("Norovirus", "CRO MTR FLU", ""),
    ],
)
def test_expected_resistance(organism, resisted, others):
    assert expected_resistance([organism], resisted.split()).all()
    assert not expected_resistance([organism], others.split()).any()
    assert all(resistance_source(organism, drug) for drug in resisted.split())


def test_fungi_resist_antibacterials_and_bacteria_antifungals():
    for kingdom, drug_class in (("Fungi", "antibacterials"), ("Bacteria", "antifungals")):
        organisms = [o.name for o in all_organisms() if o.kingdom == kingdom and "Pneumocystis" not in o.taxa]
        assert expected_resistance(organisms, [d.code for d in all_drugs() if drug_class in d.classes]).all()


def test_nothing_is_expected_of_parasites_or_of_what_is_unknown():
    organisms = [UNKNOWN_ORGANISM, "Novelia nova", "S. intermedius", "Plasmodium vivax"]
    assert not expected_resistance(organisms, CODES).any()
    assert not any(inference_rules(organism, code) for organism in organisms for code in CODES)
    assert not expected_resistance(["Candida albicans"], ["ganciclovir"]).any()
    assert expected_resistance([], ["AMP"]).shape == (0, 1)


@pytest.mark.parametrize(
    ("organism", "reported", "drug", "inferred"),
    [
        ("Staphylococcus aureus", {"FOX": "S"}, "TZP", "S"),
        ("Staphylococcus aureus", {"FOX": "S"}, "CRO", "I"),
        ("Staphylococcus aureus", {"FOX": "S"}, "AMP", None),
        ("Staphylococcus aureus", {"FOX": "S", "PEN": "R"}, "AMP", "R"),
        ("Staphylococcus aureus", {"FOX": "R", "PEN": "S"}, "AMP", "R"),
        ("Staphylococcus aureus", {"FOX": "S", "OXA": "R"}, "MEM", "R"),
        ("Staphylococcus aureus", {"FOX": "R"}, "CPT", None),
        ("Staphylococcus aureus", {"FOX": "S"}, "CAZ", None),
        ("Staphylococcus hominis", {"FLC": "R"}, "TZP", "R"),
        ("Staphylococcus pseudintermedius", {"FOX": "S"}, "AMC", None),
        ("Staphylococcus pseudintermedius", {"OXA": "S"}, "AMC", "S"),
        ("Streptococcus Group B", {"PEN": "S"}, "CRO", "S"),
        ("Streptococcus agalactiae", {"PEN": "S"}, "FLC", None),
        ("Streptococcus pyogenes", {"PEN": "S"}, "FLC", "S"),
        ("Streptococcus pneumoniae", {"OXA": "S"}, "CRO", "S"),
        ("Streptococcus pneumoniae", {"PEN": "R", "OXA": "R"}, "CRO", None),
        ("Streptococcus mitis", {"PEN": "R", "AMP": "S"}, "TZP", "S"),
        ("Streptococcus pneumoniae", {"ERY": "R"}, "AZM", "R"),
        ("Enterococcus faecium", {"AMX": "R"}, "TZP", "R"),
        ("Enterococcus faecalis", {"AMP": "S"}, "TZP", "S"),
        ("Enterococcus faecalis", {"AMP": "S"}, "MEM", None),
        ("Escherichia coli", {"AMX": "SDD"}, "AMP", "I"),
        ("Escherichia coli", {"FOX": "S", "AMP": "R"}, "TZP", None),
        ("Klebsiella pneumoniae", {"AMP": "S"}, "AMX", None),
    ],
)
def test_inference(organism, reported, drug, inferred):
    rules = inference_rules(organism, drug)
    assert next((rule.then for rule in rules if reported.get(rule.surrogate) in rule.when), None) == inferred


@pytest.mark.parametrize("organism", ["Staphylococcus", "Streptococcus pyogenes", "Enterococcus", "Proteus"])
def test_rules_have_a_source_and_never_turn_resistance_into_cover(organism):
    for code in CODES:
        for rule in inference_rules(organism, code):
            assert rule.source and rule.surrogate != code
            assert ("R" in rule.when) == (rule.then == "R")
