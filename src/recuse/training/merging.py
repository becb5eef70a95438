"""Generation with LoRA folded into copies of the weights. The frozen weights are never written."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from peft.tuners.lora import Linear as LoraLinear
from peft.tuners.tuners_utils import BaseTunerLayer
from torch import nn

from recuse.training.cpu import PackedLinear, can_pack


def _is_plain_lora(layer: Any) -> bool:
    return (
        type(layer) is LoraLinear
        and type(layer.base_layer) is nn.Linear
        and not (layer.lora_variant or any(layer.lora_bias.values()) or layer.merged or layer.disable_adapters)
    )


def _stand_in(layer: Any) -> nn.Module:
    base, weight = layer, layer.weight
    if _is_plain_lora(layer):
        deltas = (layer.get_delta_weight(name) for name in layer.active_adapters if name in layer.lora_A)
        base, weight = layer.base_layer, sum(deltas, weight).to(weight.dtype)
    if can_pack(weight):
        return PackedLinear(weight, base.bias)
    copy = nn.Linear(base.in_features, base.out_features, bias=False, device="meta")
    copy.weight, copy.bias = nn.Parameter(weight, requires_grad=False), base.bias
    return copy


def _linear_layers(parent: nn.Module) -> Iterator[tuple[nn.Module, str, nn.Module]]:
    for name, child in parent.named_children():
        if type(child) is nn.Linear or _is_plain_lora(child):
            yield parent, name, child
        elif not isinstance(child, BaseTunerLayer):  # any other adapter reads its own layers' weights
            yield from _linear_layers(child)


@contextmanager
def for_generation(model: nn.Module) -> Iterator[None]:
    """Turn gradients and dropout off, and stand a layer made for decoding in for each linear one."""
    layers, was_training = list(_linear_layers(model)), model.training
    try:
        with torch.no_grad():
            for parent, name, layer in layers:
                setattr(parent, name, _stand_in(layer))
            model.eval()
            yield
    finally:
        for parent, name, layer in layers:
            setattr(parent, name, layer)
        model.train(was_training)
