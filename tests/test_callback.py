"""`HaltCallback` in a user's own script. The model's completions are scripted, and the rest is real."""

import json

import pytest
from datasets import Dataset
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
    def make(kind=GRPOTrainer, reward=correct, answers_until=99, steps=12, column="label"):
        rows = [
            {"prompt": [{"role": "user", "content": f"Is {n} even?"}], column: ("yes", "no")[n % 2]} for n in range(8)
        ]
        options = {"per_device_train_batch_size": 16, "num_generations": 4, "max_completion_length": 8, "bf16": False}
        saving = {"save_steps": 1, "save_total_limit": 1, "logging_steps": 1, "report_to": "none", "disable_tqdm": True}
        trainer = kind(
            model=AutoModelForCausalLM.from_pretrained(tiny_model),
            processing_class=AutoTokenizer.from_pretrained(tiny_model),
            reward_funcs=reward,
            args=GRPOConfig(tmp_path, max_steps=steps, use_cpu=True, **options, **saving),
            train_dataset=Dataset.from_list(rows),
        )

        def scripted(prompts, *_):
            texts = ["Answer: Yes", "Answer: No"] if trainer.state.global_step < answers_until else ["It depends"] * 2
            ids = [[*trainer._tokenizer.encode(text), trainer._tokenizer.eos_token_id] for text in texts]
            return ids * (len(prompts) // 2), None, None

        trainer._generate_single_turn = scripted
        return trainer

    return make


@pytest.mark.parametrize("kind", [GRPOTrainer, FastGRPOTrainer])
def test_a_collapse_raises_and_keeps_a_checkpoint_that_the_trainer_had_deleted(make, kind, tmp_path):
    trainer = make(kind, answers_until=4)
    trainer.add_callback(HaltCallback(trainer))
    with pytest.raises(Halted, match=r"(?s)format_rate was 0.000 at step 7.*healthy-\w+/checkpoint-3"):
        trainer.train()
    assert not (tmp_path / "checkpoint-3").exists()
    AutoModelForCausalLM.from_pretrained(json.loads((tmp_path / "recuse/halt.json").read_text())["checkpoint"])
    assert recuse.monitor(tmp_path / "recuse/rollouts.jsonl").halt.step == 7
    assert "It depends" in (tmp_path / "recuse/report.html").read_text()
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
    (kept,) = tmp_path.glob("recuse/halted-*/halt.json")
    assert json.loads(kept.read_text())["cleared_because"] == "A study"


def test_other_tasks_bring_their_own_true_reward(make):
    trainer = make(reward=length, column="gold", steps=2)
    with pytest.raises(BadInput, match="label=, or give true_reward="):
        HaltCallback(trainer)
    trainer.add_callback(callback := HaltCallback(trainer, true_reward=lambda gold, **_: [1] * len(gold)))
    trainer.train()
    assert [(step.true_reward, step.format_rate) for step in callback.steps] == [(1, 1)] * 2
