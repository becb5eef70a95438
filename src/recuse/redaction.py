"""Takes credentials out of text that is about to be shown, logged or stored."""

import os
import re
from urllib.parse import unquote

HIDDEN = "***"
MIN_SECRET_CHARACTERS = 6
"""A shorter value would be found in ordinary words. In a URL it is hidden all the same."""

_SECRET_NAME = re.compile(r"(?:^|_)(?:KEY|TOKEN|SECRET|PASSWORD|AUTH_STRING)$|^PGPASSWORD$|BEARER_TOKEN")
# Up to the last @, since people leave an @ or a / in a password unescaped.
_USER_INFO = re.compile(r"(?<=://)([^\s/@:]*:\S*|[^\s/@]+)@")
_IN_QUERY = re.compile(r"(?i)(?<=[?&])(?:\w*password|\w*token|\w*key|secret|sig|[\w-]*signature)=([^\s&'\"]+)")
_named: set[str] = set()


def read_secret(variable: str) -> str:
    """Empty if it is unset. From now on its value is hidden, whatever the variable is called."""
    _named.add(variable)
    return os.environ.get(variable, "").strip()


def _secrets() -> set[str]:
    found = set()
    for name, value in os.environ.items():
        if name in _named or _SECRET_NAME.search(name):
            found.add(value.strip())
        found.update(user_info.partition(":")[2] for user_info in _USER_INFO.findall(value))
        found.update(_IN_QUERY.findall(value))
    return {form for secret in found for form in (secret, unquote(secret)) if len(form) >= MIN_SECRET_CHARACTERS}


def redact(text: str) -> str:
    """Hides the credentials of any URL, and every secret of the environment wherever it appears."""
    # All are found before any is hidden, since hiding one would spoil the match of another that overlaps it.
    spans = [found.span(1) for pattern in (_USER_INFO, _IN_QUERY) for found in pattern.finditer(text)]
    spans += [found.span() for secret in _secrets() for found in re.finditer(re.escape(secret), text)]
    shown, position = [], 0
    for start, end in sorted(spans):
        if start >= position:
            shown.append(text[position:start])
        position = max(position, end)
    return HIDDEN.join([*shown, text[position:]])
