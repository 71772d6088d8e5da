import pytest

from formulas.language.parser import MAX_DEPTH, MAX_LENGTH, MAX_TERMS, FormulaError, parse_formula
from formulas.language.tree import EMPTY_FORMULA, And, Concept, Not, Or, Words, iter_terms
from tests.support.formulas import parse_to_lemmas

WHEAT, CORN, SHIP = Words(("wheat",)), Words(("corn",)), Words(("ship",))


@pytest.mark.parametrize(
    ("text", "formula"),
    [
        ("", EMPTY_FORMULA),
        (" \r\n\u00a0\u200b", EMPTY_FORMULA),
        ("Ships", SHIP),
        ("wheat or corn and not ship", Or((WHEAT, And((CORN, Not(SHIP)))))),
        ("(wheat or corn) and ship", And((Or((WHEAT, CORN)), SHIP))),
        ("not (wheat or corn)", Not(Or((WHEAT, CORN)))),
        ("wheat and (corn and ((ship)))", And((WHEAT, CORN, SHIP))),
        ("title:ships*2@30", Words(("ship",), "title", 2, 30)),
        ('lead:"oil prices"*3', Words(("oil", "price"), "lead", 3)),
        ('concept:"Data (information)"@40', Concept("Data (information)", 40)),
        ('concept:"The ""Fed"""', Concept('The "Fed"')),
        ('"and"', Words(("and",))),
        ("title", Words(("title",))),
        ("nothing oracle", And((Words(("nothing",)), Words(("oracle",))))),
        ('"US IT WHO"', Words(("US", "IT", "WHO"))),
    ],
)
def test_text_parses_to_expected_tree(text, formula):
    assert parse_to_lemmas(text) == formula


@pytest.mark.parametrize(
    ("typed", "canonical"),
    [
        ("wheat ИЛИ corn И Не ship", "wheat or corn and not ship"),
        ("wheat OR corn And NOT ship", "wheat or corn and not ship"),
        ("wheat corn or ship not corn", "(wheat and corn) or (ship and not corn)"),
        ("wheat, corn: ship?", "wheat and corn and ship"),
        ("«центральных банков»", '"центральный банк"'),
        ("“oil prices” „oil prices“", '"oil price" "oil price"'),
        ("oil-prices", '"oil price"'),
        ("Title: wheat @20 *2", "title:wheat*2@20"),
        ("concept:Grain", 'concept:"Grain"'),
    ],
)
def test_syntax_variants_equal_canonical_form(typed, canonical):
    assert parse_to_lemmas(typed) == parse_to_lemmas(canonical)


def test_paper_notation_is_supported():
    paper = '(/LEM="R") or (/LEM = "АНАЛИЗ" and\n/TERM="DATA (INFORMATION)") or (/LEM="BANK OF ENGLAND" and /LEM="IT")'
    assert parse_to_lemmas(paper) == parse_to_lemmas(
        'r or (анализ and concept:"DATA (INFORMATION)") or ("bank of england" and IT)'
    )


def test_known_concepts_get_canonical_names(thesaurus):
    formula = parse_to_lemmas('/TERM="CENTRAL\nBANK" or concept:"OATS"', thesaurus)
    assert formula == Or((Concept("Central bank"), Concept("OATS")))


@pytest.mark.parametrize(
    ("prefix", "invalid_text", "suffix", "cause"),
    [
        ("oil and ", "(", "gas or (coal)", "never closed"),
        ("oil ", "(", "", "never closed"),
        ("(oil) gas", ")", "", "closes nothing"),
        ("oil ", "(", ")", "empty"),
        ("oil ", "and", "", "needs a term after"),
        ("(нефть ", "или", ")", "needs a term after"),
        ("oil ", "and", " or gas", "needs a term after"),
        ("oil (", "or", " gas)", "needs a term before"),
        ("😀oil ", '"', "natural gas", "no pair"),
        ("oil", "»", "", "no pair"),
        ("oil ", "|", " gas", "“or”"),
        ("oil ", "-gas", "", "“not”"),
        ("oil ", "&", " gas", "no letters"),
        ("", "titel:", "oil", "not one of"),
        ("", "title:", "(oil or gas)", "needs one word"),
        ("concept:", '" "', "", "no name"),
        ("oil", "*", "", "from 1 to 1000"),
        ("oil", "*0", "", "from 1 to 1000"),
        ("oil", "*²", "", "from 1 to 1000"),
        ("oil", "@101", "", "from 0 to 100"),
        ("oil*2", "*3", "", "only once"),
        ('"crude oil"', "@20", "", "A phrase cannot"),
        ("concept:Oil", "*2", "", "A concept cannot"),
        ("(oil or gas)", "*2", "", "must follow a word"),
    ],
)
def test_error_reports_span_and_cause(prefix, invalid_text, suffix, cause):
    with pytest.raises(FormulaError, match=cause) as error_info:
        parse_to_lemmas(prefix + invalid_text + suffix)
    assert (error_info.value.start, error_info.value.end) == (len(prefix), len(prefix + invalid_text))
    assert str(error_info.value).endswith(f"(column {len(prefix) + 1}).")


def test_multiline_error_reports_line_number():
    with pytest.raises(FormulaError, match="line 2, column 4"):
        parse_to_lemmas("oil\r\nor (gas")


def test_formulas_at_limits_are_accepted():
    assert len(list(iter_terms(parse_to_lemmas("oil " * MAX_TERMS)))) == MAX_TERMS
    assert list(iter_terms(parse_to_lemmas("not " * MAX_DEPTH + "wheat"))) == [WHEAT]
    assert parse_to_lemmas("(" * 2000 + "wheat" + ")" * 2000) == WHEAT


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("a" * (MAX_LENGTH + 1), "characters long"),
        (("7" * (MAX_LENGTH // MAX_TERMS - 1) + " ") * MAX_TERMS, "written out in full"),
        ("oil " * (MAX_TERMS + 1), "terms"),
        ("not " * (MAX_DEPTH + 1) + "oil", "levels deep"),
        ("(a " * 2000 + ")" * 2000, "levels deep"),
    ],
    ids=["typed length", "printed length", "terms", "negations", "brackets"],
)
def test_formulas_over_limits_are_rejected(text, cause):
    with pytest.raises(FormulaError, match=cause):
        parse_to_lemmas(text)


def test_parse_cache_holds_formulas_of_thousands_of_topics():
    formulas = [parse_formula(str(number)) for number in range(6000)]
    assert parse_formula("0") is formulas[0]
