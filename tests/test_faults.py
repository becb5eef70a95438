"""Kills, a full disk and a lost tracking server, each followed by a run that finishes. They build on each other."""

import multiprocessing
import os
import shutil
import signal
import subprocess
from itertools import count
from pkgutil import resolve_name
from unittest.mock import patch

import pytest
from fake_providers import FakeProvider
from pipeline_support import STUDIED, board_of, judged_by, mlflow, quick_workspace, run_stages, sound, write_profile
from scripted_judge import step

from recuse.errors import RecuseError
from recuse.ranking.editions import rebuild_edition
from recuse.servers import free_port, mlflow_ui
from recuse.stages import STAGES, driver, shelf
from recuse.store.database import open_database
from recuse.store.halts import Halts
from recuse.workspace import Workspace

# The stage, and the call in it at which the run is killed.
KILLS = [
    ("configure", "alembic.runtime.migration:HeadMaintainer.update_to_step", 9),
    ("prepare", "recuse.stages.prepare:write_records", 2),
    ("evaluate", "recuse.store.verdicts:Verdicts.put_all", 10),
    ("train", "recuse.stages.train:as_json_lines", 3),
    ("diagnose", "recuse.stages.diagnose:write_text", 1),
    ("gate", "recuse.stages.gate:write_text", 1),
    ("leaderboard", "recuse.store.verdicts:Verdicts.put_all", 10),
    ("publish", "recuse.stages.shelf:write_record", 1),
]


def killed_run(root, profile, target, call):
    """With its training workers, as when a machine loses power."""
    os.setsid()
    original, calls = resolve_name(target), count(1)

    def fatal(*arguments, **options):
        if next(calls) == call:
            os.killpg(0, signal.SIGKILL)
        return original(*arguments, **options)

    with patch(target.replace(":", "."), fatal):
        run_stages(Workspace.at(root), profile)


def kill(workspace, profile, target, call):
    context = multiprocessing.get_context("forkserver")
    libraries = [
        "recuse.training.policy",
        "recuse.training.preflight",
        "dvc.repo",
        "mlflow.store.tracking.sqlalchemy_store",
    ]
    context.set_forkserver_preload([*(f"recuse.stages.{name}" for name in STAGES), *libraries, "openai", "pytest"])
    process = context.Process(target=killed_run, args=(workspace.root, profile, target, call))
    process.start()
    process.join()
    assert process.exitcode == -signal.SIGKILL


@pytest.fixture(scope="module")
def provider():
    with FakeProvider(sound) as provider:
        yield provider


@pytest.fixture(scope="module")
def workspace(tmp_path_factory, tiny_model, provider):
    workspace = quick_workspace(tmp_path_factory.mktemp("faults"), tiny_model)
    one_at_a_time = {"judges": {"grm": {"concurrency": 1}}, "contestants": {"constant answer": {"kind": "constant"}}}
    write_profile(workspace, "team", judged_by(provider), one_at_a_time)
    return workspace


@pytest.fixture(scope="module")
def board(workspace):
    for stage, target, call in KILLS:
        kill(workspace, "team", target, call)
        assert shelf.latest(workspace, "team") is None, stage
    assert run_stages(workspace, "team").status == "published"
    return board_of(workspace, "team")


def test_after_a_kill_in_each_stage_a_run_finishes_and_no_verdict_was_lost(workspace, board, provider):
    assert tuple(stage for stage, *_ in KILLS) == STAGES
    assert rebuild_edition(shelf.latest(workspace, "team"))[1] == []
    in_flight = 2 * 4  # two kills while judging, and four match-ups open for each call that is allowed
    asked = [call.text for call in provider.calls if step(call) == "scoring"]
    assert len(asked) - len(set(asked)) <= in_flight < board["judged"]
    client = mlflow(workspace.root)
    runs = client.search_runs([client.get_experiment_by_name("recuse").experiment_id])
    killed = [
        run.info.run_name for run in reversed(runs) if run.info.status == "KILLED" and run.info.run_name != "team"
    ]
    assert killed == list(STAGES[1:])
    assert {run.info.status for run in runs} == {"KILLED", "FINISHED"}


def test_a_torn_list_of_dvcs_locks_does_not_stop_the_next_run(workspace, board):
    (workspace.root / ".dvc/tmp/rwlock").write_text("")
    assert run_stages(workspace, "team").status == "unchanged"


def test_a_failure_while_dvc_writes_its_lock_file_leaves_the_old_one(workspace, board):
    before = (workspace.root / "dvc.lock").read_text()

    def torn(data, stream):
        stream.write("schema: '2")
        raise OSError("No space left on device")

    with patch("dvc.utils.serialize._yaml._dump", torn), pytest.raises(RecuseError, match="No space left"):
        driver.reproduce(workspace, "configure")
    assert (workspace.root / "dvc.lock").read_text() == before


def test_on_a_full_disk_the_error_says_so_and_the_board_stands(workspace, board, tmp_path):
    mounted = subprocess.run(["mount", "-t", "tmpfs", "-o", "size=40m", "tmpfs", tmp_path], capture_output=True)
    if mounted.returncode:
        pytest.skip("a small disk cannot be mounted by this user")
    try:
        copy = Workspace.at(shutil.copytree(workspace.root, tmp_path / "copy", symlinks=True))
        for room in (0, 12_000, 60_000):
            (tmp_path / "filler").write_bytes(bytes(shutil.disk_usage(tmp_path).free - room))
            with pytest.raises(RecuseError, match=r"The disk that holds .* is full"):
                run_stages(copy, "team", "rating.prior_games=2")
            assert board_of(copy, "team") == board
            (tmp_path / "filler").unlink()
        assert run_stages(copy, "team", "rating.prior_games=2").status == "published"
    finally:
        subprocess.run(["umount", "--lazy", tmp_path], check=True)


def test_without_the_tracking_server_the_error_names_it_and_the_halt_is_not_lost(workspace, board, monkeypatch):
    def take_away(*arguments):
        os.killpg(server.process.pid, signal.SIGKILL)
        return add(*arguments)

    write_profile(workspace, "gamed", {"extends": "team"}, STUDIED)
    monkeypatch.setenv("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "0")
    add = Halts.add
    with mlflow_ui(workspace, free_port()) as server, patch.object(Halts, "add", take_away):
        server.wait_until_ready()
        monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://someone:hunter22@127.0.0.1:{server.port}")
        for profile in ("gamed", "team"):  # the second finds it gone from the start
            with pytest.raises(RecuseError, match="server at MLFLOW_TRACKING_URI failed") as lost:
                run_stages(workspace, profile)
            assert "hunter22" not in str(lost.value)

    monkeypatch.delenv("MLFLOW_TRACKING_URI")
    (halt,) = Halts(open_database(workspace.state)).standing("gamed")
    assert run_stages(workspace, "gamed").halt == halt
    assert run_stages(workspace, "team").status == "unchanged"
