"""What every SDK client is given: its key, and no retries, redirects or surprises of its own."""

import os
from types import ModuleType
from typing import Any

from recuse.config.providers import Endpoint, host_of
from recuse.errors import BadInput
from recuse.redaction import read_secret

_KEY_VARIABLES = {
    "anthropic": "ANTHROPIC_API_KEY",
    "openai": "OPENAI_API_KEY",
    "azure": "AZURE_OPENAI_API_KEY",
    "gemini": "GEMINI_API_KEY",
}
_ADDRESS_VARIABLES = {
    "anthropic": "ANTHROPIC_BASE_URL",
    "bedrock": "ANTHROPIC_BEDROCK_BASE_URL",
    "vertex": "ANTHROPIC_VERTEX_BASE_URL",
    "openai": "OPENAI_BASE_URL",
}


def key_variable(endpoint: Endpoint) -> str | None:
    """Null where none is needed: a server of one's own, and Bedrock and Vertex with their cloud's credentials."""
    return endpoint.api_key_variable or _KEY_VARIABLES.get(endpoint.provider)


def could_be_key(text: str) -> bool:
    """The HTTP client would quote an illegal header, and with it the key, in its error."""
    return bool(text) and text.isascii() and text.isprintable()


def api_key(endpoint: Endpoint) -> str | None:
    if (variable := key_variable(endpoint)) is None:
        return None
    key = read_secret(variable)
    if not could_be_key(key):
        raise BadInput(f"{endpoint.model} needs a key for {endpoint.provider}. Put one in the variable {variable}.")
    return key


def client_options(sdk: ModuleType, endpoint: Endpoint) -> dict[str, Any]:
    # The SDK would obey it. To ignore it is no safer, as it may be a gateway that all calls must pass.
    if endpoint.base_url is None and (variable := _ADDRESS_VARIABLES.get(endpoint.provider, "")) in os.environ:
        raise BadInput(
            f"{variable} is set, and would send documents to an address that the profile does not name. "
            f"Unset it, or give {endpoint.model} that address as its `base_url`."
        )
    # A redirect, or a proxy in front of this machine's own server, would take documents somewhere unpermitted.
    local = endpoint.base_url is not None and host_of(endpoint.base_url) == "local"
    return {
        "base_url": endpoint.base_url,
        "max_retries": 0,
        "timeout": sdk.Timeout(endpoint.timeout, connect=min(endpoint.timeout, 10)),
        "http_client": sdk.DefaultHttpxClient(follow_redirects=False, trust_env=not local),
    }
