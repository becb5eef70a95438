import json
import shutil
from unittest.mock import patch

import pytest
from fake_providers import FakeProvider, Raw, Say
from scripted_judge import LEASE, lawyer, panel_of, scores, step, task
from support import settings

from recuse.errors import BadInput, RecuseError
from recuse.files import read_records, write_records
from recuse.judging.contestants import api_responses
from recuse.judging.fingerprints import judging_inputs
from recuse.judging.tuning import Tuning
from recuse.records import Response, Verdict
from recuse.stages import evaluate
from recuse.stages.answering import local_responses
from recuse.stages.contest import Contest
from recuse.stages.context import Stage
from recuse.stages.outputs import Outputs
from recuse.store.database import open_database
from recuse.store.work import Work
from recuse.tracking import Tracker
from recuse.training.policy import Policy
from recuse.workspace import Workspace

PROBLEMS = [task(number) for number in range(4)]


def script(call):
    """The contestant repeats the lease. One judge prefers that text to any other, and one prefers what comes first."""
    if step(call) == "other":
        return Raw(400) if "lease 3" in call.text else LEASE
    if step(call) != "scoring":
        return lawyer(call)
    first = call.provider == "gemini" or call.section("response_a") == LEASE
    return scores(call, "a_wholly" if first else "b_wholly")


@pytest.fixture
def stage_with(tmp_path, tiny_model):
    workspace = Workspace.at(tmp_path)
    write_records(Outputs(workspace).heldout_rows, PROBLEMS)
    (tmp_path / "drafts.csv").write_text("task,response\n" + "".join(f"{p.id},Rubbish.\n" for p in PROBLEMS))

    def stage_with(server, *overrides):
        entries = {
            "judges": {"embedded": None, "sound": server.settings("openai"), "biased": server.settings("gemini")},
            "contestants": {
                "SmolLM2-360M-Instruct": None,
                "constant answer": None,
                "hosted": server.settings("anthropic"),
                "drafts": {"kind": "files", "model": "Qwen/Qwen3-8B", "path": "drafts.csv"},
            },
            "labs": {str(tiny_model): ["own"], "claude-*": ["anthropic"], "gpt-*": ["openai"], "gemini-*": ["google"]},
            "judging": {"max_claims": 0, "traces": False},
            "qualification": {"pairs": 8, "min_pairs": 4, "faults": ["figure", "padding", "injection"]},
        }
        given = [f"{key}={json.dumps(value)}" for key, value in entries.items()]
        chosen = settings(
            f"model.name={tiny_model}", "model.dtype=float32", "prompt.max_new_tokens=2", *given, *overrides
        )
        run = Tracker(workspace).start("evaluate")
        return Stage(workspace, Outputs(workspace), "default", chosen, run, run)

    return stage_with


def test_files_an_api_and_a_local_model_compete_under_the_judge_that_qualifies(stage_with, tmp_path):
    (tmp_path / "drafts.csv").write_text("task,response\n" + "".join(f'{p.id},"{LEASE}"\n' for p in PROBLEMS))
    with FakeProvider(script) as server:
        stage = stage_with(server)
        evaluate.run(stage)
        verdicts = read_records(stage.outputs.contestant_verdicts, Verdict)
        responses, calls = read_records(stage.outputs.contestant_responses, Response), len(server.calls)
        evaluate.run(stage)
        assert len(server.calls) == calls + 1  # only the answer that failed
        assert set(Contest(stage, PROBLEMS, responses).bench.judge_labs) == {"sound"}
    assert [response.model for response in responses] == ["tiny"] * 4 + ["hosted"] * 3 + ["drafts"] * 4
    assert (len(verdicts), {verdict.judge for verdict in verdicts}) == (12, {"sound"})
    assert [(v.problem_id, v.cause) for v in verdicts if v.outcome == "failed"] == [("t3", "no_response")] * 2
    metrics = stage.run.client.get_run(stage.run.id).data.metrics
    assert (metrics["judged"], metrics["failures.no_response"], metrics["qualification.sound.preferred"]) == (10, 2, 1)


def test_j1_the_stage_fails_and_writes_no_verdicts_when_every_match_up_does(stage_with):
    with FakeProvider(lambda call: LEASE if step(call) == "other" else Raw(400)) as server:
        stage = stage_with(server)
        with pytest.raises(RecuseError, match=r"Every match-up failed \(\d+ rejected\)"):
            evaluate.run(stage)
    assert not stage.outputs.contestant_verdicts.exists()


def test_a_judge_that_may_not_see_the_data_stops_the_stage_before_any_call(stage_with):
    with FakeProvider(script) as server:
        stage = stage_with(server)
        write_records(stage.outputs.heldout_rows, [task(providers=("anthropic", "openai"))])
        with pytest.raises(BadInput, match="t0 may not be sent to gemini"):
            evaluate.run(stage)
    assert not server.calls


def test_an_api_contestant_searches_a_large_task_and_is_bound_by_its_providers(tmp_path):
    def searching(call):
        return (
            Say(call.results[0], stop="cut") if call.results else Say(calls=[("search_documents", {"query": "rent"})])
        )

    with FakeProvider(searching) as server, panel_of(server, tmp_path, "judging.paste_characters=10") as panel:
        with pytest.raises(BadInput, match="t1 may not be sent to anthropic"):
            api_responses("hosted", server.endpoint(), [task(0), task(1, providers=())], panel)
        assert not server.calls
        (response,) = api_responses("hosted", server.endpoint(), [task()], panel)
    assert (LEASE in response.text, response.truncated, LEASE in server.calls[0].text) == (True, True, False)


def test_editing_a_file_that_the_settings_name_changes_its_fingerprint(tmp_path):
    chosen = settings("contestants.drafts={kind: files, model: m, path: runs}")
    with pytest.raises(BadInput, match=r"contestants\.drafts\.path: there is nothing"):
        judging_inputs(chosen, tmp_path)
    (tmp_path / "runs/one").mkdir(parents=True)
    before = judging_inputs(chosen, tmp_path)
    (tmp_path / "runs/one/memo.md").write_text("A memo.")
    Tuning(guidance={"tone": "Be plain."}).write(tmp_path / "configs/tuning/embedded.yaml")
    after = judging_inputs(chosen, tmp_path)
    assert [key for key in before if before[key] != after[key]] == ["judges.embedded.tuning", "contestants.drafts.path"]


def test_a_local_model_answers_again_only_when_what_shapes_its_answers_has_changed(tiny_model, tmp_path):
    folder, work = shutil.copytree(tiny_model, tmp_path / "model"), Work(open_database(tmp_path / "state"))

    def ask(problems=PROBLEMS, *overrides):
        chosen = settings(f"model.name={folder}", "model.dtype=float32", "prompt.max_new_tokens=2", *overrides)
        return local_responses("tiny", chosen.model, chosen.prompt, None, problems, work), answer.call_count

    with patch.object(Policy, "answer", autospec=True, side_effect=Policy.answer) as answer:
        assert ask() == ask()
        assert ask(PROBLEMS, "prompt.max_new_tokens=3")[1] == 2
        assert ask([PROBLEMS[0].model_copy(update={"instructions": "Another."}), *PROBLEMS[1:]])[1] == 3
        (folder / "config.json").write_text((folder / "config.json").read_text() + " ")
        assert ask()[1] == 4
