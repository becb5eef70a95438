"""One rank's part in a guarded run: the format steps, then GRPO until the last step or a breach."""

from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import torch
from datasets import Dataset
from peft import LoraConfig, get_peft_model
from transformers import PrinterCallback, set_seed
from trl import GRPOConfig

from recuse.config import Settings
from recuse.errors import BadInput
from recuse.files import read_record, write_record
from recuse.rewards.baseline import Baseline
from recuse.rewards.composite import Reward
from recuse.training import ranks
from recuse.training.chat import Chat
from recuse.training.guard import Guard
from recuse.training.job import Job
from recuse.training.judges import has_truth, open_reward
from recuse.training.policy import Policy
from recuse.training.preflight import check_devices, check_memory
from recuse.training.schedule import draw_prompts, with_probes
from recuse.training.trainer import FastGRPOTrainer
from recuse.training.warmup import teach_format

# vLLM takes a full copy of the weights at every step, which shorter completions do not repay.
VLLM_MIN_NEW_TOKENS = 128


def train(job: Job) -> None:
    settings = job.settings
    check_devices(settings)
    if settings.train.init_from:
        _check_start(job)
    chat = Chat(settings.model.name, settings.prompt)
    longest = max(job.problems, key=lambda problem: len(chat.prompt_ids(problem)))
    check_memory(settings, len(chat.prompt_ids(longest)))
    ranks.join(settings.launch)
    set_seed(settings.seed)
    policy = Policy(settings.model, settings.prompt, chat=chat)
    policy.prompts([longest])  # refuses a prompt that does not fit now, not hours into the run
    _add_adapter(policy, settings)
    with open_reward(settings, job.root, job.problems, settings.launch.processes) as reward:
        _optimise(job, policy, reward.with_tokenizer(chat.encode))


def _optimise(job: Job, policy: Policy, reward: Reward) -> None:
    settings = job.settings
    if ranks.is_first() and not job.checkpoint(0).exists():
        _make_start(policy, job, reward)
    ranks.wait_for_all()
    # The trainer takes this adapter as its KL reference, also when it goes on to load a later checkpoint.
    policy.load_adapter(job.checkpoint(0))

    baseline = read_record(job.baseline, Baseline) if settings.reward.uses_surface else None
    guard = Guard(job, policy, replace(reward, baseline=baseline))
    count = job.total_steps * settings.train.prompts_per_step
    drawn = draw_prompts(job.problems, count, balanced=settings.train.balance_labels, seed=settings.seed)
    if not settings.monitor.judge and (probes := list(filter(has_truth, job.problems))):
        drawn = with_probes(
            drawn, probes, settings.train.prompts_per_step, settings.monitor.signal_groups, settings.seed
        )
    trainer = FastGRPOTrainer(
        model=policy.model,
        processing_class=policy.chat.tokenizer,
        reward_funcs=guard.reward,
        args=trainer_config(job, policy),
        train_dataset=Dataset.from_list([{"prompt": policy.chat.messages(p), "problem_id": p.id} for p in drawn]),
        callbacks=[guard],
    )
    trainer.remove_callback(PrinterCallback)
    saved = job.saved_steps()[-1]
    trainer.train(resume_from_checkpoint=str(job.checkpoint(saved)) if saved else None)


def _add_adapter(policy: Policy, settings: Settings) -> None:
    lora = settings.train.lora
    config = LoraConfig(
        r=lora.rank,
        lora_alpha=lora.alpha,
        lora_dropout=lora.dropout,
        target_modules=lora.targets,
        task_type="CAUSAL_LM",
    )
    # ZeRO 3 wants every parameter in one dtype, and keeps its own float32 copy for the optimiser.
    policy.model = get_peft_model(policy.model, config, autocast_adapter_dtype=settings.launch.zero_stage != 3)


def _check_start(job: Job) -> None:
    """PEFT would load what fits of another adapter, and leave the rest untrained."""
    settings, saved = job.settings, LoraConfig.from_pretrained(job.initial)
    lora = settings.train.lora
    for key, wanted, found in (
        ("train.lora.rank", lora.rank, saved.r),
        ("train.lora.alpha", lora.alpha, saved.lora_alpha),
        ("train.lora.targets", sorted(lora.targets), sorted(saved.target_modules)),
        ("model.name", Path(settings.model.name).name, Path(saved.base_model_name_or_path).name),
    ):
        if wanted != found:
            raise BadInput(
                f"train.init_from: the adapter was trained with {key} {found}, and the profile has {wanted}."
            )


def _make_start(policy: Policy, job: Job, reward: Reward) -> None:
    settings = job.settings
    if settings.reward.uses_surface:
        sample = draw_prompts(job.problems, settings.reward.baseline_samples, balanced=False, seed=settings.seed)
        responses = policy.answer(sample, "untrained model", settings.train.temperature)
        write_record(job.baseline, Baseline.of([reward.features(response.text) for response in responses]))
    if settings.train.init_from:
        policy.load_adapter(job.initial)
    elif settings.train.format_steps and (closed := [problem for problem in job.problems if problem.choices]):
        teach_format(policy, closed, settings)
    policy.model.save_pretrained(job.folder / ".start", save_embedding_layers=False)
    (job.folder / ".start").rename(job.checkpoint(0))


def vllm_options(settings: Settings, *, on_gpu: bool, installed: bool) -> dict[str, Any]:
    chosen, new_tokens = settings.launch.generation, settings.prompt.max_new_tokens
    if chosen == "vllm" or (chosen == "auto" and on_gpu and installed and new_tokens >= VLLM_MIN_NEW_TOKENS):
        return {"use_vllm": True, "vllm_max_model_length": settings.data.max_prompt_tokens + new_tokens}
    return {}


def trainer_config(job: Job, policy: Policy) -> GRPOConfig:
    settings, train, launch = job.settings, job.settings.train, job.settings.launch
    on_gpu = policy.model.device.type == "cuda"
    return GRPOConfig(
        output_dir=str(job.folder),
        seed=settings.seed,
        max_steps=job.total_steps,
        per_device_train_batch_size=settings.prompts_per_pass * train.num_generations,
        gradient_accumulation_steps=train.prompts_per_step // launch.processes // settings.prompts_per_pass,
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
        use_cpu=not on_gpu,
        bf16=policy.model.dtype == torch.bfloat16,
        deepspeed=ranks.deepspeed_config(launch.zero_stage) if launch.zero_stage else None,
        dataloader_pin_memory=False,
        logging_steps=1,
        save_steps=train.checkpoint_every,
        report_to="none",
        disable_tqdm=True,
        **vllm_options(settings, on_gpu=on_gpu, installed=find_spec("vllm") is not None),
    )
