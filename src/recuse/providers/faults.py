"""Whether an error is worth another try. The body decides as well as the status."""

import json
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from email.utils import parsedate_to_datetime
from types import ModuleType
from typing import Any, Literal

import httpx2

MAX_WAIT_SECONDS = 300
_SPENT_CODES = {
    "billing_error",
    "billing_not_active",
    "credit_balance_exhausted",
    "insufficient_quota",
    "organization_usage_limit_exceeded",
}
_SPENT_ENDINGS = ("_spend_limit_reached", "_spend_limit_exceeded")
_THROTTLED_CODES = {"rate_limit_error", "overloaded_error", "throttlingException", "rate_limit_exceeded"}

Kind = Literal["throttled", "down", "lost", "garbled", "rejected", "spent", "denied"]


class Fault(Exception):
    """One attempt failed. After `lost` and `garbled`, the provider may have billed it."""

    def __init__(self, kind: Kind, message: str, wait: float | None = None) -> None:
        super().__init__(kind, message, wait)
        self.kind, self.message, self.wait = kind, message, wait


@contextmanager
def faults_of(sdk: ModuleType) -> Iterator[None]:
    try:
        yield
    except sdk.APIStatusError as error:
        raise classify(error.status_code, error.body, error.response.headers) from error
    except (sdk.APIConnectionError, httpx2.HTTPError) as error:
        unreached = isinstance(error.__cause__, httpx2.ConnectError | httpx2.ConnectTimeout)
        raise Fault("down" if unreached else "lost", f"{error} {error.__cause__ or ''}".strip()) from error
    # The SDKs do not check a 200: a hollow or partial body fails wherever it is first used.
    except (sdk.APIError, AssertionError, AttributeError, LookupError, RuntimeError, TypeError, ValueError) as error:
        raise Fault("garbled", f"a malformed reply ({type(error).__name__}: {error!s:.200})") from error


def classify(status: int, body: Any, headers: Mapping[str, str]) -> Fault:
    error = body[0] if isinstance(body, list) and body else body
    if isinstance(error, dict) and isinstance(error.get("error"), dict):
        error = error["error"]
    if not isinstance(error, dict):
        error = {"message": error}
    details, text = error.get("details"), str(error.get("message") or "")
    named = error.get("type"), error.get("code"), details.get("error_code") if isinstance(details, dict) else None
    codes = list(dict.fromkeys(code for code in named if isinstance(code, str)))
    message = f"{' '.join([str(status), *codes])}: {text:.300}"
    if (
        status == 402
        or any(code in _SPENT_CODES or code.endswith(_SPENT_ENDINGS) for code in codes)
        or (status == 400 and ("usage limits" in text or "credit balance" in text))
        or (status == 429 and "PerDay" in json.dumps(details))
    ):
        return Fault("spent", message)
    # Gemini answers a bad key with 400.
    if status in (401, 403, 404) or 300 <= status < 400 or (status == 400 and "API key" in text):
        return Fault("denied", message)
    if status in (429, 503, 529) or _THROTTLED_CODES.intersection(codes):
        return Fault("throttled", message, retry_after(headers))
    if status == 200:  # an error in the middle of a stream
        return Fault("lost", message)
    return Fault("down" if status in (408, 409) or status >= 500 else "rejected", message, retry_after(headers))


def retry_after(headers: Mapping[str, str]) -> float | None:
    readers = (
        lambda: float(headers["retry-after-ms"]) / 1000,
        lambda: float(headers["retry-after"]),
        lambda: parsedate_to_datetime(headers["retry-after"]).timestamp() - time.time(),
    )
    for read in readers:
        with suppress(KeyError, ValueError, OverflowError):
            if (seconds := read()) >= 0:  # type: ignore[no-untyped-call]
                return min(seconds, MAX_WAIT_SECONDS)
    return None
