import csv
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st
from openpyxl import Workbook

from recuse.data.questions import read_questions
from recuse.errors import BadInput
from recuse.formats import tables

CLEAN = [("Is rent due, monthly?", "Yes"), ("NA", "No")]


@pytest.fixture
def read(tmp_path):
    def read(content, name="q.csv"):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_questions(tmp_path / name, "mine")

    return read


def pairs(problems):
    return [(problem.instructions, problem.label) for problem in problems]


@pytest.mark.parametrize(
    "content",
    [
        'question,answer\n"Is rent due, monthly?",Yes\nNA,No\n',
        "\ufeffQuestion ;ANSWER\r\nIs rent due, monthly?;yes\r\n\r\n;\r\nNA; NO \r\n",
        "sep=;\nquestion;answer\nIs rent due, monthly?;TRUE\nNA;FALSE",
        "Lease questions, 2026\n\nlabel\tprompt\t\nY\tIs rent due, monthly?\t\nN\tNA\n",
        'question, answer\n"Is rent due, monthly?", 1\nquestion, answer\nNA, 0\n',
    ],
    ids=["clean", "excel", "separator line", "title", "joined files"],
)
def test_a_file_as_people_save_it_gives_the_clean_result(read, content):
    assert pairs(read(content)) == CLEAN


def test_json_lines(read):
    lines = [json.dumps({"Question": question, "answer": answer == "Yes"}) for question, answer in CLEAN]
    assert pairs(read("\n\n".join(lines), "q.jsonl")) == CLEAN


def test_a_workbook_is_read_from_the_sheet_that_has_the_table(tmp_path):
    book = Workbook()
    book.active.append(["Notes"])
    sheet = book.create_sheet("Questions")
    for row in [["Title"], [], ["id", "Question", "Answer"], [1.0, CLEAN[0][0], True], [2, "NA", "no"]]:
        sheet.append(row)
    book.save(tmp_path / "q.xlsx")
    problems = read_questions(tmp_path / "q.xlsx", "mine")
    assert pairs(problems) == CLEAN
    assert (problems[0].id, problems[0].origin) == ("mine/mine/1", "q.xlsx, row 4")

    book.copy_worksheet(sheet)
    book.save(tmp_path / "q.xlsx")
    with pytest.raises(BadInput, match="each hold a table"):
        read_questions(tmp_path / "q.xlsx", "mine")


@pytest.mark.parametrize(
    ("content", "name"),
    [
        ("question,A,B,C,answer\nWhich?,Tort,Contract,Crime,b\n", "q.csv"),
        ("question,choices,answer\nWhich?,Tort | Contract | Crime,contract\n", "q.csv"),
        ("question,Option 1,Option 2,Option 3,answer\nWhich?,Tort,Contract,Crime,(B)\n", "q.csv"),
        ('{"question": "Which?", "choices": ["Tort", "Contract", "Crime"], "answer": "B"}', "q.jsonl"),
    ],
)
def test_multiple_choice(read, content, name):
    (problem,) = read(content, name)
    assert problem.instructions == "Which?\nA. Tort\nB. Contract\nC. Crime"
    assert (problem.choices, problem.label) == (("A", "B", "C"), "B")


@pytest.mark.parametrize(
    ("content", "name", "message"),
    [
        ("query,answer\nx,Yes\n", "q.csv", "names the columns question, answer"),
        ("", "q.csv", "names the columns"),
        ("question,answer\nIs it, so?,Yes\n", "q.csv", "row 2 has more cells"),
        ('question,answer\nx,Yes\n"y,No\nz,No\n', "q.csv", "row 3: a quotation mark"),
        ("question,answer,label\nx,Yes,No\n", "q.csv", "'answer' and 'label' both name"),
        ("question,answer\ncaf\xe9,Yes\n".encode("cp1252"), "q.csv", "not UTF-8"),
        ("question,answer,split\nx,Yes,dev\n", "q.csv", "row 2: the split 'dev'"),
        ("question,choices,answer\nx,B|A,A\n", "q.csv", "could mean option A or B"),
        ('question,choices,answer\nx,"red, blue",red\n', "q.csv", "has one choice"),
        ('{"question": "x", "answer": "Yes"}\n[1]', "q.jsonl", "row 2 is not one JSON object"),
        ("[" * 100_000, "q.jsonl", "row 1 is not one JSON object"),
        ("not a zip", "q.xlsx", "not a readable xlsx"),
        ("clause,question,answer\nRent.,x,Yes\n,y,No\n", "q.csv", "row 3: rule schema: the document is empty"),
        ("document_id,question,answer\nd,x,Yes\n,y,No\n", "q.csv", "row 3: rule schema: the document_id is empty"),
        ("x", "q.pdf", "must be a .csv"),
    ],
    ids=range(15),
)
def test_bad_input_names_its_cause(read, content, name, message):
    with pytest.raises(BadInput, match=message):
        read(content, name)


def test_a_workbook_that_unpacks_past_the_limit_is_refused(tmp_path, monkeypatch):
    book = Workbook()
    book.active.append(["x" * 30_000])
    book.save(tmp_path / "q.xlsx")
    monkeypatch.setattr(tables, "MAX_BYTES", 20_000)
    assert (tmp_path / "q.xlsx").stat().st_size < 20_000
    with pytest.raises(BadInput, match="over the limit"):
        read_questions(tmp_path / "q.xlsx", "mine")


def test_a_column_that_the_model_will_not_see_is_reported(read, caplog):
    (problem,) = read("question,answer,reviewer notes\nx,Yes,It is yes\n")
    assert "It is yes" not in problem.model_dump_json()
    assert "reviewer_notes" in caplog.text


@given(st.lists(st.text('ab ,;\t|"\né', min_size=1).map(str.strip).filter(bool)), st.sampled_from(tables.SEPARATORS))
def test_any_cell_survives_any_separator(tmp_path_factory, cells, separator):
    path = tmp_path_factory.getbasetemp() / "property.csv"
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file, delimiter=separator).writerows([["question", "answer"], *([cell, "Yes"] for cell in cells)])
    assert [row.cells["question"] for row in tables.read_table(path, ["question", "answer"])] == cells


@pytest.mark.parametrize(
    ("column", "cell", "message"),
    [
        ("reference", "['$4,000', '90 days']", "row 2: reference.*not a JSON list"),
        ("providers", "local", "--provider"),
        ("sections", "Facts\nPro | Con", r"both \| and line breaks"),
    ],
)
def test_a_cell_that_would_be_misread_or_not_obeyed_is_refused(tmp_path, column, cell, message):
    (path := tmp_path / "tasks.csv").write_text(f'question,rubric,{column}\nAdvise.,[Key] Names the rent,"{cell}"\n')
    with pytest.raises(BadInput, match=message):
        read_questions(path, "mine")
