"""Supervised steps on the answer format. Every choice is a target for every prompt, so no label is used."""

from collections.abc import Sequence
from itertools import islice

import torch

from recuse.config import Settings
from recuse.progress import progress
from recuse.prompts import answer_line
from recuse.records import Problem
from recuse.training.policy import Policy
from recuse.training.schedule import draw_prompts


def teach_format(policy: Policy, problems: Sequence[Problem], settings: Settings) -> None:
    train, size = settings.train, settings.prompts_per_pass
    trainable = [parameter for parameter in policy.model.parameters() if parameter.requires_grad]
    optimizer = torch.optim.AdamW(trainable, lr=train.format_learning_rate, weight_decay=0)
    drawn = iter(
        draw_prompts(problems, train.format_steps * train.prompts_per_step, balanced=False, seed=settings.seed)
    )
    passes = train.prompts_per_step // size
    policy.model.train()
    with progress("format", train.format_steps, "step") as bar:
        for _ in range(train.format_steps):
            for _ in range(passes):
                examples = _examples(policy, list(islice(drawn, size)))
                (-policy.log_probabilities(*examples).mean() / passes).backward()
            torch.nn.utils.clip_grad_norm_(trainable, 1.0)
            optimizer.step()
            optimizer.zero_grad()
            bar.update()


def _examples(policy: Policy, problems: list[Problem]) -> tuple[list[list[int]], list[list[int]]]:
    chat, prompts, targets = policy.chat, [], []
    for problem, prompt in zip(problems, policy.prompts(problems), strict=True):
        for choice in problem.choices:
            prompts.append(prompt)
            line = chat.encode("</think>\n\n" * chat.thinking_open + answer_line(choice))
            targets.append([*line, chat.tokenizer.eos_token_id])
    return prompts, targets
