"""Log-probabilities of completions, with shared prompts and identical completions computed once."""

from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor

from recuse.training.attention import logits_at
from recuse.training.tree import PrefixTree

# Logits that are held in float32 at one time. On a CPU they should stay in its cache.
_CHUNK_VALUES = {"cpu": 2**19, "cuda": 2**26}


def _log_softmax_in_chunks(logits: Tensor, temperature: float) -> Iterator[tuple[slice, Tensor, Tensor]]:
    """Some rows, their log-probabilities, and a spare tensor of that shape. The next chunk writes over both."""
    size = max(1, _CHUNK_VALUES.get(logits.device.type, _CHUNK_VALUES["cuda"]) // logits.size(1))
    buffers = torch.empty(2, min(size, len(logits)), logits.size(1), device=logits.device)
    for start in range(0, len(logits), size):
        logps, spare = buffers[:, : len(logits) - start]
        spare.copy_(logits[start : start + size])
        torch.log_softmax(spare if temperature == 1 else spare.div_(temperature), -1, out=logps)
        yield slice(start, start + size), logps, spare


class _ReadLogits(torch.autograd.Function):
    """Target log-probabilities and row entropies, without a float32 copy of all the logits."""

    @staticmethod
    def forward(
        ctx: Any, logits: Tensor, rows: Tensor, targets: Tensor, temperature: float, with_entropy: bool
    ) -> tuple[Tensor, Tensor]:
        normalisers, entropies = torch.zeros(2, len(logits), device=logits.device).unbind()
        for part, logps, spare in _log_softmax_in_chunks(logits, temperature):
            normalisers[part] = logits[part, 0].float() / temperature - logps[:, 0]
            if with_entropy:
                entropies[part] = -torch.exp(logps, out=spare).mul_(logps).sum(-1)
        ctx.set_materialize_grads(False)
        ctx.save_for_backward(logits, rows, targets, entropies)
        ctx.temperature = temperature
        return logits[rows, targets].float() / temperature - normalisers[rows], entropies[rows]

    @staticmethod
    def backward(ctx: Any, by_logp: Tensor | None, by_entropy: Tensor | None) -> tuple[Tensor | None, ...]:
        logits, rows, targets, entropies = ctx.saved_tensors
        by_logp = torch.zeros(len(rows), device=rows.device) if by_logp is None else by_logp / ctx.temperature
        row_weights = torch.zeros_like(entropies).index_add_(0, rows, by_logp)
        if by_entropy is not None:
            by_entropy = torch.zeros_like(entropies).index_add_(0, rows, by_entropy / ctx.temperature)
        rows, order = rows.sort(stable=True)
        targets, by_logp = targets[order], by_logp[order]
        first_of_row = torch.searchsorted(rows, torch.arange(len(logits) + 1, device=rows.device)).tolist()
        gradient = torch.empty_like(logits)
        for part, logps, _ in _log_softmax_in_chunks(logits, ctx.temperature):
            weights = row_weights[part, None]
            if by_entropy is not None:
                weights = weights + by_entropy[part, None] * (logps + entropies[part, None])
            chunk = logps.exp_().mul_(-weights)
            here = slice(first_of_row[part.start], first_of_row[part.start + len(chunk)])
            gradient[part] = chunk.index_put_((rows[here] - part.start, targets[here]), by_logp[here], accumulate=True)
        return gradient, None, None, None, None


def score_completions(
    model: Any,
    prompts: list[list[int]],
    completions: list[list[int]],
    device: torch.device,
    temperature: float = 1,
    with_entropy: bool = False,
) -> tuple[Tensor, Tensor]:
    """The log-probability of every completion token and the entropy where it stands, row after row."""
    pairs = list(zip(prompts, completions, strict=True))
    # A sequence's last token predicts nothing, so it needs no node.
    tree = PrefixTree([prompt + completion[:-1] if completion else prompt[:1] for prompt, completion in pairs], device)
    predictors = torch.cat(
        [path[len(p) - 1 : len(p) - 1 + len(c)] for path, (p, c) in zip(tree.paths, pairs, strict=True)]
    )
    targets = torch.tensor([token for c in completions for token in c], dtype=torch.long, device=device)
    nodes, rows = predictors.unique(return_inverse=True)
    logits = logits_at(model, tree, tree.tokens, tree.positions, keep=nodes)
    logps, entropies = _ReadLogits.apply(logits, rows, targets, temperature, with_entropy)  # type: ignore[no-untyped-call]
    return logps, entropies
