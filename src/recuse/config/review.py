"""Settings for the lawyers' review."""

from recuse.config.section import Section


class ReviewSettings(Section):
    """How match-ups reach reviewers."""
