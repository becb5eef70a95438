"""What is done with a published checkpoint: the champion's alias, the board's refresh and the judges' audit."""

import json
from unittest.mock import Mock, patch

import pytest
import yaml
from fake_providers import FakeProvider
from pipeline_support import (
    LABELS,
    board_of,
    children,
    judged_by,
    mlflow,
    quick_workspace,
    run_stages,
    sound,
    teach,
    write_profile,
)
from scripted_judge import lawyer, scores, step
from support import settings

from recuse.data.catalog import Catalog
from recuse.errors import BadInput, RecuseError
from recuse.judging.recusal import CHECKPOINT, Bench
from recuse.ranking.editions import rebuild_edition
from recuse.ranking.results import Gain
from recuse.records import Halt
from recuse.stages import configure, shelf
from recuse.stages.champion import consider, decide, with_champion
from recuse.stages.execute import execute
from recuse.stages.judge_audit import audit
from recuse.stages.outputs import Outputs
from recuse.stages.refresh import refresh
from recuse.store.database import open_database
from recuse.store.halts import Halts

LONG_TEXT = "Some text." * 1000


def first_wins(call):
    return scores(call, "a_wholly") if step(call) == "scoring" else lawyer(call)


@pytest.fixture(scope="module")
def provider():
    with FakeProvider(lambda call: provider.judge(call)) as provider:
        provider.judge = sound
        yield provider


@pytest.fixture(scope="module")
def judged(provider):
    others = {"train": {"steps": 1}, "operations": {"audit_matchups": 24}, "review": {"sorting_model": LONG_TEXT}}
    return judged_by(provider) | others


@pytest.fixture(scope="module")
def workspace(tmp_path_factory, tiny_model, judged, no_worker):
    workspace = quick_workspace(tmp_path_factory.mktemp("published"), tiny_model)
    assert refresh(workspace, "quick").name == audit(workspace, "quick").name == "Skipped"
    write_profile(workspace, "team", judged)
    return workspace


@pytest.fixture(scope="module")
def first(workspace):
    """The registry fails at the first attempt."""
    failing = patch("recuse.registry.Registry.register", side_effect=OSError("down"))
    with failing, pytest.raises(RecuseError, match="down"):
        run_stages(workspace, "team")
    assert refresh(workspace, "team").name == "Skipped"
    execute(workspace, "publish")
    return Outputs(workspace).read_note()


@pytest.fixture(scope="module")
def second(workspace, first, judged, tiny_model):
    mlflow(workspace.root).set_registered_model_alias("recuse-team", "champion", "1")
    judged["model"] = {"name": str(teach(tiny_model, workspace.root.parent / "able", LABELS))}
    write_profile(workspace, "team", judged)
    return run_stages(workspace, "team")


def champion(workspace):
    return mlflow(workspace.root).get_registered_model("recuse-team").aliases.get("champion")


@pytest.mark.parametrize(
    ("own", "other", "low", "wins"),
    [(0.9, 0.8, 1, True), (0.8, 0.8, 1, True), (0.79, 0.8, 50, False), (0.9, 0.8, 0, False), (0.9, 0.8, None, False)],
)
def test_the_alias_needs_no_loss_on_the_rows_and_a_sure_gain(own, other, low, wins):
    assert decide("version 1", own, other, Gain(elo=80, low=low, high=200))[0] is wins


def test_a_judge_of_the_champions_lab_or_one_that_rewarded_it_does_not_sit(provider, tmp_path):
    entries = {name: provider.settings(name) for name in ("anthropic", "openai", "gemini")}
    judges = ["judges.embedded=null", *(f"judges.{name}={json.dumps(entry)}" for name, entry in entries.items())]
    ours, theirs = settings(*judges, "rating.double_judged=1"), [*judges, "model.name=google/gemma"]
    bench = Bench(with_champion(ours, settings(*theirs, "reward.grm=1", "reward.judge=openai"), tmp_path))
    assert bench.judges_for("row", CHECKPOINT, "champion") == ["anthropic"]

    # It was started from an adapter that the judge rewarded.
    (tmp_path / "rewarded_by.json").write_text(json.dumps(ours.judges["openai"].models))
    bench = Bench(with_champion(ours, settings(*theirs), tmp_path))
    assert bench.judges_for("row", CHECKPOINT, "champion") == ["anthropic"]


@pytest.mark.parametrize(
    ("holder", "won", "reason"),
    [(1, "yes", "not the champion: the alias was taken from it by hand"), (2, "no", "the alias was set by hand")],
)
def test_an_alias_that_was_moved_by_hand_stays_there_on_a_later_board(monkeypatch, tmp_path, holder, won, reason):
    tags = {"recuse.won": won, "recuse.why": "its scores", "recuse.trial": "board earlier against 1"}
    registry = Mock(register=lambda *_: Mock(version=2, tags=tags), champion=lambda: Mock(version=holder))
    registry.name = "recuse-team"
    monkeypatch.setattr("recuse.stages.champion.Registry", lambda *_: registry)
    assert reason in consider(Mock(), Mock(), tmp_path / "later").reason
    registry.crown.assert_not_called()


@pytest.mark.parametrize("writes", range(5))
def test_a_promotion_that_the_registry_cuts_short_is_finished_by_the_next_run(monkeypatch, tmp_path, writes):
    version, stored, allowed = Mock(version=2), {"alias": 1}, iter(range(writes))
    version.tags = stored

    def write(_, changes):
        for key, value in changes.items():
            next(allowed)
            stored[key] = value

    registry = Mock(register=lambda *_: version, champion=lambda: Mock(version=stored["alias"]), tag=write)
    registry.name, registry.crown = "recuse-team", lambda _: write(version, {"alias": 2})
    monkeypatch.setattr("recuse.stages.champion.Registry", lambda *_: registry)
    monkeypatch.setattr("recuse.stages.champion._challenge", lambda *_: (True, "it scores more"))
    with pytest.raises(StopIteration):
        consider(Mock(), Mock(), tmp_path)
    allowed = iter(range(10))
    assert consider(Mock(), Mock(), tmp_path).reason.endswith("is the champion: it scores more.")
    stored["alias"] = 1
    assert consider(Mock(), Mock(), tmp_path).reason.endswith("the alias was taken from it by hand.")


def test_a_checkpoint_that_gains_nothing_on_its_base_is_registered_and_not_champion(workspace, first):
    assert (first.status, first.promotion.number, first.promotion.is_champion) == ("published", 1, False)
    assert champion(workspace) is None


def test_a_better_checkpoint_takes_the_alias_in_match_ups_against_the_champion(workspace, second):
    assert (second.promotion.number, second.promotion.is_champion, champion(workspace)) == (2, True, 2)
    metrics = mlflow(workspace.root).get_run(second.run_id).data.metrics
    assert metrics["gain_on_champion.low"] > 0 == metrics["gain_on_base.elo"]
    assert metrics["champion.heldout_score"] < metrics["after.balanced_accuracy"]


def test_a_long_setting_is_an_excerpt_among_the_parameters_and_whole_in_an_artifact(workspace, second, tmp_path):
    client = mlflow(workspace.root)
    assert "excerpt" in client.get_run(second.run_id).data.params["review.sorting_model"]
    client.download_artifacts(second.run_id, "settings.yaml", tmp_path)
    assert yaml.safe_load((tmp_path / "settings.yaml").read_bytes())["review"]["sorting_model"] == LONG_TEXT


def test_a_worse_checkpoint_is_published_without_the_alias_or_a_match_up(workspace, second, provider):
    calls = len(provider.calls)
    again = run_stages(workspace, "team", f"model.name={workspace.root.parent / 'middling'}")
    assert (again.status, again.promotion.number, champion(workspace)) == ("published", 1, 2)
    assert "version 2 1.000" in again.promotion.reason
    assert children(workspace.root, again.run_id).keys() == {"configure", "gate", "publish"}
    assert run_stages(workspace, "team").promotion.is_champion
    assert len(provider.calls) == calls


def test_a_refresh_adds_a_contestant_while_a_halt_stands_and_never_trains(workspace, second, judged, provider):
    assert refresh(workspace, "team").name == "Unchanged"
    before, halts = board_of(workspace, "team"), Halts(open_database(workspace.state))
    halts.add(Halt(training_id="x", profile="team", trigger="gdm", value=0, threshold=0.2, step=1, explanation="low"))
    judged["contestants"] = {"constant answer": {"kind": "constant"}}
    write_profile(workspace, "team", judged, {"train": {"steps": 500}})
    ending, board = refresh(workspace, "team"), board_of(workspace, "team")
    assert (ending.name, board["training_id"]) == ("Published", before["training_id"])
    assert [row["model"] for row in board["models"]][-1] == "constant answer"
    assert children(workspace.root, ending.facts["run_id"]).keys() == {"evaluate", "leaderboard", "publish"}
    assert rebuild_edition(shelf.latest(workspace, "team"))[1] == []
    calls = len(provider.calls)
    assert refresh(workspace, "team").name == "Unchanged"

    write_profile(workspace, "team", judged)
    assert run_stages(workspace, "team").status == "unchanged"
    assert len(provider.calls) == calls


def test_the_audit_passes_a_steady_judge_and_flags_one_that_changed_behind_its_name(workspace, second, provider):
    board, calls = board_of(workspace, "team"), len(provider.calls)
    steady = audit(workspace, "team")
    assert (steady.name, steady.needs_attention) == ("Passed", False)
    assert 24 <= sum(step(call) == "scoring" for call in provider.calls[calls:]) <= 48  # ties are read both ways

    provider.judge = first_wins
    changed = audit(workspace, "team")
    provider.judge = sound
    assert (changed.name, changed.needs_attention) == ("Flagged", True)
    assert "grm has drifted" in changed.message
    metrics = mlflow(workspace.root).get_run(changed.facts["run_id"]).data.metrics
    assert metrics["drift.grm.agreement"] < 0.5
    assert board_of(workspace, "team") == board


def test_the_audit_finds_a_judge_that_favours_the_first_position(workspace, second, judged, provider):
    write_profile(workspace, "team", judged, {"judges": {"new": provider.settings("gemini")}})
    provider.judge = lambda call: first_wins(call) if call.provider == "gemini" else sound(call)
    ending = audit(workspace, "team")
    assert [finding.partition(":")[0] for finding in ending.facts["findings"]] == ["new favours a position"]


def test_a_refresh_names_a_judge_of_the_training_that_is_gone(workspace, second, monkeypatch):
    profile, then = configure.read_settings(shelf.latest(workspace, "team") / "settings.yaml")
    then = then.model_copy(update={"monitor": then.monitor.model_copy(update={"judge": "watcher"})})
    monkeypatch.setattr(configure, "read_settings", lambda _: (profile, then))
    with pytest.raises(BadInput, match=r"judges\.watcher, which the profile no longer has"):
        refresh(workspace, "team")


def test_neither_sends_rows_that_have_since_been_restricted_or_changed(workspace, second, provider):
    table, calls = workspace.root.parent / "leases.csv", len(provider.calls)
    Catalog(workspace).add("leases", "table", table, [], ["none"])
    for job in (audit, refresh):
        with pytest.raises(BadInput, match="permitted providers"):
            job(workspace, "team")
    table.write_text(table.read_text().replace("rent", "water"))
    for job in (audit, refresh):
        with pytest.raises(BadInput, match="since changed or removed"):
            job(workspace, "team")
    assert len(provider.calls) == calls
