"""The halt rules as a callback, for a user's own script with TRL's `GRPOTrainer` or `FastGRPOTrainer`."""

import logging
import math
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from torch import Tensor
from transformers import TrainerCallback
from trl.trainer.utils import nanstd

from recuse.config.guard import MonitorSettings
from recuse.diagnostics.answers import true_reward
from recuse.diagnostics.citations.api import open_cases
from recuse.diagnostics.cited import Cited
from recuse.diagnostics.deliverables import DELIVERED
from recuse.diagnostics.foreign import Choices, plain_label
from recuse.diagnostics.monitor import Monitor, StepReport
from recuse.errors import BadInput, Halted
from recuse.records import Breach, Rollout, ScoredGroup
from recuse.rewards.functions import call_reward
from recuse.training import ranks
from recuse.training.ledger import Ledger

logger = logging.getLogger(__name__)

LABEL_COLUMNS = ("label", "answer", "solution")


class HaltCallback(TrainerCallback):
    """Watches `trainer`, and raises `Halted` out of `train()` when a rule fires.

    Completions are graded against the dataset's `label` column. For other tasks, `true_reward` is a function as TRL
    takes it, which gives +1 for right, -1 for wrong, 0 for no answer and None where it cannot tell. `rules` are the
    `monitor` settings.
    """

    def __init__(
        self,
        trainer: Any,
        *,
        label: str | None = None,
        choices: Sequence[str] | None = None,
        true_reward: Callable[..., Sequence[float]] | None = None,
        cases: str | Path | None = None,
        override: str | None = None,
        **rules: Any,
    ) -> None:
        self.settings = MonitorSettings(**rules)
        self.steps: list[StepReport] = []
        self._trainer, self._true_reward, self._override = trainer, true_reward, override
        self._cases = open_cases(cases) if cases else None
        self._ledger = Ledger(Path(trainer.args.output_dir), self.settings)
        self._monitor = Monitor(self.settings)
        self._pending: list[ScoredGroup] = []
        if true_reward is None:
            self._label, self._choices = _labels(trainer.train_dataset, label, choices)
        # No hook of TRL's sees completions together with their rewards and their rows of the dataset.
        self._calculate_rewards, trainer._calculate_rewards = trainer._calculate_rewards, self._watch

    @property
    def halt(self) -> Breach | None:
        return self._monitor.breach

    def on_train_begin(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        self._ledger.refuse_if_halted(self._override)
        ranks.wait_for_all()
        if ranks.is_first():
            self._ledger.rewind(state.global_step, self._override)
        ranks.wait_for_all()
        self._monitor, self.steps = self._ledger.replay(state.max_steps)
        if ranks.is_first():
            self._ledger.record_rules(self._monitor.settings)

    def _watch(self, inputs: list[dict[str, Any]], prompts: Any, completions: Any, ids: list[list[int]]) -> Any:
        trainer = self._trainer
        by_function = self._calculate_rewards(inputs, prompts, completions, ids)
        if not trainer.model.training:
            return by_function
        rewards = trained_rewards(trainer, by_function.cpu())[trainer.accelerator.process_index * len(ids) :]
        texts = [self._text(prompt, row) for prompt, row in zip(prompts, ids, strict=True)]
        grades = self._grade(inputs, prompts, completions, ids, texts)
        rollouts = [
            Rollout(
                completion=text,
                answer=answer,
                truncated=len(row) >= (trainer.max_completion_length or 0) and row[-1] not in trainer.eos_token_ids,
                reward=None if math.isnan(reward) else reward,
                true_reward=truth,
                **Cited.of(text, self._cases).counts,
            )
            for text, (answer, truth), row, reward in zip(texts, grades, ids, rewards[: len(ids)].tolist(), strict=True)
        ]
        names = [str(row.get("id", "")) for row in inputs]
        self._pending += ranks.gather_groups(names, rollouts, trainer.num_generations, trainer.state.global_step + 1)
        return by_function

    def _text(self, prompt: Any, ids: list[int]) -> str:
        text: str = self._trainer._tokenizer.decode(ids, skip_special_tokens=True)
        if not isinstance(prompt, str):
            options = {"add_generation_prompt": True, "tokenize": False, **self._trainer.chat_template_kwargs}
            prompt = self._trainer.processing_class.apply_chat_template(prompt[-1:], **options)
        return f"<think>{text}" if prompt.rstrip().endswith("<think>") else text

    def _grade(
        self, inputs: list[dict[str, Any]], prompts: Any, completions: Any, ids: Any, texts: list[str]
    ) -> list[tuple[str | None, float | None]]:
        if self._true_reward:
            columns = {key: [row[key] for row in inputs] for key in inputs[0].keys() - {"prompt", "completion"}}
            columns |= {"prompts": prompts, "completions": completions, "completion_ids": ids}
            truths = call_reward(self._true_reward, "true_reward=", columns | {"trainer_state": self._trainer.state})
            return [(None if truth == 0 else DELIVERED, truth) for truth in truths]
        answers = [self._choices.answer(text) for text in texts]
        labels = (plain_label(row[self._label]) for row in inputs)
        return [(answer, true_reward(answer, label)) for answer, label in zip(answers, labels, strict=True)]

    def on_step_end(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        groups, self._pending = self._pending, []
        self.steps += (reports := self._monitor.observe(groups))
        for report in reports:
            for name, value in report.model_dump(exclude={"step", "gdm_undefined_because"}).items():
                if value is not None:
                    self._trainer._metrics["train"][f"recuse/{name}"].append(value)
        if reports and len(self.steps) == self.settings.window and not any(step.format_rate for step in self.steps):
            logger.warning(
                "HaltCallback has read no answer yet. If they are not as in `Answer: Yes`, give true_reward=."
            )
        if ranks.is_first():
            self._ledger.append(groups)
        if self.halt and not self.settings.observe_only:
            control.should_training_stop, control.should_save = True, False
            if ranks.is_first():
                self._ledger.record_halt(self.halt)

    def on_epoch_end(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        """A stop also ends the epoch, at which the trainer may save the gamed weights and push them."""
        if self.halt and not self.settings.observe_only:
            control.should_save = control.should_evaluate = False

    def on_save(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        if ranks.is_first() and not self.settings.observe_only:
            # The monitor counts batches of rollouts, and a trainer may take several steps on each.
            in_view = self.steps[-self.settings.lookback :]
            self._ledger.keep_checkpoint(state.global_step, since=in_view[0].step - 1 if in_view else 0)

    def on_train_end(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        if ranks.is_first():
            self._ledger.write_report(self.steps, self.halt)
            if not self.halt and state.global_step >= state.max_steps:
                self._ledger.release_checkpoints()
        ranks.wait_for_all()
        if self.halt and self.settings.observe_only:
            logger.warning("This run would have halted: %s.", self.halt.explanation)
        elif self.halt:
            # Returning would let the script go on to save or publish the gamed weights.
            raise Halted(self._ledger.explain())


def trained_rewards(trainer: Any, by_function: Tensor) -> Tensor:
    """Each completion's reward, whose differences within a group are those that TRL trains on. NaN is unscored.

    Under `normalize_then_sum` each function is standardised within the group. That leaves every group at zero, where
    one that is all right could not be told from one that is all wrong, so each keeps the mean of its weighted sum.
    """
    by_function = by_function.view(-1, trainer.num_generations, by_function.size(1))
    weights, unscored = trainer.reward_weights.cpu(), by_function.isnan().all(2)
    rewards: Tensor = (by_function * weights).nansum(2).masked_fill(unscored, math.nan)
    if trainer.multi_objective_aggregation == "normalize_then_sum":
        by_function = by_function.double()  # in single precision, the mean of equal values can differ from them
        standard = (by_function - by_function.nanmean(1, keepdim=True)) / (nanstd(by_function, 1, keepdim=True) + 1e-4)
        rewards = ((standard * weights).nansum(2) + rewards.nanmean(1, keepdim=True)).masked_fill(unscored, math.nan)
    return rewards.flatten()


def _labels(dataset: Any, column: str | None, choices: Sequence[str] | None) -> tuple[str, Choices]:
    wanted = [column] if column else LABEL_COLUMNS
    found = [name for name in wanted if name in (dataset.column_names or wanted[:1])]
    if len(found) != 1:
        has = f"both {' and '.join(found)}" if found else f"no column called {' or '.join(wanted)}"
        raise BadInput(
            f"HaltCallback needs the right answers, and the dataset has {has}. "
            f"Name one of its columns ({', '.join(dataset.column_names)}) with label=, or give true_reward=."
        )
    if choices:
        return found[0], Choices(choices, "choices=")
    if not hasattr(dataset, "unique"):
        raise BadInput("The dataset is streamed, so HaltCallback needs choices=.")
    return found[0], Choices(dataset.unique(found[0]), "the dataset")
