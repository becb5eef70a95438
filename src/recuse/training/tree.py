"""Token sequences merged into a prefix tree, so that what they share is computed once."""

from collections.abc import Sequence
from os.path import commonprefix

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import scaled_dot_product_attention

from recuse.training.attention import additive_mask

BLOCK_TOKENS = 128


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
            shared = len(commonprefix([previous, sequence]))  # type: ignore[list-item]
            path = np.concatenate([path[:shared], len(tokens) + np.arange(len(sequence) - shared)])
            tokens += sequence[shared:]
            positions += range(shared, len(sequence))
            subtree_ends[path] = len(tokens)
            paths[row], previous = path, sequence

        self.tokens = torch.tensor(tokens, device=device)
        self.positions = torch.tensor(positions, device=device)
        self.paths = [torch.from_numpy(paths[row]).to(device) for row in range(len(sequences))]
        """For each sequence, the node of each of its tokens."""

        block_keys, self._visible = [], []
        for start in range(0, len(tokens), BLOCK_TOKENS):
            block = np.arange(start, min(start + BLOCK_TOKENS, len(tokens)))
            keys = np.concatenate([np.flatnonzero(subtree_ends[:start] > start), block])
            visible = (keys <= block[:, None]) & (block[:, None] < subtree_ends[keys])
            block_keys.append(keys)
            self._visible.append(torch.from_numpy(visible).to(device))
        self._keys = torch.from_numpy(np.concatenate(block_keys)).to(device)
        self._num_keys = [len(keys) for keys in block_keys]
        self._masks: list[Tensor] = []

    def attend(self, layer: int, query: Tensor, key: Tensor, value: Tensor, scale: float) -> Tensor:
        self._masks = self._masks or [additive_mask(visible, query.dtype) for visible in self._visible]
        blocks = zip(
            query.split(BLOCK_TOKENS, dim=2), self._by_block(key), self._by_block(value), self._masks, strict=True
        )
        outputs = [
            scaled_dot_product_attention(q, k, v, attn_mask=mask, scale=scale, enable_gqa=True).transpose(1, 2)
            for q, k, v, mask in blocks
        ]
        return torch.cat(outputs, dim=1)

    def _by_block(self, states: Tensor) -> Sequence[Tensor]:
        # Gathering along the first dimension copies whole rows, which is far quicker, forward and backward.
        gathered = states.squeeze(0).transpose(0, 1).index_select(0, self._keys)
        blocks: Sequence[Tensor] = gathered.transpose(0, 1)[None].split(self._num_keys, dim=2)
        return blocks
