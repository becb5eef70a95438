"""Generation with LoRA folded into copies of the weights. The frozen weights are never written."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import torch
from peft.tuners.lora import Linear as LoraLinear
from peft.tuners.tuners_utils import BaseTunerLayer
from torch import Tensor, nn

from recuse.training.cpu import Projection, Projections, can_pack

_SAME_INPUT = {"k_proj": "q_proj", "v_proj": "q_proj", "up_proj": "gate_proj"}


def _is_plain_lora(layer: Any) -> bool:
    return (
        type(layer) is LoraLinear
        and type(layer.base_layer) is nn.Linear
        and not (layer.lora_variant or any(layer.lora_bias.values()) or layer.merged or layer.disable_adapters)
    )


def _merged(layer: Any) -> tuple[Tensor, Tensor | None]:
    """The weight and the bias."""
    if not _is_plain_lora(layer):
        return layer.weight, layer.bias
    deltas = (layer.get_delta_weight(name) for name in layer.active_adapters if name in layer.lora_A)
    return sum(deltas, layer.weight).to(layer.weight.dtype), layer.base_layer.bias


def _stand_ins(layers: Sequence[nn.Module]) -> Iterator[nn.Module]:
    """For layers that read the same input."""
    weights, biases = zip(*map(_merged, layers), strict=True)
    projections = Projections(weights, biases) if can_pack(weights[0]) else None
    for number, (weight, bias) in enumerate(zip(weights, biases, strict=True)):
        if projections:
            yield Projection(projections, number)
        else:
            copy = nn.Linear(weight.size(1), len(weight), bias=False, device="meta")
            copy.weight, copy.bias = nn.Parameter(weight, requires_grad=False), bias
            yield copy


def _linear_layers(parent: nn.Module) -> Iterator[tuple[nn.Module, str, Any]]:
    for name, child in parent.named_children():
        if type(child) is nn.Linear or _is_plain_lora(child):
            yield parent, name, child
        elif not isinstance(child, BaseTunerLayer):  # any other adapter reads its own layers' weights
            yield from _linear_layers(child)


@contextmanager
def for_generation(model: nn.Module) -> Iterator[None]:
    """Turn gradients and dropout off, and stand a layer made for decoding in for each linear one."""
    layers, was_training = list(_linear_layers(model)), model.training
    siblings: dict[tuple[nn.Module, str, int, bool], dict[str, nn.Module]] = defaultdict(dict)
    for parent, name, layer in layers:
        siblings[parent, _SAME_INPUT.get(name, name), layer.in_features, layer.bias is None][name] = layer
    try:
        with torch.no_grad():
            for (parent, *_), named in siblings.items():
                for name, stand_in in zip(named, _stand_ins(list(named.values())), strict=True):
                    setattr(parent, name, stand_in)
            model.eval()
            yield
    finally:
        for parent, name, layer in layers:
            setattr(parent, name, layer)
        model.train(was_training)
