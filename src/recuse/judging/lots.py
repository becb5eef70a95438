"""Draws that depend only on what they are about, so that every process and clone makes the same."""

from recuse.records import digest


def lot(*about: object) -> float:
    """Uniform from 0 to 1."""
    return int(digest(*about)[:8], 16) / 16**8
