"""Generation that reads each prompt once, and decodes only the rows that are unfinished and distinct."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import torch
from torch import Tensor
from transformers import MinPLogitsWarper, TopKLogitsWarper, TopPLogitsWarper

from recuse.training.attention import logits_at
from recuse.training.cache import GroupCache
from recuse.training.tree import PrefixTree

# Tokens of keys and values that one cache may hold.
CACHE_TOKENS = {"cpu": 16_384, "cuda": 131_072}


@dataclass(frozen=True)
class Sampling:
    max_new_tokens: int
    eos_token_ids: list[int]
    temperature: float = 0
    """Zero is greedy."""
    top_k: int | None = None
    top_p: float | None = None
    min_p: float | None = None

    def draw(self, logits: Tensor, source: Tensor) -> Tensor:
        """One token for each entry of `source`, from the row of logits that it indexes."""
        if not self.temperature:
            return logits.argmax(-1)[source]
        scores = logits.float() / self.temperature
        if self.top_k:
            scores = TopKLogitsWarper(self.top_k)(None, scores)
        if self.top_p is not None and self.top_p < 1:
            scores = TopPLogitsWarper(self.top_p)(None, scores)
        if self.min_p:
            scores = MinPLogitsWarper(self.min_p)(None, scores)
        # Inverting the distribution takes one random number a row, where `multinomial` takes one a word.
        cumulative = scores.softmax(-1).cumsum_(-1)
        if not cumulative[:, -1].isfinite().all():
            raise FloatingPointError("The model's logits are not finite. Lower the learning rate.")
        # Every point is looked up in every row, which costs less than a copy of its own row.
        points = (1 - torch.rand(len(source), device=logits.device)) * cumulative[:, -1:]
        return torch.searchsorted(cumulative, points).gather(0, source[None]).squeeze(0)


class _Group(NamedTuple):
    prompt: list[int]
    indices: list[int]
    """Where the prompt stands, each time that it does, in the caller's list."""


class Decoder:
    """Decodes a queue of groups in a fixed number of cache lines, and refills those that finish."""

    def __init__(self, model: Any, groups: list[_Group], num_lines: int, sampling: Sampling) -> None:
        self.model, self.sampling, self.waiting = model, sampling, groups
        self.size = max(len(group.indices) for group in groups)
        capacity = max(len(group.prompt) for group in groups) + self.size * sampling.max_new_tokens
        self.cache = GroupCache(num_lines, self.size, capacity, model.device)
        self.positions = self._tensor([0] * num_lines)
        self.live: dict[int, tuple[int, list[int]]] = {}
        """For each unfinished row, its index and its tokens so far."""
        self.source = self._tensor([])
        """For each unfinished row, the row of `logits` that its next token is drawn from."""
        self.logits = torch.empty(0, device=model.device)

    def __iter__(self) -> Iterator[tuple[int, list[int]]]:
        while self.live or self.waiting:
            self._refill()
            tokens, going_on = self.draw(), []
            for (row, (index, completion)), token in zip(list(self.live.items()), tokens.tolist(), strict=True):
                completion.append(token)
                is_done = token in self.sampling.eos_token_ids or len(completion) == self.sampling.max_new_tokens
                going_on.append(not is_done)
                if is_done:
                    del self.live[row]
                    yield index, completion
            self._decode(tokens, torch.tensor(going_on, device=tokens.device))

    def draw(self) -> Tensor:
        return self.sampling.draw(self.logits, self.source)

    def _tensor(self, values: list[int]) -> Tensor:
        return torch.tensor(values, dtype=torch.long, device=self.model.device)

    @torch.inference_mode()
    def _refill(self) -> None:
        busy = {row // self.size for row in self.live}
        free = sorted(set(range(len(self.positions))) - busy)
        # A prefill is a pass of its own, so it waits for a quarter of the lines.
        if not self.waiting or 4 * len(free) < len(self.positions):
            return
        groups, self.waiting = self.waiting[: len(free)], self.waiting[len(free) :]
        tree, lines = PrefixTree([group.prompt for group in groups], self.model.device), free[: len(groups)]
        self.cache.begin_prefill(tree, self._tensor(lines), self._tensor(sorted(busy)))
        self.positions[lines] = self._tensor([len(group.prompt) for group in groups])
        source = []
        for number, (line, group) in enumerate(zip(lines, groups, strict=True)):
            for member, index in enumerate(group.indices):
                self.live[line * self.size + member] = index, []
                source.append(len(self.logits) + number)
        last_nodes = torch.stack([path[-1] for path in tree.paths])
        self.source = torch.cat([self.source, self._tensor(source)])
        logits = logits_at(self.model, self.cache, tree.tokens, tree.positions, keep=last_nodes)
        self.logits = torch.cat([self.logits, logits])

    @torch.inference_mode()
    def _decode(self, tokens: Tensor, going_on: Tensor) -> None:
        # Rows that have written the same tokens so far are decoded as one.
        vocabulary = self.logits.size(1)
        branches, self.source = (self.source * vocabulary + tokens)[going_on].unique(return_inverse=True)
        if not self.live:
            self.logits = self.logits[:0]
            return
        rows = self._tensor(list(self.live))
        leaders = torch.zeros_like(branches).scatter_reduce(0, self.source, rows, "amax")
        self.cache.begin_step(rows, leaders, self.source)
        self.logits = logits_at(self.model, self.cache, branches % vocabulary, self.positions[leaders // self.size])
        self.positions += 1


def generate(model: Any, prompts: list[list[int]], sampling: Sampling) -> Iterator[tuple[int, list[int]]]:
    """As each completion ends, yield its prompt's index and its tokens, end-of-sequence included."""
    indices = defaultdict(list)
    for index, prompt in enumerate(prompts):
        indices[tuple(prompt)].append(index)
    waiting = [_Group(list(prompt), indices[prompt]) for prompt in sorted(indices, key=len, reverse=True)]
    decoded = max(map(len, indices.values())) * sampling.max_new_tokens
    budget = CACHE_TOKENS.get(model.device.type, CACHE_TOKENS["cpu"])
    while waiting:
        # Lines are as long as the longest prompt, so much shorter prompts get a cache of their own.
        capacity = len(waiting[0].prompt) + decoded
        num_lines = max(1, budget // capacity)
        count = max(num_lines, sum(2 * (len(group.prompt) + decoded) > capacity for group in waiting))
        groups, waiting = waiting[:count], waiting[count:]
        # In order, so that prompts that begin alike are read in the same pass.
        yield from Decoder(model, sorted(groups), min(num_lines, len(groups)), sampling)
