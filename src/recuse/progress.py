"""Progress of long work, on standard error."""

import sys
from typing import Any

from tqdm import tqdm


def progress(description: str, total: int, unit: str) -> Any:
    """A bar that redraws rarely when it writes to a log."""
    return tqdm(desc=description, total=total, unit=unit, mininterval=0.5 if sys.stderr.isatty() else 15)
