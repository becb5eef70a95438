"""What a call costs. A model that is not listed has an unknown cost, never a zero one."""

from functools import cache
from pathlib import Path

from recuse.config.providers import Endpoint, Price
from recuse.profiles import read_mapping
from recuse.providers.messages import Usage


@cache
def _listed() -> dict[str, Price]:
    return {model: Price(**price) for model, price in read_mapping(Path(__file__).with_suffix(".yaml")).items()}


def price_of(endpoint: Endpoint) -> Price | None:
    own = Price(input=0, output=0) if endpoint.destination == "local" else None
    return endpoint.price or _listed().get(endpoint.model) or own


def cost(price: Price, usage: Usage) -> float:
    read, write = (price.input if rate is None else rate for rate in (price.cache_read, price.cache_write))
    inputs = usage.input * price.input + usage.cache_read * read + usage.cache_write * write
    outputs = usage.output * price.output
    if price.long_above and usage.all_input > price.long_above:
        inputs, outputs = inputs * price.long_input_factor, outputs * price.long_output_factor
    return (inputs + outputs) / 1e6 + usage.searches * price.search
