import csv
import io
import json
from datetime import date

import pytest
from hypothesis import given
from hypothesis import strategies as st
from openpyxl import Workbook

from recuse.data.questions import read_questions
from recuse.diagnostics.foreign import completion_text
from recuse.errors import BadInput
from recuse.formats import office, tables, workbooks
from recuse.formats.cells import number
from recuse.judging.inputs import read_responses
from recuse.records import Problem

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
        'question, answer\n"Is rent due, monthly?", 1\n\ufeffquestion, answer\nNA, 0\n',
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
        ("query,answer\nx,Yes\n", "q.csv", "names the columns question, answer.*Row 1 lacks question"),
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
        ("task,question,answer\nLeases,x,Yes\nleases,y,No\n", "q.csv", "may be one task"),
        ('{"question": "x", "answer": "Yes", "answer": "No"}', "q.jsonl", 'row 1 .*duplicate key "answer"'),
    ],
    ids=range(17),
)
def test_bad_input_names_its_cause(read, content, name, message):
    with pytest.raises(BadInput, match=message):
        read(content, name)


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
        ("reference", '[{""a"": 1, ""a"": 2}]', 'row 2: reference.*duplicate key "a"'),
        ("providers", "local", "--provider"),
        ("sections", "Facts\nPro | Con", r"both \| and line breaks"),
    ],
)
def test_a_cell_that_would_be_misread_or_not_obeyed_is_refused(tmp_path, column, cell, message):
    (path := tmp_path / "tasks.csv").write_text(f'question,rubric,{column}\nAdvise.,[Key] Names the rent,"{cell}"\n')
    with pytest.raises(BadInput, match=message):
        read_questions(path, "mine")


def workbook(rows, merged=(), **formats):
    book, packed = Workbook(), io.BytesIO()
    for row in rows:
        book.active.append(row)
    for cells in merged:
        book.active.merge_cells(cells)
    for cell, pattern in formats.items():
        book.active[cell].number_format = pattern
    book.save(packed)
    return packed.getvalue()


def test_a_workbooks_cells_are_read_as_they_are_shown(read):
    rows = [["id", "question", "A", "B", "answer"], [1, "When_x000D_\nor how much?", 0.075, date(2024, 3, 1), "7.5%"]]
    (problem,) = read(workbook(rows, A2="000", C2="0.0%"), "q.xlsx")
    assert (problem.id, problem.label) == ("mine/mine/001", "A")
    assert problem.instructions == "When\nor how much?\nA. 7.5%\nB. 2024-03-01"


def test_a_merged_cell_belongs_to_each_row_and_makes_no_row_of_its_own(read):
    rows = [["question", "answer", "split"], ["x", "Yes", "heldout"], ["y", "No"], [], ["z", "No"]]
    problems = read(workbook(rows, ["C2:C4", "A3:A4"]), "q.xlsx")
    assert [(p.instructions, p.split) for p in problems] == [("x", "heldout"), ("y", "heldout"), ("z", None)]


@pytest.mark.parametrize(
    ("cell", "message"),
    [("#REF!", "spreadsheet error #REF!"), ("=Z1", "no stored result"), ("x" * 40_000, "probably cut")],
    ids=["error", "formula", "cut"],
)
def test_a_lost_value_is_refused_only_in_a_column_that_is_read(read, cell, message):
    with pytest.raises(BadInput, match=f"row 2: document .*{message}"):
        read(workbook([["question", "answer", "document"], ["x", "Yes", cell]]), "q.xlsx")
    assert pairs(read(workbook([["question", "answer", "notes"], ["x", "Yes", cell]]), "q.xlsx")) == [("x", "Yes")]


@pytest.mark.parametrize(
    ("module", "limit", "name", "message"),
    [
        (tables, "MAX_LINE_CHARACTERS", "q.csv", "a line over the limit"),
        (tables, "MAX_COLUMNS", "q.csv", "3 columns, over the limit"),
        (tables, "MAX_CELLS", "q.csv", "limit of 2 cells"),
        (workbooks, "MAX_CELLS", "q.xlsx", "limit of 2 cells"),
        (workbooks, "MAX_ROWS", "q.xlsx", "or 2 rows"),
        (office, "MAX_UNPACKED_BYTES", "q.xlsx", "unpacks to"),
    ],
)
def test_a_table_past_a_limit_is_refused(read, monkeypatch, module, limit, name, message):
    rows = [["question", "answer", "id"], ["x", "Yes", "1"], ["y", "No", "2"]]
    monkeypatch.setattr(module, limit, 2)
    with pytest.raises(BadInput, match=message):
        read(workbook(rows) if name == "q.xlsx" else "\n".join(map(",".join, rows)), name)


def test_what_pandas_writes_for_a_missing_value_is_empty(read):
    (problem,) = read('{"question": "x", "answer": 1.0, "document": NaN}', "q.jsonl")
    assert (problem.label, problem.documents) == ("Yes", ())


@pytest.mark.parametrize(
    "cell",
    [
        "[{'role': 'assistant', 'content': 'So.\\nAnswer: Yes'}]",
        '{"role": "assistant", "content": [{"type": "text", "text": "So.\\nAnswer: Yes"}]}',
    ],
)
def test_a_chat_message_in_a_cell_stands_for_its_text(cell):
    assert completion_text(cell) == "So.\nAnswer: Yes"


def test_an_id_that_a_spreadsheet_took_for_a_number_is_not_passed_over(tmp_path):
    (path := tmp_path / "responses.csv").write_text("task,model,response\n1,x,Pay.\n")
    with pytest.raises(BadInput, match="Spell it as the tasks do: '001'"):
        read_responses(path, [Problem(id="001", task="001", instructions="Advise.")])


@pytest.mark.parametrize(("cell", "value"), [("7,5 %", 0.075), ("\u22120,125", -0.125), ("1E5", 100_000)])
def test_numbers_as_they_are_typed(cell, value):
    assert number(cell) == value
