"""Log-probabilities of completions, with shared prompts and identical completions computed once."""

from typing import Any

import torch
from torch import Tensor
from torch.utils.checkpoint import checkpoint

from recuse.training.attention import logits_at
from recuse.training.tree import PrefixTree

# Rows of logits that are held in float32 at one time.
_CHUNK_ROWS = 128


def _read_logits(logits: Tensor, rows: Tensor, targets: Tensor, temperature: float) -> tuple[Tensor, Tensor]:
    logps = (logits.float() / temperature).log_softmax(-1)
    return logps[rows, targets], -(logps.exp() * logps).sum(-1)[rows]


def score_completions(
    model: Any, prompts: list[list[int]], completions: list[list[int]], device: torch.device, temperature: float = 1
) -> tuple[Tensor, Tensor]:
    """The log-probability of every completion token and the entropy where it stands, row after row."""
    # A sequence's last token predicts nothing, so it needs no node.
    pairs = list(zip(prompts, completions, strict=True))
    tree = PrefixTree([prompt + completion[:-1] for prompt, completion in pairs], device)
    predictors = torch.cat(
        [path[len(p) - 1 : len(p) - 1 + len(c)] for path, (p, c) in zip(tree.paths, pairs, strict=True)]
    )
    targets = torch.tensor([token for c in completions for token in c], dtype=torch.long, device=device)
    nodes, rows = predictors.unique(return_inverse=True)
    logits = logits_at(model, tree, tree.tokens, tree.positions, keep=nodes)

    logps, entropies = torch.zeros(2, len(targets), device=device)
    for number, chunk in enumerate(logits.split(_CHUNK_ROWS)):
        (here,) = torch.where(rows // _CHUNK_ROWS == number)
        chunk_logps, chunk_entropies = checkpoint(
            _read_logits, chunk, rows[here] % _CHUNK_ROWS, targets[here], temperature, use_reentrant=False
        )
        logps = logps.index_put((here,), chunk_logps)
        entropies = entropies.index_put((here,), chunk_entropies)
    return logps, entropies
