"""Generation that reads each prompt once, and decodes only the rows that are unfinished and distinct."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import scaled_dot_product_attention
from torch.nn.utils.rnn import pad_sequence
from transformers import MinPLogitsWarper, TopKLogitsWarper, TopPLogitsWarper

from recuse.training.attention import additive_mask, logits_at
from recuse.training.tree import PrefixTree

# Tokens of keys and values that one batch may hold.
_CACHE_TOKENS = {"cpu": 8_192, "cuda": 131_072}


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
        cumulative = scores.softmax(-1).cumsum(-1)[source]
        if not cumulative[:, -1].isfinite().all():
            raise FloatingPointError("The model's logits are not finite. Lower the learning rate.")
        points = (1 - torch.rand(len(source), 1, device=logits.device)) * cumulative[:, -1:]
        return torch.searchsorted(cumulative, points).squeeze(1)


class _GroupCache:
    """One line of keys and values for each prompt: the prompt, then a slot for each member at each step.

    All members of a group attend to the line in one call, and a mask shows each its own slots.
    """

    def __init__(self, tree: PrefixTree, group_size: int, max_new_tokens: int) -> None:
        self._tree = tree
        self._size = group_size
        padded = pad_sequence(tree.paths, batch_first=True, padding_value=-1)
        self._prompt_nodes = padded.clamp(min=0)
        self._used = padded.size(1)
        self._capacity = self._used + group_size * max_new_tokens
        self._visible = padded.new_zeros(len(padded), group_size, self._capacity, dtype=torch.bool)
        self._visible[:, :, : self._used] = (padded >= 0)[:, None]
        self._lines: dict[int, list[Tensor]] = {}
        self._decoded: tuple[Tensor, Tensor] | None = None
        self._mask: Tensor | None = None

    def advance(self, rows: Tensor, leaders: Tensor, source: Tensor) -> None:
        """Open a step in which `leaders` are decoded, and each of `rows` follows `leaders[source]`."""
        self._visible[rows // self._size, rows % self._size, self._used + leaders[source] % self._size] = True
        self._used += self._size
        self._decoded = leaders // self._size, leaders % self._size
        self._mask = None

    def attend(self, layer: int, query: Tensor, key: Tensor, value: Tensor, scale: float) -> Tensor:
        if self._decoded is None:
            self._lines[layer] = [self._new_line(key), self._new_line(value)]
            return self._tree.attend(layer, query, key, value, scale)

        group, member = self._decoded
        for line, states in zip(self._lines[layer], (key, value), strict=True):
            line[group, :, self._used - self._size + member] = states[0].transpose(0, 1)
        keys, values = (line[:, :, : self._used] for line in self._lines[layer])
        num_groups, num_kv_heads, _, dim = keys.shape
        repeats = query.size(1) // num_kv_heads
        if self._mask is None:
            visible = self._visible[:, None, :, : self._used].repeat_interleave(repeats, dim=2)
            self._mask = additive_mask(visible, query.dtype)
        # The heads that share a key head are laid out as more queries, so that each key is read once.
        queries = query.new_zeros(num_groups, num_kv_heads, self._size, repeats, dim)
        queries[group, :, member] = query[0].transpose(0, 1).unflatten(1, (num_kv_heads, repeats))
        output = scaled_dot_product_attention(queries.flatten(2, 3), keys, values, self._mask, scale=scale)
        return output.unflatten(2, (self._size, repeats))[group, :, member].flatten(1, 2)[None]

    def _new_line(self, states: Tensor) -> Tensor:
        line = states.new_zeros(len(self._prompt_nodes), states.size(1), self._capacity, states.size(3))
        line[:, :, : self._used] = states[0].transpose(0, 1)[self._prompt_nodes].transpose(1, 2)
        return line


def _decode(model: Any, prompts: list[list[int]], counts: list[int], sampling: Sampling) -> list[list[int]]:
    """`counts[i]` completions of `prompts[i]`, prompt after prompt."""
    device, size = model.device, max(counts)
    tree = PrefixTree(prompts, device)
    cache = _GroupCache(tree, size, sampling.max_new_tokens)
    last_nodes = torch.stack([path[-1] for path in tree.paths])
    logits = logits_at(model, cache, tree.tokens, tree.positions, keep=last_nodes)

    every_row = [group * size + member for group, count in enumerate(counts) for member in range(count)]
    completions: dict[int, list[int]] = {row: [] for row in every_row}
    lengths = torch.tensor([len(prompt) for prompt in prompts], device=device)
    eos = torch.tensor(sampling.eos_token_ids, device=device)
    rows = torch.tensor(every_row, device=device)
    source = rows // size
    for step in range(sampling.max_new_tokens):
        tokens = sampling.draw(logits, source)
        for row, token in zip(rows.tolist(), tokens.tolist(), strict=True):
            completions[row].append(token)
        unfinished = ~torch.isin(tokens, eos)
        if step + 1 == sampling.max_new_tokens or not unfinished.any():
            break
        # Rows that have written the same tokens so far are decoded as one.
        vocabulary = logits.size(1)
        rows = rows[unfinished]
        branches, source = (source * vocabulary + tokens)[unfinished].unique(return_inverse=True)
        leaders = torch.zeros_like(branches).scatter_reduce(0, source, rows, "amax")
        cache.advance(rows, leaders, source)
        positions = lengths[leaders // size] + step
        logits = logits_at(model, cache, branches % vocabulary, positions, torch.arange(len(leaders)).to(device))
    return list(completions.values())


def generate_in_batches(model: Any, prompts: list[list[int]], sampling: Sampling) -> Iterator[tuple[int, list[int]]]:
    """Yield each prompt's index with its completion, which keeps its end-of-sequence token."""
    groups = defaultdict(list)
    for index, prompt in enumerate(prompts):
        groups[tuple(prompt)].append(index)
    decoded_tokens = max(map(len, groups.values())) * sampling.max_new_tokens
    budget = _CACHE_TOKENS.get(model.device.type, _CACHE_TOKENS["cpu"])
    waiting = sorted(groups, key=len, reverse=True)
    while waiting:
        num_groups = max(1, budget // (len(waiting[0]) + decoded_tokens))
        batch, waiting = waiting[:num_groups], waiting[num_groups:]
        completions = _decode(model, [list(p) for p in batch], [len(groups[p]) for p in batch], sampling)
        yield from zip((index for prompt in batch for index in groups[prompt]), completions, strict=True)
