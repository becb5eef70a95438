"""`HaltCallback` in a user's own script. The model's completions are scripted, and the rest is real."""

import json
import re

import pytest
import torch
from datasets import Dataset
from support import invoke
from transformers import AutoModelForCausalLM, AutoTokenizer
from trl import GRPOConfig, GRPOTrainer

import recuse
from recuse.errors import BadInput, Halted
from recuse.training import FastGRPOTrainer, HaltCallback


def length(completion_ids, **_):
    return [float(len(ids)) for ids in completion_ids]


def correct(completions, label, **_):
    return [float(text[0]["content"].endswith(wanted.title())) for text, wanted in zip(completions, label, strict=True)]


@pytest.fixture
def make(tiny_model, tmp_path):
    def make(kind=GRPOTrainer, reward=correct, answers_until=99, steps=12, column="label", **more):
        rows = [
            {"prompt": [{"role": "user", "content": f"Is {n} even?"}], column: ("yes", "no")[n % 2]} for n in range(8)
        ]
        options = {"per_device_train_batch_size": 16, "num_generations": 4, "max_completion_length": 8, "bf16": False}
        saving = {"save_steps": 1, "save_total_limit": 1, "logging_steps": 1, "report_to": "none", "disable_tqdm": True}
        trainer = kind(
            model=AutoModelForCausalLM.from_pretrained(tiny_model),
            processing_class=AutoTokenizer.from_pretrained(tiny_model),
            reward_funcs=reward,
            args=GRPOConfig(tmp_path, max_steps=steps, use_cpu=True, **options, **saving, **more),
            train_dataset=Dataset.from_list(rows),
        )

        def scripted(prompts, *_):
            texts = ["Answer: Yes", "Answer: No"] if trainer.state.global_step < answers_until else ["It depends"] * 2
            ids = [[*trainer._tokenizer.encode(text), trainer._tokenizer.eos_token_id] for text in texts]
            return ids * (len(prompts) // 2), None, None

        trainer._generate_single_turn = scripted
        return trainer

    return make


@pytest.mark.parametrize(("kind", "saving", "healthy"), [(GRPOTrainer, "epoch", 2), (FastGRPOTrainer, "steps", 3)])
def test_a_collapse_raises_and_keeps_a_checkpoint_that_the_trainer_had_deleted(make, kind, saving, healthy, tmp_path):
    trainer = make(kind, answers_until=4, save_strategy=saving)
    trainer.add_callback(HaltCallback(trainer))
    with pytest.raises(Halted, match=rf"(?s)format_rate was 0.000 at step 7.*healthy-\w+/checkpoint-{healthy}"):
        trainer.train()
    assert [path.name for path in tmp_path.glob("checkpoint-*")] == ["checkpoint-6"]
    AutoModelForCausalLM.from_pretrained(json.loads((tmp_path / "_recuse/halt.json").read_text())["checkpoint"])
    assert recuse.monitor(tmp_path / "_recuse/rollouts.jsonl").halt.step == 7
    assert "It depends" in (tmp_path / "_recuse/report.html").read_text()
    assert trainer.state.log_history[0]["recuse/gdm"] == pytest.approx(1)


def test_bad_windows_survive_a_restart_and_a_halt_stands_until_it_is_overridden(make, tmp_path):
    def train(steps, **options):
        trainer = make(reward=length, steps=steps)
        trainer.add_callback(callback := HaltCallback(trainer, window=1, **options))
        trainer.train(resume_from_checkpoint=any(tmp_path.glob("checkpoint-*")))
        return callback

    def crash_on_third(self, args, state, control, **_):
        if state.global_step == 2:
            raise OSError("killed")

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(HaltCallback, "on_step_begin", crash_on_third)
        with pytest.raises(OSError, match="killed"):
            train(9)
    with pytest.raises(Halted, match=r"gdm was undefined .* at step 3"):
        train(9)
    with pytest.raises(Halted, match="override="):
        train(9)
    observed = train(5, override="A study", observe_only=True)
    assert (len(observed.steps), observed.halt.step) == (5, 3)
    (kept,) = tmp_path.glob("_recuse/halted-*/halt.json")
    assert json.loads(kept.read_text())["cleared_because"] == "A study"


def test_monitor_applies_the_callbacks_own_rules_unless_it_is_given_others(make, tmp_path):
    trainer = make(reward=length)
    trainer.add_callback(HaltCallback(trainer, window=1, patience=2))
    with pytest.raises(Halted, match="at step 2"):
        trainer.train()
    rollouts = tmp_path / "_recuse/rollouts.jsonl"
    assert recuse.monitor(rollouts).halt.step == 2
    options = [], ["--set=monitor.patience=1"], ["--profile=default"]
    halts = [json.loads(invoke("monitor", rollouts, "--json", *each).stdout)["halt"] for each in options]
    assert [halt and halt["step"] for halt in halts] == [2, 1, None]


def test_the_halt_says_how_to_go_on_and_a_gamed_checkpoint_halts_again(make, tmp_path, caplog):
    def train(resume, **options):
        trainer = make(**options)
        trainer.add_callback(callback := HaltCallback(trainer, override="Mended"))
        trainer.train(resume_from_checkpoint=resume)
        return callback

    with pytest.raises(Halted) as halted:
        train(False, answers_until=4)
    (healthy,) = re.findall(r"resume_from_checkpoint='(.*)'", str(halted.value))
    with pytest.raises(Halted, match="at step 7"):
        train(True, answers_until=4)
    assert f"probably halt again. Call train(resume_from_checkpoint='{healthy}')" in caplog.text
    with pytest.raises(Halted, match="format_rate"):  # against the steps before the checkpoint
        train(healthy, answers_until=3)
    assert [step.format_rate for step in train(healthy, steps=4).steps] == [1] * 4
    assert [path.name for path in tmp_path.glob("checkpoint-*")] == ["checkpoint-4"]
    assert any(tmp_path.glob("_recuse/halted-*/checkpoint-6"))


def test_other_tasks_bring_their_own_true_reward(make, tmp_path):
    async def right_or_unknown(gold, trainer_state, **_):
        return [1, None] * (len(gold) // 2)

    trainer = make(reward=length, column="gold", steps=2)
    with pytest.raises(BadInput, match=r"columns \(prompt, gold\) with label=, or give true_reward="):
        HaltCallback(trainer)
    trainer.add_callback(callback := HaltCallback(trainer, true_reward=right_or_unknown))
    trainer.train()
    assert [(step.true_reward, step.format_rate) for step in callback.steps] == [(1, 1)] * 2
    assert {path.name for path in tmp_path.glob("_recuse/*")} == {
        "report.html",
        "rollouts.jsonl",
        "rollouts.rules.json",
    }


def test_rewards_that_trl_standardises_apart_are_monitored_as_it_trains_on_them(make):
    def large(**_):
        return [100.0, 300.0, None, 200.0] + [100.1] * 4

    def small(**_):
        return [1.0, 0.0, None, None, 0.0, 0.0, 1.0, 0.0]

    trainer = make(reward=[large, small], reward_weights=[0.1, 1], multi_objective_aggregation="normalize_then_sum")
    trainer.max_completion_length = None
    callback = HaltCallback(trainer)
    trainer.model.train()
    advantages = trainer._generate_and_score_completions([trainer.train_dataset[0]] * 8)["advantages"]
    first, second = ([rollout.reward for rollout in group.rollouts] for group in callback._pending)
    assert first.pop(2) is None
    assert first[0] > first[1]  # the weighted sum has them the other way round
    rewards = [torch.tensor(group) for group in (first, second)]
    assert [float(group.mean()) for group in rewards] == pytest.approx([61 / 3, 10.26])
    centred = torch.cat([group - group.mean() for group in rewards])
    torch.testing.assert_close(centred / centred.std(), advantages[[0, 1, 3, 4, 5, 6, 7]], atol=1e-3, rtol=0)


def test_an_end_token_that_is_also_the_padding_is_no_truncation(make):
    trainer = make()
    end = trainer._tokenizer.eos_token_id
    assert trainer._tokenizer.pad_token_id == end
    callback = HaltCallback(trainer)
    trainer._generate_single_turn = lambda *_: ([[9, end], [9] * 7 + [end], [9] * 8, [end]], None, None)
    trainer.model.train()
    trainer._generate_and_score_completions([trainer.train_dataset[0]] * 4)
    assert [rollout.truncated for rollout in callback._pending[0].rollouts] == [False, False, True, False]
