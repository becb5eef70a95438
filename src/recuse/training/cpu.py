"""What makes the fast path fast on a CPU, where torch's defaults are tuned for other shapes."""

from collections.abc import Iterator, Sequence
from typing import Any

import torch
from torch import Tensor, nn


def can_pack(weight: Tensor) -> bool:
    if weight.device.type != "cpu" or not torch.backends.mkldnn.is_available():
        return False
    is_bfloat16 = weight.dtype == torch.bfloat16
    return weight.dtype == torch.float32 or (is_bfloat16 and torch.ops.mkldnn._is_mkldnn_bf16_supported())


class Projections:
    """Linear layers that read the same input, for decoding.

    Their weights are joined and put in oneDNN's layout once and not on each call, and one product serves them all.
    """

    # Packing costs about as much as this many calls save, so short completions go without.
    CALLS_BEFORE_PACKING = 8

    def __init__(self, weights: Sequence[Tensor], biases: Sequence[Tensor | None]) -> None:
        self._layers = list(zip(weights, biases, strict=True))
        self._sizes, self._dtype, self._calls = [len(weight) for weight in weights], weights[0].dtype, 0
        self._inputs: Tensor | None = None
        self._outputs: dict[int, Tensor] = {}

    def apply(self, number: int, inputs: Tensor) -> Tensor:
        """One layer's output. The others' are kept until they are asked for."""
        if inputs is not self._inputs or number not in self._outputs:
            self._outputs = dict(enumerate(self._project(inputs.to(self._dtype))))
        output = self._outputs.pop(number)
        self._inputs = inputs if self._outputs else None
        return output

    def _project(self, inputs: Tensor) -> Sequence[Tensor]:
        self._calls += 1
        if self._calls < self.CALLS_BEFORE_PACKING:
            return [nn.functional.linear(inputs, weight, bias) for weight, bias in self._layers]
        if self._calls == self.CALLS_BEFORE_PACKING:
            weights, biases = zip(*self._layers, strict=True)
            packed = torch.ops.mkldnn._reorder_linear_weight(torch.cat(weights), 32)
            self._layers = [(packed, None if biases[0] is None else torch.cat(biases))]
        outputs: Tensor = torch.ops.mkldnn._linear_pointwise.default(inputs, *self._layers[0], "none", [], "")
        return outputs.split_with_sizes(self._sizes, -1)


class Projection(nn.Module):
    def __init__(self, projections: Projections, number: int) -> None:
        super().__init__()
        self._projections, self._number = projections, number

    def forward(self, inputs: Tensor) -> Tensor:
        return self._projections.apply(self._number, inputs)


class BlockAttention(torch.autograd.Function):
    """Attention by blocks of queries, each with its own keys, in plain matrix products.

    SDPA's CPU kernel is several times slower on such small blocks, above all backward. Tensors are
    [tokens, key heads, query heads for each, dim]. The weights are computed again in the backward pass.
    """

    @staticmethod
    def forward(
        ctx: Any, query: Tensor, key: Tensor, value: Tensor, blocks: Sequence[tuple[Tensor, Tensor]], scale: float
    ) -> Tensor:
        ctx.save_for_backward(query, key, value)
        ctx.blocks, ctx.scale = blocks, scale
        output = torch.empty_like(query)
        for rows, _, _, _, values, weights in _weigh(query, key, value, blocks, scale):
            output[rows] = _by_token(weights @ values, query.size(2))
        return output

    @staticmethod
    def backward(ctx: Any, by_output: Tensor) -> tuple[Tensor | None, ...]:
        query, key, value = ctx.saved_tensors
        by_query = torch.empty_like(query)
        by_key, by_value = torch.zeros(2, len(key), key[0].numel()).unbind()
        for rows, nodes, queries, keys, values, weights in _weigh(query, key, value, ctx.blocks, ctx.scale):
            incoming = _by_head(by_output[rows])
            by_scores = torch._softmax_backward_data(incoming @ values.mT, weights, -1, weights.dtype)
            by_query[rows] = _by_token(by_scores @ keys, query.size(2))
            by_key.index_add_(0, nodes, (by_scores.mT @ queries).transpose(0, 1).flatten(1).float())
            by_value.index_add_(0, nodes, (weights.mT @ incoming).transpose(0, 1).flatten(1).float())
        by_key, by_value = (total.view(key.shape).to(key.dtype) for total in (by_key * ctx.scale, by_value))
        return by_query * ctx.scale, by_key, by_value, None, None


def _by_head(states: Tensor) -> Tensor:
    return states.transpose(0, 1).flatten(1, 2)


def _by_token(states: Tensor, repeats: int) -> Tensor:
    return torch.unflatten(states, 1, (-1, repeats)).transpose(0, 1)


def _weigh(
    query: Tensor, key: Tensor, value: Tensor, blocks: Sequence[tuple[Tensor, Tensor]], scale: float
) -> Iterator[tuple[slice, Tensor, Tensor, Tensor, Tensor, Tensor]]:
    start = 0
    for nodes, mask in blocks:
        rows = slice(start, start := start + len(mask))
        queries = _by_head(query[rows])
        keys, values = (_by_head(states.index_select(0, nodes)).contiguous() for states in (key, value))
        scores = torch.unflatten(queries @ keys.mT, 1, (len(mask), -1))
        weights = torch.add(mask[:, None], scores, alpha=scale).flatten(1, 2).softmax(-1)
        yield rows, nodes, queries, keys, values, weights
