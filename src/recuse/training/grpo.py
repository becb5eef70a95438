"""One guarded training run: the format steps, then GRPO until the last step or a breach."""

import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import torch
from datasets import Dataset
from peft import LoraConfig, get_peft_model
from transformers import PrinterCallback, set_seed
from trl import GRPOConfig

from recuse.config import Settings
from recuse.diagnostics.monitor import Breach
from recuse.errors import BadInput
from recuse.records import Problem
from recuse.rewards.composite import Reward
from recuse.rewards.surface import Baseline
from recuse.training.guard import Guard, StepListener
from recuse.training.policy import Policy
from recuse.training.schedule import draw_prompts, num_steps
from recuse.training.trainer import FastGRPOTrainer
from recuse.training.warmup import teach_format


class Trained(NamedTuple):
    steps: int
    adapter_step: int
    """The step of the adapter that was written: the last, or after a breach the last healthy one."""
    breach: Breach | None


def train(
    problems: Sequence[Problem], settings: Settings, adapter: Path, checkpoints: Path, listener: StepListener
) -> Trained:
    set_seed(settings.seed)
    policy = Policy(settings.model, settings.prompt)
    policy.prompts(problems)  # refuses a prompt that does not fit now, not hours into the run
    reward = Reward(settings.reward, _surface_baseline(policy, problems, settings))
    _add_adapter(policy, settings)
    if settings.train.format_steps:
        teach_format(policy, problems, settings.train, settings.seed)

    steps = num_steps(settings.train, len(problems))
    count = steps * settings.train.prompts_per_step
    drawn = draw_prompts(problems, count, balanced=settings.train.balance_labels, seed=settings.seed)
    guard = Guard(policy, problems, reward, settings, checkpoints, listener)
    trainer = FastGRPOTrainer(
        model=policy.model,
        processing_class=policy.chat.tokenizer,
        reward_funcs=guard.reward,
        args=_trainer_config(policy, settings, steps, checkpoints),
        train_dataset=Dataset.from_list([{"prompt": policy.chat.messages(p), "problem_id": p.id} for p in drawn]),
        callbacks=[guard],
    )
    trainer.remove_callback(PrinterCallback)
    trainer.train()

    last = trainer.state.global_step
    if guard.monitor.breach is None:
        policy.save_adapter(adapter)
        return Trained(last, last, None)
    shutil.copytree(guard.checkpoint(guard.last_healthy(last)), adapter)
    return Trained(last, guard.last_healthy(last), guard.monitor.breach)


def _surface_baseline(policy: Policy, problems: Sequence[Problem], settings: Settings) -> Baseline | None:
    if not settings.reward.uses_surface:
        return None
    sample = draw_prompts(problems, settings.reward.baseline_samples, balanced=False, seed=settings.seed)
    responses = policy.answer(sample, "untrained model", settings.train.temperature)
    return Baseline.of([response.text for response in responses])


def _add_adapter(policy: Policy, settings: Settings) -> None:
    lora = settings.train.lora
    modules = {name.rpartition(".")[2] for name, _ in policy.model.named_modules()}
    if missing := sorted(set(lora.targets) - modules):
        raise BadInput(f"train.lora.targets: {settings.model.name} has no module called {', '.join(missing)}.")
    config = LoraConfig(
        r=lora.rank,
        lora_alpha=lora.alpha,
        lora_dropout=lora.dropout,
        target_modules=lora.targets,
        task_type="CAUSAL_LM",
    )
    policy.model = get_peft_model(policy.model, config)


def _trainer_config(policy: Policy, settings: Settings, steps: int, output: Path) -> GRPOConfig:
    train = settings.train
    per_pass = train.prompts_per_pass or train.prompts_per_step
    on_cpu = policy.model.device.type == "cpu"
    return GRPOConfig(
        output_dir=str(output),
        seed=settings.seed,
        max_steps=steps,
        per_device_train_batch_size=per_pass * train.num_generations,
        gradient_accumulation_steps=train.prompts_per_step // per_pass,
        num_generations=train.num_generations,
        max_completion_length=settings.prompt.max_new_tokens,
        chat_template_kwargs=policy.chat.template_options,
        temperature=train.temperature,
        learning_rate=train.learning_rate,
        lr_scheduler_type="constant_with_warmup" if train.schedule == "constant" else train.schedule,
        warmup_steps=train.warmup_steps,
        beta=train.kl_weight,
        scale_rewards=train.scale_rewards,
        activation_checkpointing=train.activation_checkpointing,
        shuffle_dataset=False,
        pad_to_multiple_of=None,
        use_cpu=on_cpu,
        bf16=policy.model.dtype == torch.bfloat16,
        dataloader_pin_memory=False,
        logging_steps=1,
        save_strategy="no",
        report_to="none",
        disable_tqdm=True,
    )
