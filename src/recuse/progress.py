"""Progress of long work, on standard error."""

import sys
from typing import Any

from tqdm import tqdm


def progress(description: str | None, total: int, unit: str) -> Any:
    """A bar that redraws rarely when it writes to a log. With no description it is not shown."""
    return tqdm(
        desc=description,
        total=total,
        unit=unit,
        disable=not description,
        mininterval=0.5 if sys.stderr.isatty() else 15,
    )
