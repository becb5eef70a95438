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

    Only the lines in use are stored, with few slots to spare. Attention can then read each tensor whole, which a CPU
    does twice as fast as a slice.
    """

    def __init__(self, num_lines: int, group_size: int, capacity: int, device: torch.device) -> None:
        self._size = group_size
        self._visible = torch.zeros(num_lines, group_size, _with_room(capacity), dtype=torch.bool, device=device)
        self._used = torch.zeros(num_lines, dtype=torch.long, device=device)
        self._states: dict[int, list[Tensor]] = {}
        self._stored, self._width = self._used[:0], 0
        """The lines that `_states` holds, and the slots of each."""
        self._place = torch.zeros_like(self._used)
        """Where each stored line stands among them."""
        self._tree: PrefixTree | None = None
        self._indices: tuple[Tensor, Tensor, Tensor, Tensor] | None = None

    def begin_prefill(self, tree: PrefixTree, lines: Tensor, busy: Tensor) -> None:
        """The next pass reads the tree's prompts into `lines`. Of the other lines, only the `busy` are kept."""
        lengths = torch.tensor([len(path) for path in tree.paths], device=lines.device)
        self._used[lines] = lengths
        self._visible[lines] = (torch.arange(self._visible.size(2), device=lines.device) < lengths[:, None])[:, None]
        self._store(torch.cat([busy, lines]))
        self._tree, self._nodes = tree, torch.cat(tree.paths)
        self._places, self._slots = self._place[lines].repeat_interleave(lengths), tree.positions[self._nodes]

    def begin_step(self, rows: Tensor, leaders: Tensor, source: Tensor) -> None:
        """The next pass decodes `leaders`, and each of `rows` follows `leaders[source]`."""
        self._tree, self._indices = None, None
        lines, self._members = leaders // self._size, leaders % self._size
        leading = torch.zeros_like(self._visible[:, :, 0])
        leading[lines, self._members] = True
        self._slots = self._used[lines] + leading.cumsum(1)[lines, self._members] - 1
        self._used += leading.sum(1)
        self._visible[rows // self._size, rows % self._size, self._slots[source]] = True
        busy = lines.unique()
        if self._slots.max() >= self._width or 4 * len(busy) <= 3 * len(self._stored):
            self._store(busy)
        self._places = self._place[lines]

    def _store(self, lines: Tensor) -> None:
        """A line that was not stored gets another's keys and values, which its mask hides."""
        width = _with_room(int(self._used[lines].max()))
        kept = min(width, self._width)
        for states in self._states.values():
            for kind, old in enumerate(states):
                new = states[kind] = old.new_empty(len(lines), old.size(1), width, old.size(3))
                new[:, :, :kept], new[:, :, kept:] = old[self._place[lines], :, :kept], 0
        self._stored, self._width = lines, width
        self._place.zero_()[lines] = torch.arange(len(lines), device=lines.device)

    def attend(self, layer: int, query: Tensor, key: Tensor, value: Tensor, scale: float) -> Tensor:
        _, num_kv_heads, num_tokens, dim = key.shape
        if layer not in self._states:
            self._states[layer] = [key.new_zeros(len(self._stored), num_kv_heads, self._width, dim) for _ in range(2)]
        keys, values = self._states[layer]
        if self._tree:
            for stored, new in ((keys, key), (values, value)):
                stored[self._places, :, self._slots] = new[0].transpose(0, 1)[self._nodes]
            return self._tree.attend(layer, query, key, value, scale)

        slots, to_queries, to_tokens, mask = self._indices = self._indices or self._lay_out(query, num_kv_heads)
        keys.view(-1, dim).index_copy_(0, slots, key.reshape(-1, dim))
        values.view(-1, dim).index_copy_(0, slots, value.reshape(-1, dim))
        queries = query.reshape(-1, dim).index_select(0, to_queries).view(len(keys), num_kv_heads, -1, dim)
        attend = attend_by_products if query.device.type == "cpu" else scaled_dot_product_attention
        output = attend(queries, keys, values, mask, scale=scale)
        return output.reshape(-1, dim).index_select(0, to_tokens).view(1, num_tokens, -1, dim)

    def _lay_out(self, query: Tensor, num_kv_heads: int) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """Flat indices and the mask of a step, which are the same in every layer.

        The heads that share a key head are laid out as more queries, so that each key is read once.
        """
        repeats, device = query.size(1) // num_kv_heads, query.device
        planes = self._places * num_kv_heads + torch.arange(num_kv_heads, device=device)[:, None]
        seats = (planes * self._size + self._members)[:, None] * repeats + torch.arange(repeats, device=device)[:, None]
        # A member that is not decoded keeps the first query, and its output is not read.
        to_queries = seats.new_zeros(len(self._stored) * self._size * query.size(1))
        to_queries[seats.flatten()] = torch.arange(seats.numel(), device=device)
        visible = self._visible[self._stored, None, :, : self._width].repeat_interleave(repeats, dim=2)
        slots, to_tokens = (planes * self._width + self._slots).flatten(), seats.permute(2, 0, 1).flatten()
        return slots, to_queries, to_tokens, additive_mask(visible, query.dtype)


def _with_room(slots: int) -> int:
    """An eighth more, up to a multiple of 16."""
    return (slots + slots // 8 + 16) // 16 * 16


def attend_by_products(queries: Tensor, keys: Tensor, values: Tensor, mask: Tensor, scale: float) -> Tensor:
    return torch.add(mask, queries @ keys.mT, alpha=scale).softmax(-1) @ values
