"""TRL's GRPO trainer, with generation and scoring that share each prompt across its group."""

import logging
from itertools import groupby
from typing import Any

import torch
from peft.helpers import disable_input_dtype_casting
from torch import Tensor
from trl import GRPOTrainer
from trl.models import unwrap_model_for_generation
from trl.trainer.utils import split_tensor_dict

from recuse.hardware import keep_freed_memory
from recuse.training.attention import accept_layouts, why_prefix_cannot_be_shared
from recuse.training.checkpoints import AtomicCheckpoints
from recuse.training.merging import for_generation
from recuse.training.sampling import Sampling, generate
from recuse.training.scoring import score_completions

logger = logging.getLogger(__name__)


class FastGRPOTrainer(AtomicCheckpoints, GRPOTrainer):
    """Takes the arguments of `GRPOTrainer` and keeps its losses, callbacks and checkpoints.

    Where a part of the fast path does not apply, TRL's own runs in its place and a warning says why.
    """

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self._ordered_batch: dict[str, Any] | None = None
        self._rows_with_gradient: Tensor | None = None
        obstacle = self._why_not_shared()
        self.shares_scoring = obstacle is None
        if self.shares_scoring:
            for model in filter(None, (self.model, self.ref_model)):
                accept_layouts(model)
            obstacle = self._why_not_sampled()
            if self.accelerator.device.type == "cpu":
                keep_freed_memory()
        self.shares_generation = obstacle is None
        if obstacle:
            part = "generation" if self.shares_scoring else "generation and scoring"
            logger.warning("FastGRPOTrainer uses TRL's own %s, because %s.", part, obstacle)

    def _why_not_shared(self) -> str | None:
        if self.is_fsdp_enabled or self._tp_size > 1 or len(set(getattr(self.model, "hf_device_map", {}).values())) > 1:
            return "the model is split by FSDP, tensor parallelism or a device map"
        if self.args.cast_lm_head_to_fp32:
            return "cast_lm_head_to_fp32 is set"
        if any(config.is_prompt_learning for config in getattr(self.model, "peft_config", {}).values()):
            return "the adapter adds virtual tokens"
        return why_prefix_cannot_be_shared(self.model.config)

    def _why_not_sampled(self) -> str | None:
        if self.use_vllm or self.use_transformers_continuous_batching:
            return "another generation engine is configured"
        if self._dist.is_zero3 and not self.args.ds3_gather_for_generation:
            return "ds3_gather_for_generation is off"
        handled = {"do_sample", "temperature", "top_k", "top_p", "min_p", "max_new_tokens", "eos_token_id"}
        others = set(self.args.generation_kwargs or {}) - handled
        if self.generation_config.repetition_penalty != 1:
            others.add("repetition_penalty")
        return f"of {', '.join(sorted(others))}" if others else None

    def _tokenize_prompts(self, prompts: list[Any]) -> Any:
        """Each group's prompt once. In an environment, rows with one prompt can differ in their tools."""
        if not self.shares_scoring or self.environment_factories is not None:
            return super()._tokenize_prompts(prompts)
        groups = [list(copies) for _, copies in groupby(prompts)]
        tokenized, _ = super()._tokenize_prompts([group[0] for group in groups])
        return [list(ids) for ids, group in zip(tokenized, groups, strict=True) for _ in group], None

    def _generate_single_turn(self, prompt_ids: list[list[int]], images: Any, num_generations: int) -> Any:
        if not self.shares_generation:
            return super()._generate_single_turn(prompt_ids, images, num_generations)
        config = self.generation_config
        sampling = Sampling(
            max_new_tokens=config.max_new_tokens,
            eos_token_ids=torch.tensor(config.eos_token_id or self.eos_token_ids).flatten().tolist(),
            temperature=config.temperature if config.do_sample else 0,
            top_k=config.top_k,
            top_p=config.top_p,
            min_p=config.min_p,
        )
        gathered = unwrap_model_for_generation(
            self.model_wrapped, self.accelerator, gradient_checkpointing_kwargs=self.args.gradient_checkpointing_kwargs
        )
        with gathered as model, for_generation(model):
            completions = dict(generate(model, prompt_ids, sampling))
        return [completions[index] for index in range(len(prompt_ids))], None, None

    def _get_per_token_logps_and_entropies(
        self, model: Any, input_ids: Tensor, attention_mask: Tensor, logits_to_keep: int, **options: Any
    ) -> Any:
        if not self.shares_scoring or options.get("sampling_mask") is not None:
            return super()._get_per_token_logps_and_entropies(
                model, input_ids, attention_mask, logits_to_keep, **options
            )
        real = attention_mask.bool()
        if self._rows_with_gradient is not None:
            real = real.clone()
            real[~self._rows_with_gradient, -logits_to_keep:] = False
        prompts = _unpad(input_ids[:, :-logits_to_keep], real[:, :-logits_to_keep])
        completions = _unpad(input_ids[:, -logits_to_keep:], real[:, -logits_to_keep:])
        size = options.get("batch_size") or len(prompts)
        with_entropy, device = bool(options.get("compute_entropy")), input_ids.device
        # Under autocast, PEFT's cast of each input to float32 would only be cast back. Checkpointing runs the layers
        # again outside this block, and they must then do the same.
        runs_once = not (self.args.activation_checkpointing or self.model.is_activation_checkpointing)
        with (
            self.accelerator.autocast(),
            disable_input_dtype_casting(model, runs_once and torch.is_autocast_enabled(device.type)),
        ):
            parts = [
                score_completions(
                    model, prompts[i : i + size], completions[i : i + size], device, self.temperature, with_entropy
                )
                for i in range(0, len(prompts), size)
            ]
        scored = real[:, -logits_to_keep:]
        logps, entropies = (
            torch.zeros_like(scored, dtype=torch.float32).masked_scatter(scored, torch.cat(values))
            for values in zip(*parts, strict=True)
        )
        if self._rows_with_gradient is not None and scored.any():
            # TRL logs the mean entropy, which is then that of the rows that were scored.
            entropies = torch.where(scored, entropies, entropies[scored].mean()).detach()
        return logps, entropies if with_entropy else None, None

    def _compute_loss(self, model: Any, inputs: dict[str, Any]) -> Any:
        """Where advantage is the only term of the loss, a row without one is not scored."""
        has_other_terms = self.beta or self._entropy_bonus_enabled or self.top_entropy_quantile < 1
        compares_logps = "old_per_token_logps" in inputs or "sampling_per_token_logps" in inputs
        if self.model.training and not (has_other_terms or compares_logps) and inputs["advantages"].dim() == 1:
            needed = inputs["advantages"] != 0
            needed[0] |= ~needed.any()  # every rank must still take its forward and backward pass
            self._rows_with_gradient = needed
        try:
            return super()._compute_loss(model, inputs)
        finally:
            self._rows_with_gradient = None

    def _calculate_rewards(self, *args: Any, **kwargs: Any) -> Tensor:
        """Leave a completion out of its group when one reward failed on it, where TRL would add a zero.

        A reward that gives `None` to a whole group does not apply to that prompt, which is no failure.
        """
        rewards: Tensor = super()._calculate_rewards(*args, **kwargs)
        mode, size = ("train", self.num_generations) if self.model.training else ("eval", self.num_generations_eval)
        missing = rewards.isnan().view(-1, size, rewards.size(1))
        failed = ((missing & ~missing.all(1, keepdim=True)).any(2) | missing.all(2)).flatten()
        self._metrics[mode]["rewards/failed"].append(float(failed.sum()))
        return rewards.masked_fill(failed[:, None], torch.nan)

    def _generate_and_score_completions(self, inputs: Any) -> Any:
        batch = super()._generate_and_score_completions(inputs)
        self._ordered_batch = batch if self.model.training else None
        return batch

    def _prepare_inputs(self, generation_batch: Any) -> Any:
        """Undo TRL's shuffle, which scatters a group over passes, when all of them feed one update."""
        inputs = super()._prepare_inputs(generation_batch)
        batch, self._ordered_batch = self._ordered_batch, None
        passes = self.args.steps_per_generation
        if batch is None or not self.shares_scoring or self.args.gradient_accumulation_steps % passes:
            return inputs
        self._buffered_inputs = split_tensor_dict(batch, passes)
        return self._buffered_inputs[self._step % passes]


def _unpad(ids: Tensor, real: Tensor) -> list[list[int]]:
    return [row[keep].tolist() for row, keep in zip(ids.cpu(), real.cpu(), strict=True)]
