"""Settings for a model behind an API."""

from ipaddress import ip_address
from typing import Annotated, Literal, Self
from urllib.parse import urlsplit

from pydantic import AfterValidator, Field, model_validator

from recuse.config.section import Count, Name, Positive, Section, Weight

Provider = Literal["anthropic", "bedrock", "vertex", "openai", "azure", "gemini", "compatible"]


def _address(url: str) -> str:
    parts = urlsplit(url)
    if parts.scheme not in ("http", "https") or not parts.hostname:
        raise ValueError("must start with http:// or https:// and name a host")
    if parts.username or parts.password:
        raise ValueError("must not hold credentials, since settings are committed and logged")
    return url


Url = Annotated[str, AfterValidator(_address)]


def host_of(url: str) -> str:
    """The host's name, or `local` for this machine."""
    host = urlsplit(url).hostname or ""
    try:
        return "local" if host == "localhost" or ip_address(host).is_loopback else host
    except ValueError:
        return host


class Price(Section):
    """Dollars for a million tokens."""

    input: Weight
    output: Weight
    cache_read: Weight | None = None
    cache_write: Weight | None = None
    """Each is the input's price when null."""
    search: Weight = 0.01
    """Dollars for one web search."""
    long_above: Count | None = None
    long_input_factor: Positive = 1.0
    long_output_factor: Positive = 1.0
    """The factors apply to a call with more input tokens than `long_above`."""


class Endpoint(Section):
    provider: Provider
    model: Name
    base_url: Url | None = None
    api_key_variable: Annotated[str, Field(pattern=r"^[A-Z_][A-Z0-9_]*$")] | None = None
    """The environment variable that holds the key, in place of the provider's usual one."""
    region: Name | None = None
    project: Name | None = None
    effort: Literal["none", "minimal", "low", "medium", "high", "xhigh", "max"] | None = None
    temperature: Weight | None = None
    max_tokens: Count = 16_000
    """For a reply and its reasoning. A reply that is cut off is asked for again with twice as many."""
    concurrency: Annotated[int, Field(gt=0, le=256)] = 8
    """The most calls in flight. Fewer are made while the provider throttles."""
    timeout: Positive = 600
    attempts: Count = 8
    prompt_caching: bool = True
    price: Price | None = None

    @property
    def destination(self) -> str:
        """What a dataset must list among its providers to be sent here."""
        return host_of(self.base_url or "") if self.provider == "compatible" else self.provider

    @property
    def identity(self) -> dict[str, object]:
        """The settings that can change a reply."""
        return self.model_dump(include={"provider", "model", "base_url", "effort", "temperature"})

    @model_validator(mode="after")
    def _fits_the_provider(self) -> Self:
        needs = {"compatible": ["base_url"], "azure": ["base_url"], "bedrock": ["region"]}
        for key in ["region", "project"] if self.provider == "vertex" else needs.get(self.provider, []):
            if getattr(self, key) is None:
                raise ValueError(f"the provider {self.provider} needs `{key}`")
        if self.temperature is not None and self.provider not in ("gemini", "compatible"):
            raise ValueError(f"the provider {self.provider} takes no `temperature`; set `effort`")
        return self
