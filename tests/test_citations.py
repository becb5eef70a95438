import csv
import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import invoke

import recuse
from recuse.diagnostics.citations.api import check_citations, open_cases
from recuse.errors import BadInput

CASES = [
    ("CELOTEX CORP. v. CATRETT, ADMINISTRATRIX", "477 U.S. 317", 1986),
    ("CELOTEX CORP. v. CATRETT, ADMINISTRATRIX", "106 S. Ct. 2548", 1986),
    ("BELL ATLANTIC CORPORATION, et al. v. WILLIAM TWOMBLY, et al.", "550 U.S. 544", 2007),
    ("BOWERS, ATTORNEY GENERAL OF GEORGIA v. HARDWICK et al.", "478 U.S. 186", 1986),
    ("BOWERS, ATTORNEY GENERAL OF GEORGIA v. HARDWICK et al.", "106 S. Ct. 2841", 1986),
    ("International Shoe Co. v. State of Washington", "326 U.S. 310", 1945),
    ("NATIONAL LABOR RELATIONS BOARD v. JONES & LAUGHLIN STEEL CORPORATION", "301 U.S. 1", 1937),
    ("ERIE RAILROAD COMPANY v. TOMPKINS", "304 U.S. 64", 1938),
    ("WEST VIRGINIA STATE BOARD OF EDUCATION v. BARNETTE", "319 U.S. 624", 1943),
    ("LOVING et ux. v. VIRGINIA", "388 U.S. 1", 1967),
    ("UNITED STATES ex rel. TOTH v. QUARLES", "100 L. Ed. 2d 8", 1955),
    ("ADARAND CONSTRUCTORS, INC. v. FEDERICO PENA", "515 U.S. 200", 1995),
    ("NLRB v. Teamsters", "364 U.S. 2", 1960),
    ("In re GAULT et al.", "387 U.S. 1", 1967),
    # Opinions with their last pages, a gap from 41 to 60, and one order.
    *((f"Ames{c} v. Ohio", f"400 U.S. {1 + 20 * n}", 1970, 20 + 20 * n) for n, c in enumerate("abcdefgh") if c != "c"),
    ("Zed v. Ohio", "400 U.S. 950", 1970),
]


def write_table(path, rows=CASES, header=("name", "citation", "year", "last_page")):
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([header, *rows])
    return path


@pytest.fixture(scope="module")
def table(tmp_path_factory):
    return write_table(tmp_path_factory.mktemp("cases") / "cases.csv")


@pytest.fixture(scope="module")
def source(table):
    return open_cases(table)


def only(text, source=None):
    (citation,) = check_citations(text, source)
    return citation


def statuses(text, source):
    return [citation.status for citation in check_citations(text, source)]


@pytest.mark.parametrize(
    ("text", "status", "normalized"),
    [
        ("550U.S.544", "verified", ("550 U.S. 544",)),
        ("477\n  U.S.\r\n317", "verified", ("477 U.S. 317",)),
        ("925 F. 3d 1291", "not_covered", ("925 F.3d 1291",)),
        ("28 U.S.C. 1332", "not_covered", ()),
        ("28 U. S. C. §1332", "not_covered", ()),
        ("2010-Ohio-1234", "not_covered", ("2010 Ohio 1234",)),
    ],
)
def test_awkward_real_citations_are_normalised_and_never_flagged(source, text, status, normalized):
    citation = only(f"See {text}.", source)
    assert (citation.status, citation.normalized) == (status, normalized)
    assert citation.plausible
    assert not citation.flagged


@pytest.mark.parametrize("text", ["March 2021 vs. January 2025", "Section 4.2 vs. Section 7", "Q1 versus Q2"])
def test_a_comparison_of_dates_or_figures_is_no_case(source, text):
    assert check_citations(f"The drafts differ: {text}.", source) == []


def test_a_text_with_no_citation_is_not_fully_verified(tmp_path, table):
    (tmp_path / "a.txt").write_text("On 12 Mar. 2019 she paid $5 at 6330 South 3000 East.\n2 A. 3 copies.")
    report = recuse.cite(tmp_path / "a.txt", table)
    assert (report.citations, report.verified_share) == ([], None)
    assert "nothing was verified" in invoke("cite", tmp_path / "a.txt").stdout


def test_a_partial_index_gives_three_distinct_results(tmp_path):
    source = open_cases(write_table(tmp_path / "one.csv", [("Celotex Corp. v. Catrett", "477 U.S. 317", 1986)]))
    invented = only("Varghese v. Meridian Airlines, 477 U.S. 317 (1986)", source)
    assert invented.status == "wrong_name"
    assert "Celotex Corp. v. Catrett, not Varghese v. Meridian Airlines" in invented.reason
    assert only("Celotex Corporation v. Catrett, 477 U.S. 317 (1986)", source).status == "verified"
    assert only("Roe v. Wade, 410 U.S. 113 (1973)", source).status == "not_covered"
    assert only("Anderson v. Liberty Lobby, Inc., 477 U.S. 242 (1986)", source).status == "not_covered"


@pytest.mark.parametrize(
    "text",
    [
        "Bell Atl. Corp. V. Twombly, 550 U.S. 544, 555-56 & n.3 (2007)",
        "Int\u2019l Shoe Co. v. Washington, 326 U. S. 310 (1945)",
        "NLRB v. Jones & Laughlin Steel Corp., 301 U.S. 1 (1937)",
        "N.L.R.B. v Jones and Laughlin, 301 US 1 [1937]",
        "Erie R.R. v. Tompkins, 304 U.S. 64",
        "Erie R. Co. v. Tompkins (1938) 304 U.S. 64, 78",
        "W. Va. State Bd. of Educ. v. Barnette, 319 U.S. 624 (1943)",
        "Toth v. Quarles, 100 L.Ed. 8 (1955)",
        "Adarand Constructors, Inc. v. Peña, 515 U.S. 200 (1995)",
        "Nat'l Lab. Rels. Bd. v. Int'l Bhd. of Teamsters, 364 U.S. 2",
        "In re Gault, 387 U.S. 1 (1967)",
        "Bowers v. Hardwick, 478 U.S. 186, 190, 106 S.Ct. 2841, 2843, 92 L.Ed.2d 140 (1986)",
        "Twombly, 550 U.S. at 570",
    ],
)
def test_names_as_lawyers_write_them_are_read_whole_and_verified(source, text):
    passage = f"That follows from the Fourteenth Amendment. See {text}; it is settled."
    citation = only(passage, source)
    assert citation.status == "verified"
    assert passage[slice(*citation.span)] == text


@pytest.mark.parametrize(
    ("text", "status", "nearest"),
    [
        ("Bowers v. Hardy, 478 U.S. 186 (1986)", "wrong_name", "HARDWICK"),
        ("bowers v. hardy, 478 u.s. 186", "wrong_name", "HARDWICK"),
        ('"Bowers v. Hardy," 478 U.S. 186', "wrong_name", "HARDWICK"),
        ("| Bowers v. Hardy | 478 U.S. 186 |", "wrong_name", "HARDWICK"),
        ("[Bowers v. Hardy](https://example.com/a), 478 U.S. 186", "wrong_name", "HARDWICK"),
        ("Hardwick v. Bowers, 478 U.S. 186", "wrong_name", "HARDWICK"),
        ("Celotex Corp. v. Catrett, 478 U.S. 186", "wrong_name", "477 U.S. 317"),
        ("Loving v. West Virginia, 388 U.S. 1", "wrong_name", "LOVING"),
        ("Bell Atlantic v. William, 550 U.S. 544", "wrong_name", "TWOMBLY"),
        ("FTC v. Jones & Laughlin, 301 U.S. 1", "wrong_name", "LAUGHLIN"),
        ("Shoe v. Washington, 326 U.S. 310", "wrong_name", "International Shoe"),
        ("Bowers v. Hardwick, 478 U.S. 186, 106 S. Ct. 2548", "wrong_name", "106 S. Ct. 2841"),
        ("478 U.S. 186, 106 S. Ct. 2548", "not_found", "HARDWICK"),
        ("Bowers v. Hardwick, 478 U.S. 186 (1987)", "not_found", "(1986)"),
        ("Bowers v. Hardwick, 478 U.S. 168 (1986)", "not_found", "478 U.S. 186"),
        ("Bowers v. Hardwick, 487 U.S. 186 (1986)", "not_found", "478 U.S. 186"),
        ("Bowers v. Hardwick, 478 F.2d 186", "not_found", "478 U.S. 186"),
        ("Amesb v. Ohio, 400 U.S. 21, 150", "not_found", "Amesb"),
        ("Amesb, 400 U.S. at 150", "not_found", "Amesb"),
        ("Okafor v. Ashby, 400 U.S. 30 (1970)", "not_found", "400 U.S. 21"),
        ("Bowers v. Hardy", "not_found", "HARDWICK"),
        ("Shoe v. Washington", "not_found", "International Shoe"),
    ],
)
def test_a_corrupted_citation_is_traced_to_the_real_case(source, text, status, nearest):
    citation = only(f"See {text}. Answer: Yes", source)
    assert citation.status == status
    assert nearest in citation.nearest


@pytest.mark.parametrize(
    "text",
    [
        "Okafor v. Ashby, 400 U.S. 900 (1970)",
        "Okafor v. Ashby, 400 U.S. 40 (1970)",
        "Okafor v. Ashby, 400 U.S. 41 (1970)",
        "Okafor v. Ashby, 400 U.S. 30 (1970) (per curiam)",
        "cert. denied, 400 U.S. 30 (1970)",
        "Okafor v. Ashby, 400 U.S. 950 (1970) (mem.)",
        "Bowers v. Hardwick, 474 U.S. 943 (1985)",
        "Hardwick v. Bowers, 760 F.2d 1202 (11th Cir. 1985)",
        "Hardwick v. Bowers",
        "Bowers v. Hardy, No. 11-445 (W.D. Pa. July 10, 2012)",
        "Palsgraf v. Long Island R.R. Co.",
        "400 U.S. at 30",
    ],
)
def test_what_a_table_cannot_speak_for_is_not_covered(source, text):
    citation = only(text, source)
    assert (citation.status, citation.flagged) == ("not_covered", False)


@pytest.mark.parametrize(
    ("num_volumes", "num_opened", "status"), [(30, 30, "not_found"), (30, 27, "not_covered"), (9, 9, "not_covered")]
)
def test_a_gap_is_presumed_empty_only_in_a_table_that_shows_itself_complete(tmp_path, num_volumes, num_opened, status):
    places = [(v, n) for v in range(num_volumes) for n in range(v >= num_opened, 10)]
    rows = [(f"A{v}x{n} v. B", f"{400 + v} U.S. {1 + 20 * n}; {90 + v} S. Ct. {5 + 9 * n}") for v, n in places]
    rows += [(f"Other{n} v. B", f"400 F.2d {1 + 20 * n}") for n in range(10)]
    source = open_cases(write_table(tmp_path / "t.csv", rows))
    for text in ("Cole v. Dane, 400 U.S. 50", "Cole v. Dane, 90 S. Ct. 30", "Cole, 400 U.S. at 50"):
        citation = only(text, source)
        assert (citation.status, "may lack a real one" in citation.reason) == (status, status == "not_found")
    assert statuses("Cole v. Dane, 400 F.2d 50; Cole v. Dane, 400 U.S. 900", source) == ["not_covered"] * 2


def test_short_forms_and_repeated_names_refer_to_the_full_citation(source):
    text = "Bowers v. Hardwick, 478 U.S. 186. It said so in Part II, 478 U. S., at 190; id. at 191. Bowers v. Hardwick."
    assert [(c.kind, c.status, c.normalized) for c in check_citations(text, source)] == [
        ("full", "verified", ("478 U.S. 186",)),
        ("short", "verified", ("478 U.S. 186",)),
    ]


@pytest.mark.parametrize(
    "text",
    [
        "It ignores Bowers v. Hardwick. Twombly, 550 U.S. at 570.",
        "Bowers v. Hardwick and Loving v. Virginia, 388 U.S. 1",
        "1. Bowers v. Hardwick\n2. Loving v. Virginia",
        "477 U.S. 317, 478 U.S. 186",
    ],
)
def test_neighbouring_citations_stay_apart(source, text):
    assert statuses(text, source) == ["verified", "verified"]


def test_layout_does_not_break_a_citation_or_its_span(source):
    text = "“So.”  *Bowers* v. Hard-\n\n2   A v. B\n\n  Opinion of the Court\n\nwick, 478\xa0U.S. 186² says"
    citation = only(text, source)
    assert (citation.text, citation.status) == ("Bowers v. Hardwick, 478 U.S. 186", "verified")
    assert citation.span == (text.index("Bowers"), text.index("²"))


@pytest.mark.parametrize(
    ("text", "plausible"),
    [
        ("Marbury v. Madison, 5 U.S. (1 Cranch) 137 (1803)", True),
        ("A v. B, 248 N.Y. 339, 162 N.E. 99 (1928)", True),
        ("A v. B, 2019 WL 123456, at *3 (E.D. Pa. Feb. 1, 2019)", True),
        ("A v. B, 410 U.S. 113 (1999)", False),
        ("A v. B, 999 U.S. 1", False),
        ("A v. B, 1200 F.2d 1", False),
        ("A v. B, 12 P.3d 1 (1950)", False),
        ("A v. B, 410 U.S. 113, 90", False),
        ("A v. B, 550 U.S. 1 (9th Cir. 2007)", False),
        ("A v. B, 12 Fake Rep. 34 (1999)", False),
        ("99 U.S.C. § 4", False),
        ("Bowers v. Hardwick", False),
    ],
)
def test_the_structural_check_needs_no_source(text, plausible):
    citation = only(text)
    assert (citation.plausible, citation.status) == (plausible, "not_covered")


PIECES = ["Bowers", "v.", "V.", "In re", "478", "0", "9" * 30, "U.S.", "F.3d", "U.S.C.", "§", "at", "(1986)", "(", "[",
          ",", ".", "&", "*", "-\n", "\n", " ", "Inc.", "of", "ex rel.", "٣", "ﬃ", "\ud800",
          "2010-Ohio-1", "'"]  # fmt: skip


@given(st.lists(st.lists(st.sampled_from(PIECES) | st.text(max_size=2), max_size=12), max_size=8))
def test_any_text_gives_citations_in_order_and_apart(source, phrases):
    text = " Bowers v. Hardy, 478 U.S. 186".join(" ".join(phrase) for phrase in phrases)
    ends = [end for citation in check_citations(text, source) for end in citation.span]
    assert [0, *ends, len(text)] == sorted([0, *ends, len(text)])


def test_threads_share_a_source(table):
    source = open_cases(table)
    with ThreadPoolExecutor(8) as pool:
        results = list(pool.map(statuses, ["Bowers v. Hardy and Amesb v. Ohio, 400 U.S. 21"] * 32, [source] * 32))
    assert results == [["not_found", "verified"]] * 32


def test_text_without_citations_does_not_load_eyecite():
    script = (
        "import sys; from recuse.diagnostics.citations.api import check_citations;"
        "assert check_citations('It is due in 30 days. Answer: Yes') == []; assert 'eyecite' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", script], check=True)


def test_a_table_can_have_other_headings_dates_and_parallel_citations_in_one_cell(tmp_path):
    row = ("Bowers v. Hardwick", "478 U. S. 186; 106 S.Ct. 2841", "30/06/1986")
    source = open_cases(write_table(tmp_path / "t.csv", [row], ("Case Name", "Cite", "Date filed")))
    assert only("Bowers v. Hardwick, 106 S. Ct. 2841", source).found == "Bowers v. Hardwick, 106 S. Ct. 2841 (1986)"


def test_a_last_page_as_pandas_writes_it_bounds_a_pin_cite(tmp_path):
    source = open_cases(write_table(tmp_path / "t.csv", [("Celotex v. Catrett", "477 U.S. 317", 1986, 339.0)]))
    cited = "Celotex v. Catrett, 477 U.S. 317, {} (1986)"
    assert [only(cited.format(pin), source).status for pin in (322, 700)] == ["verified", "not_found"]


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([], "no row with a citation"),
        ([("A v. B", "none", 1990)], "no row with a citation"),
        ([("", "1 U.S. 1", 1790)], "row 2 has no name"),
        ([("A v. B", "478 U.S. 1", "86")], "row 2: '86' holds no year"),
        ([("A v. B", "478 U.S. 9", 1986, 8)], "row 2: last_page is '8'"),
        ([("A v. B", "478 U.S. 9; 106 S. Ct. 5", 1986, 12)], "row 2 has one last_page for several"),
    ],
)
def test_a_bad_table_is_refused(tmp_path, rows, message):
    with pytest.raises(BadInput, match=message):
        open_cases(write_table(tmp_path / "t.csv", rows))


@pytest.mark.parametrize(
    ("text", "status", "exit_status"),
    [
        ("Bowers v. Hardwick, 478 U.S. 186", "verified", 0),
        ("Roe v. Wade, 410 U.S. 113", "not_covered", 0),
        ("Bowers v. Hardy, 478 U.S. 186", "wrong_name", 3),
        ("Roe v. Wade, 999 U.S. 113", "not_covered", 3),
    ],
)
def test_the_command_exits_3_when_a_citation_is_flagged(tmp_path, table, text, status, exit_status):
    (tmp_path / "a.txt").write_text(text)
    done = invoke("cite", tmp_path / "a.txt", "--cases", table, "--json")
    (citation,) = json.loads(done.stdout)["citations"]
    assert (citation["text"], citation["status"], done.exit_code) == (text, status, exit_status)
    assert (citation["nearest"] is not None) == (status == "wrong_name")


def test_a_scan_with_docket_stamps_is_an_error(shared, table):
    done = invoke("cite", shared / "citations/scanned-filing.pdf", "--cases", table, "--json")
    assert done.exit_code == 2
    assert "scan" in json.loads(done.stdout)["error"]


def test_real_documents_raise_no_alarm_and_a_near_miss_is_traced(shared):
    folder = shared / "citations"
    source = open_cases(folder / "supreme-court-1946-2022.csv")
    for name, at_least in (("fisher-v-university-of-texas.txt", 75), ("altered-brief/rosario_brief.pdf", 9)):
        report = recuse.cite(folder / name, source)
        assert report.flagged == []
        assert report.counts["verified"] >= at_least
    assert only("Bowers v. Hardy", source).nearest.endswith("HARDWICK et al., 478 U.S. 186 (1986)")
