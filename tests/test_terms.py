"""The sentences and terms that the embedded judge and the fault planter work on."""

from datetime import date

import pytest
from hypothesis import given
from hypothesis import strategies as st

from recuse.judging.statements import sentences
from recuse.judging.terms import polarity_differs, terms


def fact(text):
    return next(term for term in terms(text) if term.is_fact)


def test_sentences_keep_citations_wrapped_lines_and_rows_whole():
    text = (
        "## Terms\n1. Smith v. Jones, 477 U.S. 317, controls here, and Dr. Lee agrees with the\n"
        "result. No. 5 does not.\n| Rent | $900 |"
    )
    assert [(s.text, s.label) for s in sentences(text)] == [
        ("Terms", "Terms"),
        ("Smith v. Jones, 477 U.S. 317, controls here, and Dr. Lee agrees with the\nresult.", "Terms"),
        ("No. 5 does not.", "Terms"),
        ("| Rent | $900 |", "Rent"),
    ]


@given(
    st.lists(st.sampled_from([*" .|\n#*$%,/-(§\u00b2\u0663", "May", "12", "2025", "0", "ten", "not", "Ann", "é"])).map(
        "".join
    )
)
def test_any_text_gives_verbatim_sentences_and_terms_within_it(text):
    assert all(text[s.start : s.end] == s.text for s in sentences(text))
    assert all(0 <= term.start < term.end <= len(text) for term in terms(text))


@given(st.dates(date(1900, 1, 1), date(2100, 1, 1)))
def test_spellings_of_a_date_are_one_key(day):
    spellings = [f"{day:%B} {day.day}, {day.year}", f"{day.day} {day:%b} {day.year}", f"{day}", f"{day:%m/%d/%Y}"]
    assert len({fact(spelling).key for spelling in spellings}) == 1


@pytest.mark.parametrize(
    ("source", "claim", "is_borne_out"),
    [
        ("$1,500,000", "$1.5 million", True),
        ("Two Hundred Fifty Thousand Dollars", "$250K", True),
        ("$23,712,000", "$23.7M", True),
        ("0.125", "12.5%", True),
        ("425 bps", "4.25 percent", True),
        ("thirty (30) days", "30 days", True),
        ("24 months", "two years", True),
        ("June 3, 2012", "June 2012", True),
        ("June 2012", "June 3, 2012", False),
        ("30 days", "30 months", False),
        ("$4,020", "$4,000", False),
        ("5%", "$5", False),
        ("5%", "500%", False),
    ],
)
def test_what_a_figure_bears_out(source, claim, is_borne_out):
    assert fact(source).bears_out(fact(claim)) == is_borne_out


@pytest.mark.parametrize(
    ("other", "differs"),
    [
        ("The tenant can't sublet the flat.", False),
        ("The tenant may sublet the flat.", True),
        ("The tenant noted the flat.", False),
        ("The landlord may enter.", False),
    ],
)
def test_polarity(other, differs):
    assert polarity_differs(terms("The tenant shall not sublet the flat."), terms(other)) == differs
