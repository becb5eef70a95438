import json
import subprocess
import sys

import pandas as pd
import pytest
from support import invoke
from voting import RatedJudge, by_model, run_json, votes, write_table

from recuse import rank
from recuse.errors import BadInput
from recuse.files import write_records

HEADER = "task,model_a,model_b,winner,rater"


@pytest.fixture
def table(tmp_path):
    def table(*lines, name="votes.csv"):
        (tmp_path / name).write_text("\n".join(lines), encoding="utf-8")
        return tmp_path / name

    return table


def record(ranking, model="x"):
    row = by_model(ranking.models)[model]
    return row.wins, row.losses, row.ties, row.both_bad


def test_the_arenas_spellings(table):
    winners = ["model_a", "model_a", "model_b", "tie", "tie (bothbad)"]
    battle = {"model_a": "x", "model_b": "y", "judge": "arena_user_1", "prompt": "Hello", "conversation": [{}]}
    lines = [json.dumps(battle | {"question_id": number, "winner": w}) for number, w in enumerate(winners)]
    ranking = rank(table(*lines, name="battles.jsonl"))
    assert (record(ranking), ranking.num_tasks) == ((2, 1, 1, 1), 5)


def test_llmfaos_spellings(table):
    rows = ["0,8,97,98,58,left,x,y", "0,8,97,98,14,tie,x,y", "1,9,98,97,58,right,y,x"]
    ranking = rank(table("id,prompt,model_x,model_y,worker,winner,left,right", *rows))
    assert (record(ranking), list(ranking.raters)) == ((2, 0, 1, 0), ["14", "58"])


def test_a_winner_may_be_a_models_name_unless_that_reads_as_the_other_side(table):
    assert record(rank(table(HEADER, "1,x,y,x,j", "2,y,x,x,j", "3,y,x,A,j"))) == (2, 1, 0, 0)
    with pytest.raises(BadInput, match="row 3: the winner 'A' names one side and the other's model"):
        rank(table(HEADER, "1,A,B,A,j", "2,B,A,A,j"))


def test_a_file_a_dataframe_and_records_give_one_result(tmp_path):
    cast = votes("aabab", "NA", "None", margin=-0.25) + votes("abb", "NA", "None", axis="tone")
    path = write_table(tmp_path / "votes.csv", cast)
    assert rank(path) == rank(cast) == rank(pd.read_csv(path, keep_default_na=False))
    assert rank(path).models[0].model == "NA"
    with pytest.raises(BadInput, match="keep_default_na=False"):
        rank(pd.read_csv(path))


def test_a_column_that_first_appears_on_a_later_line_is_read(table):
    lines = [vote.model_dump_json(exclude_none=True) for vote in votes("ab") + votes("aa", axis="Style")]
    ranking = rank(table(*lines, name="votes.jsonl"))
    assert (ranking.judged, ranking.axes["style"][0].wins) == (2, 2)


def test_verdicts_give_ratings_by_axis_and_a_page(tmp_path):
    write_records(tmp_path / "verdicts.jsonl", RatedJudge({"x": 0, "y": 300})([(str(n), "x", "y") for n in range(30)]))
    result = run_json("rank", tmp_path / "verdicts.jsonl", "--html", tmp_path / "page.html", "--base", "y=x")
    assert {axis: rows[0]["model"] for axis, rows in result["axes"].items()} == {"accuracy": "y", "style": "x"}
    assert "It lost ground on style" in (tmp_path / "page.html").read_text(encoding="utf-8")


def test_what_is_left_out_or_assumed_is_said(table):
    ranking = rank(table("model_a,model_b,winner", "x,y,a", "x,y,-", "x,y,", "x,x,a", "x,y,b"))
    assert ranking.notes == [
        "No column names the task, so the intervals take every vote as independent.",
        "Left out 2 votes with no winner.",
        "Left out 1 vote of a model against itself.",
    ]


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("2,x,y,maybe,j,", "row 3: the winner 'maybe' is not"),
        ("2,x,y,?,j,", "row 3: the winner '?' is not"),
        ("2,x,,a,j,", "row 3: model_b is empty"),
        (",x,y,a,j,", "row 3: task is empty"),
        ("2,x,y,a,j,3", "row 3: margin: 3 is not between -1"),
        ("2,x,y,a,j,wide", "row 3: margin: 'wide' is not a number"),
        ("2,x,y,a,,", "row 3: rater is empty"),
        ("2,#N/A,y,a,j,", "row 3: model_a holds the spreadsheet error"),
        ("1.23457E+17,x,y,a,j,", "a spreadsheet has rounded"),
        ("2,x\u200b,y,a,j,", "may be one model"),
        ("2,X,y,a,j,", "'X' and 'x' may be one model"),
    ],
)
def test_a_bad_cell_is_refused_with_its_row(table, row, message):
    assert message in run_json("rank", table(HEADER + ",margin", "1,x,y,a,j,", row), status=2)["error"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--rater", "k"], "There is no rater 'k'. The votes have: 'j'"),
        (["--base", "x"], "MODEL=BASE"),
        (["--base", "x=z"], "There is no model 'z'"),
        (["--prior-games", "0"], "above zero"),
        (["--html", "votes.csv"], "must end in .html"),
    ],
)
def test_a_bad_option_is_refused(table, options, message):
    assert message in run_json("rank", table(HEADER, "1,x,y,a,j"), *options, status=2)["error"]


def test_a_length_that_may_have_a_thousands_mark_is_refused(table):
    with pytest.raises(BadInput, match=r"row 2: length_a: the point in '1\.693'"):
        rank(table(HEADER + ",length_a,length_b", "1,x,y,a,j,1.693,800"))


def test_a_table_with_no_votes_is_refused(table):
    assert run_json("rank", table(HEADER), status=2) == {"error": "There are no votes."}


def test_the_terminal_gets_no_control_characters_and_no_false_precision(table):
    text = invoke("rank", table(HEADER, "1,\x1b[2Jx,y,a,j"), "--next", 1).stdout
    assert "\x1b" not in text
    assert "not enough data" in text
    assert "Judge next" in text


def test_the_commands_load_no_heavy_library(table):
    path, labs = table(HEADER, "1,x,y,a,j", "1,x,y,b,k"), table("model,lab", "x,n", "y,s", "j,n", name="labs.csv")
    script = (
        "import sys, recuse, recuse.cli.main, recuse.ranking.text; votes, labs = sys.argv[1:];"
        "recuse.rank(votes), recuse.agree(votes), recuse.bias(votes, labs); print(*sys.modules)"
    )
    loaded = subprocess.check_output([sys.executable, "-c", script, path, labs], text=True).split()
    assert {"pandas", "scipy.stats", "torch", "mlflow", "prefect", "dvc", "openai", "anthropic"}.isdisjoint(loaded)


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        ([HEADER, "1,x,y,a,Ann", "2,x,y,b,ann"], "'Ann' and 'ann' may be one rater"),
        ([HEADER, "1,b,c,c,j", "2,b,a,a,j"], "row 3: the winner 'a' names one side and the other's model"),
        ([HEADER + ",mode", "1,x,y,a,j,blind", "1,x,y,a,k,assisted"], "both blind reviews and assisted"),
        ([HEADER + ",margin", *(f"{n},x,y,{w},j,0.6" for n, w in enumerate("ab" * 5))], "5 wins of A have a margin"),
    ],
)
def test_a_table_that_could_be_read_two_ways_is_refused(table, lines, message):
    with pytest.raises(BadInput, match=message):
        rank(table(*lines))


def test_a_dataframes_index_may_name_the_task(table):
    path = table(HEADER, "1,x,y,a,j", "1,x,y,b,k", "2,x,y,a,j")
    assert rank(pd.read_csv(path, index_col=0)) == rank(path)
