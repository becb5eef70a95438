"""Lets a transformers model run on tokens in a layout of ours, through its attention interface."""

from typing import Any, Protocol

import torch
from torch import Tensor
from transformers import AttentionInterface, AttentionMaskInterface

IMPLEMENTATION = "recuse_shared_prefix"
# Architectures in which tokens meet only in full causal attention, so that a prefix can be shared.
ARCHITECTURES = ("llama", "qwen2", "qwen3")


class Layout(Protocol):
    def attend(self, layer: int, query: Tensor, key: Tensor, value: Tensor, scale: float) -> Tensor:
        """Take tensors of shape [1, heads, tokens, dim] and return [1, tokens, heads, dim]."""


def _attention(
    module: Any, query: Tensor, key: Tensor, value: Tensor, mask: Tensor | None, **kwargs: Any
) -> tuple[Tensor, None]:
    layout: Layout | None = kwargs.pop("token_layout", None)
    if layout is None:
        return AttentionInterface()["sdpa"](module, query, key, value, mask, **kwargs)  # type: ignore[no-any-return]
    dtype = value.dtype  # under autocast, the rotary embedding leaves queries and keys in float32
    with torch.autocast(value.device.type, enabled=False):
        return layout.attend(module.layer_idx, query.to(dtype), key.to(dtype), value, kwargs["scaling"]), None


def why_prefix_cannot_be_shared(config: Any) -> str | None:
    if config.model_type not in ARCHITECTURES:
        return f"the {config.model_type} architecture is not one of {', '.join(ARCHITECTURES)}"
    if "sliding_attention" in (getattr(config, "layer_types", None) or ()):
        return "the model uses sliding-window attention"
    if config.attention_dropout:
        return "the model uses attention dropout"
    return None


def accept_layouts(model: Any) -> None:
    """Switch a model to attention that takes a layout. Ordinary calls still work, through SDPA."""
    AttentionInterface.register(IMPLEMENTATION, _attention)
    AttentionMaskInterface.register(IMPLEMENTATION, AttentionMaskInterface()["sdpa"])
    model.set_attn_implementation(IMPLEMENTATION)


def logits_at(model: Any, layout: Layout, tokens: Tensor, positions: Tensor, keep: Tensor | None = None) -> Tensor:
    """Run the model over `tokens`, and its output head over those that `keep` indexes."""
    output = model(
        input_ids=tokens[None],
        position_ids=positions[None],
        # transformers passes a 4D mask through unread, and would otherwise build one of tokens x tokens.
        attention_mask=torch.ones(1, 1, 1, 1, dtype=torch.bool, device=tokens.device),
        use_cache=False,
        logits_to_keep=0 if keep is None else keep,
        token_layout=layout,
    )
    logits: Tensor = output.logits.squeeze(0)
    return logits


def additive_mask(visible: Tensor, dtype: torch.dtype) -> Tensor:
    """SDPA would convert a boolean mask again in every layer, and keep each copy for the backward pass."""
    return torch.zeros_like(visible, dtype=dtype).masked_fill_(~visible, -torch.inf)
