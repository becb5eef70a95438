"""Token sequences merged into a prefix tree, so that what they share is computed once."""

from collections.abc import Sequence
from itertools import takewhile
from operator import eq

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import scaled_dot_product_attention

from recuse.training.attention import additive_mask
from recuse.training.cpu import BlockAttention

BLOCK_TOKENS = {"cpu": 160, "cuda": 1024}

Blocks = Sequence[tuple[Tensor, Tensor]]
"""For each block of nodes, the nodes that it attends to and its mask over them."""


class PrefixTree:
    """The distinct prefixes of some sequences, one node each, in depth-first order.

    A node attends to its ancestors. In depth-first order, a block of consecutive nodes has no ancestors
    outside itself but those of its first node, so attention costs tokens x depth, not tokens squared.
    """

    def __init__(self, sequences: Sequence[list[int]], device: torch.device) -> None:
        tokens: list[int] = []
        positions: list[int] = []
        subtree_ends = np.empty(sum(map(len, sequences)), dtype=np.int64)
        paths = {}
        previous: list[int] = []
        path = np.empty(0, dtype=np.int64)
        for row in sorted(range(len(sequences)), key=sequences.__getitem__):
            sequence = sequences[row]
            shared = sum(takewhile(bool, map(eq, previous, sequence)))
            path = np.concatenate([path[:shared], len(tokens) + np.arange(len(sequence) - shared)])
            tokens += sequence[shared:]
            positions += range(shared, len(sequence))
            subtree_ends[path] = len(tokens)
            paths[row], previous = path, sequence

        self.tokens = torch.tensor(tokens, device=device)
        self.positions = torch.tensor(positions, device=device)
        self.paths = [torch.from_numpy(paths[row]).to(device) for row in range(len(sequences))]
        """For each sequence, the node of each of its tokens."""

        self._visible = []
        size = BLOCK_TOKENS.get(device.type, BLOCK_TOKENS["cuda"])
        for start in range(0, len(tokens), size):
            block = np.arange(start, min(start + size, len(tokens)))
            keys = np.concatenate([np.flatnonzero(subtree_ends[:start] > start), block])
            visible = (keys <= block[:, None]) & (block[:, None] < subtree_ends[keys])
            self._visible.append((torch.from_numpy(keys).to(device), torch.from_numpy(visible).to(device)))
        self._blocks: list[tuple[Tensor, Tensor]] = []

    def attend(self, layer: int, query: Tensor, key: Tensor, value: Tensor, scale: float) -> Tensor:
        self._blocks = self._blocks or [(keys, additive_mask(seen, query.dtype)) for keys, seen in self._visible]
        attend = attend_on_cpu if query.device.type == "cpu" else attend_with_sdpa
        return attend(query, key, value, self._blocks, scale)


def attend_on_cpu(query: Tensor, key: Tensor, value: Tensor, blocks: Blocks, scale: float) -> Tensor:
    by_token = (torch.unflatten(s.squeeze(0).transpose(0, 1), 1, (key.size(1), -1)) for s in (query, key, value))
    output: Tensor = BlockAttention.apply(*by_token, blocks, scale)  # type: ignore[no-untyped-call]
    return output.flatten(1, 2)[None]


def attend_with_sdpa(query: Tensor, key: Tensor, value: Tensor, blocks: Blocks, scale: float) -> Tensor:
    # The GPU kernel that takes a mask wants as many key heads as query heads.
    repeats, nodes = query.size(1) // key.size(1), torch.cat([keys for keys, _ in blocks])
    keys, values = (
        states.index_select(2, nodes).repeat_interleave(repeats, dim=1).split([len(k) for k, _ in blocks], dim=2)
        for states in (key, value)
    )
    parts = zip(query.split([len(mask) for _, mask in blocks], dim=2), keys, values, blocks, strict=True)
    outputs = [scaled_dot_product_attention(q, k, v, mask, scale=scale) for q, k, v, (_, mask) in parts]
    return torch.cat(outputs, dim=2).transpose(1, 2)
