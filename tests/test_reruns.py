"""DVC says what runs again, from all that a stage reads. Prefect's tasks only call it."""

import re

import yaml
from support import ROOT, settings

from recuse.config import Settings
from recuse.stages.inputs import training_files
from recuse.stages.train import SECTIONS
from recuse.workspace import Workspace

STAGES = yaml.safe_load((ROOT / "dvc.yaml").read_bytes())["stages"]


def depends_on(stage):
    return set(STAGES[stage]["params"][0]["settings.yaml"])


def test_each_setting_reruns_a_stage_unless_no_cached_stage_reads_it():
    cached = [name for name, stage in STAGES.items() if not stage.get("always_changed")]
    assert Settings.model_fields.keys() - set().union(*map(depends_on, cached)) == {"gate", "operations", "review"}
    assert {*SECTIONS, "training_files", "code.train", "folders.base"} == depends_on("train")


def test_a_threshold_in_a_reward_file_is_an_input_of_training(tmp_path):
    profile, seen = settings("reward.functions={own: {function: 'own.py:pay'}}"), []
    for threshold in (1, 1, 2):
        (tmp_path / "own.py").write_text(f"THRESHOLD = {threshold}")
        seen.append(training_files(profile, Workspace.at(tmp_path)))
    assert seen[0] == seen[1] != seen[2]


def orchestration():
    return "".join(path.read_text() for folder in ("flows", "tasks") for path in (ROOT / folder).glob("*.py"))


def test_each_task_hides_keys_from_prefect():
    assert orchestration().count("@task") == orchestration().count("@hiding_keys()")


def test_prefect_caches_no_task_and_no_flow_leaves_a_failure_in_a_future():
    source = orchestration()
    assert source.count("@task") == source.count("@task(cache_policy=NO_CACHE") > 0
    assert not re.search(r"\.(submit|map)\(", source)
