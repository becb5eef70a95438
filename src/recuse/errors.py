"""The failures that recuse explains to its user, each with the exit status of the command line."""


class RecuseError(Exception):
    exit_status = 1


class BadInput(RecuseError, ValueError):
    exit_status = 2


class Halted(RecuseError):
    """A halt refuses this run. It is never retried."""

    exit_status = 3


class Observed(Halted):
    """An observe-only run has reached the gate, which it never passes."""
