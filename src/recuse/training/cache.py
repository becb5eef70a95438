"""Keys and values for groups of completions that share a prompt."""

import torch
from torch import Tensor
from torch.nn.functional import scaled_dot_product_attention

from recuse.training.attention import additive_mask
from recuse.training.tree import PrefixTree


class GroupCache:
    """One line for each group: its prompt, then a slot for each token that a member has decoded.

    All members attend to the line in one call, so it is read once, and a mask shows each its own slots.
    A row is numbered line x group size + member.
    """

    def __init__(self, num_lines: int, group_size: int, capacity: int, device: torch.device) -> None:
        self._size = group_size
        self._visible = torch.zeros(num_lines, group_size, capacity, dtype=torch.bool, device=device)
        self._used = torch.zeros(num_lines, dtype=torch.long, device=device)
        self._states: dict[int, list[Tensor]] = {}
        self._tree: PrefixTree | None = None
        self._mask: Tensor | None = None

    def begin_prefill(self, tree: PrefixTree, lines: Tensor) -> None:
        """The next pass reads the tree's prompts into `lines`, in place of what they held."""
        lengths = torch.tensor([len(path) for path in tree.paths], device=lines.device)
        self._used[lines] = lengths
        self._visible[lines] = (torch.arange(self._visible.size(2), device=lines.device) < lengths[:, None])[:, None]
        self._tree, self._nodes = tree, torch.cat(tree.paths)
        self._lines, self._slots = lines.repeat_interleave(lengths), tree.positions[self._nodes]

    def begin_step(self, rows: Tensor, leaders: Tensor, source: Tensor) -> None:
        """The next pass decodes `leaders`, and each of `rows` follows `leaders[source]`."""
        self._tree, self._mask = None, None
        self._lines, self._members = leaders // self._size, leaders % self._size
        leading = torch.zeros_like(self._visible[:, :, 0])
        leading[self._lines, self._members] = True
        self._slots = self._used[self._lines] + leading.cumsum(1)[self._lines, self._members] - 1
        self._used += leading.sum(1)
        self._visible[rows // self._size, rows % self._size, self._slots[source]] = True
        self._width = int(self._slots.max()) + 1

    def attend(self, layer: int, query: Tensor, key: Tensor, value: Tensor, scale: float) -> Tensor:
        num_lines, _, capacity = self._visible.shape
        _, num_kv_heads, _, dim = key.shape
        if layer not in self._states:
            self._states[layer] = [key.new_zeros(num_lines, num_kv_heads, capacity, dim) for _ in range(2)]
        for stored, new in zip(self._states[layer], (key, value), strict=True):
            by_token = new[0].transpose(0, 1)
            stored[self._lines, :, self._slots] = by_token[self._nodes] if self._tree else by_token
        if self._tree:
            return self._tree.attend(layer, query, key, value, scale)

        repeats = query.size(1) // num_kv_heads
        if self._mask is None:
            visible = self._visible[:, None, :, : self._width].repeat_interleave(repeats, dim=2)
            self._mask = additive_mask(visible, query.dtype)
        # The heads that share a key head are laid out as more queries, so that each key is read once.
        queries = query.new_zeros(num_lines, num_kv_heads, self._size, repeats, dim)
        queries[self._lines, :, self._members] = query[0].transpose(0, 1).unflatten(1, (num_kv_heads, repeats))
        keys, values = (stored[:, :, : self._width] for stored in self._states[layer])
        output = scaled_dot_product_attention(queries.flatten(2, 3), keys, values, self._mask, scale=scale)
        return torch.unflatten(output, 2, (self._size, repeats))[self._lines, :, self._members].flatten(1, 2)[None]
