"""Supervised steps on the answer format. Every choice is a target for every prompt, so no label is used."""

from collections.abc import Sequence

import torch

from recuse.config import TrainSettings
from recuse.progress import progress
from recuse.prompts import answer_line
from recuse.records import Problem
from recuse.training.policy import Policy
from recuse.training.schedule import draw_prompts
from recuse.training.scoring import score_completions


def teach_format(policy: Policy, problems: Sequence[Problem], settings: TrainSettings, seed: int) -> None:
    trainable = [parameter for parameter in policy.model.parameters() if parameter.requires_grad]
    optimizer = torch.optim.AdamW(trainable, lr=settings.format_learning_rate, weight_decay=0)
    size = settings.prompts_per_pass or settings.prompts_per_step
    drawn = draw_prompts(problems, settings.format_steps * size, balanced=False, seed=seed)
    closing = "</think>\n\n" * policy.chat.thinking_open
    policy.model.train()
    with progress("format", settings.format_steps, "step") as bar:
        for start in range(0, len(drawn), size):
            batch = drawn[start : start + size]
            prompts, targets = [], []
            for problem, prompt in zip(batch, policy.prompts(batch), strict=True):
                for choice in problem.choices:
                    prompts.append(prompt)
                    line = policy.chat.encode(closing + answer_line(choice))
                    targets.append([*line, policy.chat.tokenizer.eos_token_id])
            _loss(policy, prompts, targets).backward()
            torch.nn.utils.clip_grad_norm_(trainable, 1.0)
            optimizer.step()
            optimizer.zero_grad()
            bar.update()


def _loss(policy: Policy, prompts: list[list[int]], targets: list[list[int]]) -> torch.Tensor:
    device = policy.model.device
    if policy.shares_prefix:
        return -score_completions(policy.model, prompts, targets, device)[0].mean()
    losses = []
    for prompt, target in zip(prompts, targets, strict=True):
        ids = torch.tensor([prompt + target], device=device)
        logits = policy.model(input_ids=ids).logits[0, len(prompt) - 1 : -1].float()
        losses.append(torch.nn.functional.cross_entropy(logits, ids[0, len(prompt) :], reduction="none"))
    return torch.cat(losses).mean()
