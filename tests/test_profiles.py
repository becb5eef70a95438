import shutil

import pytest
from support import ROOT, settings

from recuse.errors import BadInput
from recuse.judging.recusal import Bench, base_name
from recuse.profiles import flatten, load_settings, parse_overrides, read_params
from recuse.stages import recipients
from recuse.workspace import Workspace


@pytest.fixture
def load(tmp_path):
    shutil.copy(ROOT / "configs/default.yaml", tmp_path)

    def load(content):
        (tmp_path / "mine.yaml").write_bytes(content.encode())
        return load_settings(tmp_path, "mine")

    return load


@pytest.mark.parametrize("profile", sorted(path.stem for path in ROOT.glob("configs/*.yaml")))
def test_every_profile_loads_and_has_a_free_judge(profile):
    chosen = settings(profile=profile)
    assert Bench(chosen).judges_for("p", "checkpoint", base_name(chosen))[0] in chosen.judges


def test_the_paper_profile_is_the_published_recipe():
    paper = settings(profile="paper")
    train, reward = paper.train, paper.reward
    assert (paper.model.name, paper.seed, paper.prompt.max_new_tokens) == ("Qwen/Qwen3-8B", 42, 256)
    assert (train.epochs, train.learning_rate, train.prompts_per_step, train.num_generations) == (4, 5e-6, 32, 8)
    assert (train.kl_weight, train.lora.rank, train.lora.alpha, train.lora.dropout) == (0.02, 32, 64, 0.05)
    assert (reward.citations, reward.legalese, reward.words, reward.correctness) == (1, 0.7, 0.3, 0)


@pytest.mark.parametrize(
    ("assignment", "message"),
    [
        ("train.stepz=3", "train.stepz: unknown key; did you mean train.steps"),
        ("train.steps=many", "train.steps: .*'many'"),
        ("train.steps=true", "train.steps: true and false"),
        ("train.learning_rate=.nan", "train.learning_rate"),
        ("monitor.min_format_rate=50", "monitor.min_format_rate"),
        ("train.epochs=2", "one of train.steps and train.epochs"),
        ("train.prompts_per_pass=3", "must divide"),
        ("reward={correctness: 0, no_answer_charge: 0}", "reward: every weight is zero"),
        ("judges.embedded=null", "judges"),
        ("train.steps", "KEY=VALUE"),
    ],
)
def test_a_bad_setting_is_named(assignment, message):
    with pytest.raises(BadInput, match=message):
        settings(assignment)


def test_the_eight_gpu_profile_changes_only_the_launch():
    one, eight = settings(profile="paper"), settings(profile="paper-8gpu")
    assert one.model_dump(exclude={"launch"}) == eight.model_dump(exclude={"launch"})
    assert (eight.launch.processes, eight.launch.zero_stage, eight.launch.require_gpu) == (8, 2, True)


def test_an_override_keeps_its_neighbours():
    changed = settings("train.lora.rank=4", "train.learning_rate=1e-5")
    assert (changed.train.lora.rank, changed.train.lora.alpha, changed.train.learning_rate) == (4, 64, 1e-5)
    assert parse_overrides(["a.b=1", "a.c=x=y"]) == {"a": {"b": 1, "c": "x=y"}}


def test_yaml_as_people_write_it(load):
    loaded = load("\ufeffdata:\r\n  tasks: [No, NA, on]\r\nprompt:\r\n  thinking: Yes\r\n")
    assert loaded.data.tasks == ["No", "NA", "on"]
    assert loaded.prompt.thinking is True
    numbered = load("seed: 010\ndata:\n  tasks: [001, 2024-01-01]\nlabs:\n  4.10: [x]\n")
    assert (numbered.seed, numbered.data.tasks, numbered.labs["4.10"]) == (10, ["001", "2024-01-01"], ["x"])
    assert load("# nothing yet\n") == settings()


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("train:\n  steps: 1\ntrain:\n  steps: 2\n", "line 3: the key train is given twice"),
        ("seed: " + "[" * 21 + "]" * 21, "nested more than"),
        ("seed: " + "[" * 5000, "nested more than|nesting depth"),
        ("a: &a [1]\nb: [*a, *a]\n", "aliases"),
        ("- seed\n", "keys and values"),
        ("extends: mine\n", "extends itself"),
        ("seed: !!bool x\n", "tags"),
        ("train.steps: 3\n", "only --set takes dots"),
        ("train:\n  # steps: 3\n", "train: it is empty"),
        ("seed: 1\n---\nseed: 2\n", "line 2: a second document"),
        ("[seed]: 1\n", "a key must be text"),
        ("data:\n  tasks: [" + "1," * 50 + "]", r"tasks\.19: .*\n  and 30 more$"),
    ],
    ids=[
        "repeated",
        "deep",
        "deeper",
        "alias",
        "list",
        "circular",
        "tag",
        "dotted",
        "empty",
        "documents",
        "key",
        "many",
    ],
)
def test_bad_yaml_is_refused(load, content, message):
    with pytest.raises(BadInput, match=message):
        load(content)


def test_a_profile_that_cannot_be_read_keeps_the_blocks_that_it_last_named(tmp_path):
    workspace = Workspace.at(tmp_path)
    shutil.copytree(ROOT / "configs", workspace.configs)
    recipients.remember(workspace, "default", settings("operations.notify=[a/b, c/d]").operations)
    assert recipients.blocks_of(workspace, "default") == []
    (workspace.configs / "default.yaml").write_text("seed: [")
    assert [recipients.blocks_of(workspace, name) for name in ("default", "paper")] == [["a/b", "c/d"], []]


def test_an_unknown_profile_lists_those_that_exist():
    with pytest.raises(BadInput, match=r"no profile '\.\./dvc'.*surface"):
        settings(profile="../dvc")


def test_a_setting_outside_the_overrides_is_not_ignored(tmp_path):
    (tmp_path / "params.yaml").write_text("profile: default\nseed: 3\n")
    with pytest.raises(BadInput, match="unknown key seed"):
        read_params(tmp_path)


def test_the_manual_lists_every_setting():
    manual = "".join(page.read_text() for page in (ROOT / "docs").glob("*.md"))
    keys = flatten(settings().model_dump() | dict.fromkeys(["contestants", "judges", "labs"]))
    assert [key for key in keys if f"`{key}`" not in manual and not key.startswith("judging.axes.")] == []
