"""Generation with LoRA folded into copies of the weights. The frozen weights are never written."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch
from peft.tuners.lora import Linear as LoraLinear
from torch import nn


def _merged_copy(layer: LoraLinear) -> nn.Linear:
    base = layer.base_layer
    deltas = (layer.get_delta_weight(name) for name in layer.active_adapters if name in layer.lora_A)
    copy = nn.Linear(base.in_features, base.out_features, bias=False, device="meta")
    copy.weight = nn.Parameter(sum(deltas, base.weight).to(base.weight.dtype), requires_grad=False)
    copy.bias = base.bias
    return copy


def _is_plain_lora(layer: nn.Module) -> bool:
    return (
        type(layer) is LoraLinear
        and type(layer.base_layer) is nn.Linear
        and not (layer.lora_variant or any(layer.lora_bias.values()) or layer.merged or layer.disable_adapters)
    )


@contextmanager
def for_generation(model: nn.Module) -> Iterator[None]:
    """Turn gradients and dropout off, and stand a merged layer in for each LoRA layer."""
    layers = [
        (parent, name, child)
        for parent in model.modules()
        for name, child in parent.named_children()
        if _is_plain_lora(child)
    ]
    was_training = model.training
    try:
        with torch.no_grad():
            for parent, name, layer in layers:
                setattr(parent, name, _merged_copy(layer))
            model.eval()
            yield
    finally:
        for parent, name, layer in layers:
            setattr(parent, name, layer)
        model.train(was_training)
