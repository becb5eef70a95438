import json
import shutil

import pytest
from fake_providers import FakeProvider, Raw, Say
from scripted_judge import LEASE, assignments, except_at, lawyer, scores, step, task
from support import ROOT, invoke, settings

import recuse
from recuse.data.datasets import write_dataset
from recuse.diagnostics.answers import visible_text
from recuse.errors import BadInput
from recuse.judging.court import Court
from recuse.judging.inputs import read_responses, read_tasks
from recuse.judging.recusal import Bench
from recuse.providers import line
from recuse.records import Problem

TASKS = "id,instructions,documents\nlease,Summarise the lease.,documents\nagain,Summarise it again.,documents\n"


@pytest.fixture
def server(tmp_path, monkeypatch):
    """Also the files of a task, in a folder that is no workspace."""
    monkeypatch.setattr(line, "FIRST_BACKOFF_SECONDS", 0.001)
    monkeypatch.chdir(tmp_path)
    (tmp_path / "documents").mkdir()
    rows = [f'{name},model-{n},"Merit {n}. The deposit is $12,000."' for name in ("lease", "again") for n in range(3)]
    files = {
        "documents/lease.txt": LEASE,
        "task.txt": "Summarise the lease.",
        "a.md": "The monthly rent is $9,000. Merit 2",
        "b.md": "The monthly rent is $4,000. Merit 1",
        "tasks.csv": TASKS,
        "responses.csv": "\n".join(["task,model,response", *rows]),
    }
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    with FakeProvider(lawyer) as server:
        yield server


def options(server, *more, **changes):
    given = [*assignments(server, **changes), "judging.traces=false", *more]
    return [f"--set={assignment}" for assignment in given]


def judge(server, *arguments, status=0, more=(), **changes):
    done = invoke("judge", "tasks.csv", "responses.csv", "--json", *arguments, *options(server, *more, **changes))
    assert done.exit_code == status, done.output
    return json.loads(done.stdout)


def test_compare_explains_its_verdict_and_python_gives_the_same(server, tmp_path):
    arguments = "compare", "task.txt", "a.md", "b.md", "--documents", "documents", *options(server)
    printed = invoke(*arguments).stdout
    assert "B is better.\nMargin -0.60" in printed
    assert "The other response is unacceptable" in printed
    assert 'A says: "The monthly rent is $9,000"\n    lease.txt says: "The monthly rent is $4,000"' in printed
    verdict = recuse.compare(
        "task.txt", "a.md", tmp_path / "b.md", documents="documents", overrides=assignments(server)
    )
    data = json.loads(invoke(*arguments, "--json").stdout)
    assert (verdict.outcome, verdict.both_orders) == ("b", True)
    assert data | {"cost_usd": 0} == verdict.model_dump(mode="json") | {"cost_usd": 0}
    assert not (tmp_path / "judged").exists()


def test_compare_prints_no_control_character_and_fails_without_a_verdict(server):
    server.script = except_at("scoring", lambda call: scores(call, "neither", reasons="Even.\x1b[2J\u202e"))
    printed = invoke("compare", "task.txt", "a.md", "a.md", *options(server)).stdout
    assert "  Even. [2J\n" in printed
    assert "No claim was checked" in printed
    server.script = lambda call: Say(stop="refused")
    done = invoke("compare", "task.txt", "a.md", "b.md", "--json", *options(server))
    assert (done.exit_code, json.loads(done.stdout)["outcome"]) == (1, "failed")


def test_compare_refuses_an_unreadable_document_an_unknown_judge_and_an_interested_one(server, tmp_path):
    def refusal(*arguments):
        done = invoke("compare", "task.txt", *arguments, *options(server, "labs={'*claude*': [the judge's lab]}"))
        assert (done.exit_code, server.calls) == (2, [])
        return done.stderr

    (tmp_path / "documents/scan.docx").write_bytes(b"not a document")
    assert "scan.docx cannot be read" in refusal("a.md", "b.md", "--documents", "documents")
    assert "There is no judge 'nobody'" in refusal("a.md", "b.md", "--judge", "nobody")
    (tmp_path / "run/output").mkdir(parents=True)
    (tmp_path / "run/output/memo.md").write_text("Merit 1")
    (tmp_path / "run/config.json").write_text('{"model": "claude-haiku-4-5"}')
    assert "every judge is recused" in refusal("run", "b.md")


def test_a_workspace_keeps_verdicts_and_binds_a_datasets_files_to_its_providers(server, tmp_path):
    shutil.copytree(ROOT / "configs", tmp_path / "configs")
    (tmp_path / "dvc.yaml").touch()
    (tmp_path / "params.yaml").write_text("profile: frontier")
    arguments = "compare", "task.txt", "a.md", "b.md", "--documents=documents", "--judge=grm", *options(server)
    assert "for $0.00" not in invoke(*arguments).stdout
    calls = len(server.calls)
    assert "for $0.00" in invoke(*arguments).stdout
    (tmp_path / "sources.yaml").write_text("matter: {kind: lab, path: documents, providers: [bedrock]}")
    (tmp_path / "a.md").write_text("Another draft.")
    assert "may not be sent to anthropic" in invoke(*arguments).stderr
    assert len(server.calls) == calls


def test_a_list_of_providers_binds_its_rows_at_once_and_its_documents_wherever_they_are(server, tmp_path):
    shutil.copytree(ROOT / "configs", tmp_path / "configs")
    (tmp_path / "dvc.yaml").touch()
    (tmp_path / "params.yaml").write_text("profile: frontier")
    bare = Problem(id="matter/bare", task="bare", instructions="Advise.", choices=(), providers=("anthropic",))
    write_dataset(tmp_path / "data", "matter", [bare, *read_tasks(tmp_path / "tasks.csv")[:1]])
    (tmp_path / "sources.yaml").write_text("matter: {kind: lab, path: since-moved, providers: [local]}")
    with pytest.raises(BadInput, match="may not be sent to anthropic"):
        recuse.compare(bare, "a.md", "b.md", judge="grm", overrides=assignments(server))
    arguments = "compare", "task.txt", "a.md", "b.md", "--judge=grm", *options(server)
    said = invoke(*arguments, "--documents=documents").stderr
    assert ("has text of the dataset matter" in said, "may not be sent to anthropic" in said) == (True, True)
    assert server.calls == []
    assert invoke(*arguments).exit_code == 0


def test_two_real_runs_are_compared_on_their_expert_rubric(server, shared):
    slug = "compare-trust-documents-against-client-instructions"
    folder, runs = shared / "lab/tasks/trusts-estates-private-client" / slug, shared / "lab/results" / slug
    a, b = runs / "qwen-devport_20260705-213725", runs / "biglaw-paired3_20260702-124218"
    verdict = recuse.compare(folder, a, b, overrides=assignments(server))
    expert = json.loads((folder / "task.json").read_text())["criteria"]
    assert [c.description for c in verdict.criteria[:-1]] == [criterion["title"].strip() for criterion in expert]
    assert min(verdict.length_a, verdict.length_b) > 1000
    assert (verdict.problem_id, verdict.model_a) == (f"lab/trusts-estates-private-client/{slug}", "qwen-devport")


def test_a_dry_run_sends_and_writes_nothing_and_a_rerun_pays_nothing(server, tmp_path):
    estimate = judge(server, "--dry-run")
    assert (estimate["matchups"], estimate["judged"], server.calls) == (6, 0, [])
    assert not (tmp_path / "judged").exists()
    first = judge(server)
    calls = len(server.calls)
    assert (first["judged"], first["failed"]) == (6, 0)
    assert 0 < first["cost_usd"] < estimate["cost_usd"]
    assert estimate["judges"][0]["calls"] == pytest.approx(calls, abs=3)
    assert (judge(server)["cost_usd"], len(server.calls), judge(server, "--dry-run")["cost_usd"]) == (0, calls, 0)
    ranked = json.loads(invoke("rank", first["verdicts"], "--json").stdout)["models"]
    assert [entry["model"] for entry in ranked] == ["model-2", "model-1", "model-0"]


def test_j1_a_run_in_which_all_fail_exits_non_zero_and_leaves_the_verdicts_alone(server, tmp_path):
    judge(server)
    before = (tmp_path / "judged/verdicts.jsonl").read_bytes()
    server.script = lambda call: Raw(400, {"error": {"message": "No."}})
    result = judge(server, status=1, effort="high")
    assert (result["judged"], result["failed"]) == (0, 6)
    assert (tmp_path / "judged/verdicts.jsonl").read_bytes() == before


def test_the_cap_stops_the_command_and_a_rerun_goes_on(server):
    stopped = judge(server, status=1, more=["judging.max_cost_usd=0.06"], max_tokens=500)
    assert "The cap of $0.06 is reached" in stopped["error"]
    assert 0 < stopped["cost_usd"] <= 0.06
    assert judge(server, max_tokens=500)["judged"] == 6
    assert [step(call) for call in server.calls].count("claims") == 6


def test_transcripts_open_as_mlflow_traces(server, tmp_path):
    from mlflow import MlflowClient

    judge(server, more=["judging.traces=true"])
    client = MlflowClient(f"sqlite:///{tmp_path}/judged/state/mlflow.db")
    traces = client.search_traces(locations=[client.get_experiment_by_name("recuse").experiment_id])
    spans = [span for trace in traces for span in trace.data.spans]
    assert len(traces) == 6
    assert sum(span.span_type == "LLM" for span in spans) == len(server.calls)
    assert all("The deposit is $12,000" in span.outputs for span in spans if span.name == "search_documents")
    assert {span.name for span in spans} > {"rubric", "claims", "verifier", "search_documents", "scoring"}


def test_a_model_of_an_unknown_lab_is_not_judged(server, tmp_path):
    (tmp_path / "responses.csv").write_text("task,model,response\nlease,mystery,One.\nlease,model-1,Two.\n")
    assert "no lab is known for mystery" in judge(server, status=2)["error"]


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ("task,model,response\nlease,m,One.\nlease,m,Two.", "row 3 is a second response"),
        ("task,model,response\nlease,m,", "row 2 needs either"),
        ("task,model,response\nlease,,One.", "row 2 lacks its task or its model"),
        ("task,model,response\nLease.,m,One.", "Spell it as the tasks do: 'lease'"),
        ("task,model,file\nlease,m,../secret.txt", "outside the table's folder"),
        ("task,model,response,truncated\nlease,m,One.,perhaps", "true or false"),
    ],
)
def test_a_bad_table_of_responses_names_its_row(server, tmp_path, table, message):
    (tmp_path / "responses.csv").write_text(table)
    with pytest.raises(BadInput, match=message):
        read_responses(tmp_path / "responses.csv", read_tasks(tmp_path / "tasks.csv"))


def test_tables_can_name_files_rubrics_and_providers(server, tmp_path):
    (tmp_path / "tasks.csv").write_text('Task ID;Prompt;Rubric;Providers\n7;Do it.;"One.\nTwo.";bedrock, local\n')
    (tmp_path / "responses.csv").write_text("task,model,file\n7,m,b.md\n8,m,a.md\n")
    (problem,) = read_tasks(tmp_path / "tasks.csv")
    assert (problem.rubric, problem.providers) == (("One.", "Two."), ("bedrock", "local"))
    assert [r.text for r in read_responses(tmp_path / "responses.csv", [problem])] == [(tmp_path / "b.md").read_text()]


def test_the_frontier_profile_leaves_anthropic_against_openai_to_gemini():
    bench = Bench(settings(profile="frontier"), models=["claude-opus-5", "gpt-6-astra", "Qwen/Qwen3-8B"])
    assert bench.judges_for("t", "claude-opus-5", "gpt-6-astra") == ["gemini"]
    assert bench.judges_for("t", "claude-opus-5", "Qwen/Qwen3-8B") == ["gpt"]


@pytest.mark.parametrize(("name", "provider"), [("gemini", "gemini"), ("anthropic:claude-opus-5", "anthropic")])
def test_a_judge_outside_the_profile_can_be_named(server, name, provider):
    judges = Court.find(None, [], [name]).settings.judges
    assert {key: judge.provider for key, judge in judges.items()} == {name: provider}


def test_no_column_of_the_tasks_is_dropped_in_silence(tmp_path, caplog):
    (path := tmp_path / "tasks.csv").write_text("id,question,rubric,provider,notes\n1,Do it.,One.|Two.,local,x\n")
    (problem,) = read_tasks(path)
    assert (problem.rubric, problem.providers) == (("One.", "Two."), ("local",))
    assert "will not see the columns notes" in caplog.text
    path.write_text("id,question,document\n1,Do it.,The rent is $900.\n")
    with pytest.raises(BadInput, match="rename `document`"):
        read_tasks(path)


def test_a_response_is_not_taken_as_empty_when_it_is_missing_or_its_template_opened_the_thinking(tmp_path):
    def read(**cells):
        (path := tmp_path / "responses.jsonl").write_text(json.dumps({"task": "t0", "model": "m", **cells}))
        return visible_text(read_responses(path, [task()])[0].text)

    assert read(response="Hmm.</think>The memo.") == "The memo."
    assert read(version=1, text="") == ""
    with pytest.raises(BadInput, match="row 1 needs either"):
        read(response=None)
