import pytest

from amrjax.errors import InputError
from amrjax.reference import add_rows, all_drugs, find_language, reset_tables, store

NAMES = {
    "en": "English",
    "es": "Spanish",
    "fr": "French",
    "de": "German",
    "pt": "Portuguese",
    "it": "Italian",
    "nl": "Dutch",
    "zh": "Chinese",
}


@pytest.fixture(autouse=True)
def built_in_tables():
    yield
    reset_tables()


@pytest.mark.parametrize(("code", "name"), NAMES.items())
def test_a_language_is_found_by_code_or_name_in_any_case(code, name):
    assert {find_language(each).code for each in (code, code.upper(), name, name.lower(), f"{code}-XX")} == {
        code
    }
    assert find_language(code).say("decimal_mark") == ("." if code in ("en", "zh") else ",")


@pytest.mark.parametrize("name", ["Spanisch", "xx", "", None, 3])
def test_an_unknown_language_is_refused_with_the_known_ones(name):
    with pytest.raises(InputError, match=r"Spanish \(es\)"):
        find_language(name)


def test_every_row_is_complete_and_no_two_drugs_share_a_name():
    for row in store.rows("translations"):
        assert list(row) == ["term", *NAMES]
        # The mixture's tables are in English only.
        needed = ["en"] if row["term"].startswith("mdr_") else [code for code in NAMES if code != "en"]
        assert all(row[code] for code in needed), row
    for code in NAMES:
        names = [find_language(code).drug(drug.code) for drug in all_drugs()]
        assert len(set(names)) == len(names)


def test_drugs_without_a_row_fall_back_to_english():
    french = find_language("fr")
    assert [french.drug(code) for code in ("MEM", "TYL", "XYZ")] == ["Méropénème", "Tylosin", "XYZ"]


def test_users_amend_a_language_and_add_one(tmp_path, monkeypatch):
    (tmp_path / "translations.csv").write_text('term,sv\nlanguage,Swedish\ndecimal_mark,","\n')
    monkeypatch.setenv("AMRJAX_TABLES", str(tmp_path))
    add_rows("translations", [{"term": "ciprofloxacin", "es": "Ciprofloxacina", "sv": "Ciprofloxacin (sv)"}])
    swedish = find_language("swedish")
    assert (swedish.drug("CIP"), swedish.say("decimal_mark")) == ("Ciprofloxacin (sv)", ",")
    assert swedish.say("coverage") == "Coverage"
    assert find_language("es").drug("CIP") == "Ciprofloxacina"
    assert find_language("de").drug("CIP") == "Ciprofloxacin"


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ({"term": "covrage", "es": "x"}, "Did you mean 'coverage'"),
        ({"term": "coverage", "ess": "x"}, "no known language"),
        ({"term": "minimum", "es": "Menos de {m}"}, "placeholders"),
        ({"term": "minimum", "en": "Too few"}, "placeholders"),
        ({"es": "x"}, "has no 'term'"),
    ],
)
def test_faulty_translations_are_refused_and_change_nothing(row, message):
    with pytest.raises(InputError, match=message):
        add_rows("translations", [row])
    assert find_language("es").say("coverage") == "Cobertura"
