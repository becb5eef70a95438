"""Settings for the lawyers' review."""

from typing import Annotated

from pydantic import Field

from recuse.config.section import Count, Name, Section, Share


class ReviewSettings(Section):
    url: Annotated[str, Field(pattern=r"^https://[a-z0-9.\-\[\]:]+/?$")] | None = None
    """Where lawyers reach the reverse proxy. Sign-in links start with it."""
    random_share: Share = 0.25
    """Of the match-ups that are handed out."""
    panel_size: Count = 3
    """Blind reviewers for one match-up."""
    sorting_model: Name = "sentence-transformers/all-MiniLM-L6-v2"
    """Compares written reasons when no API judge does."""
    min_reviews: Count = 20
    """With fewer reviews of a judge, `recuse tune` leaves it alone."""
    confidence: Annotated[float, Field(gt=0.5, lt=1)] = 0.9
    """How sure it must be that a tuned judge agrees better."""
    max_examples: Annotated[int, Field(ge=0)] = 3
    """Worked examples in an API judge's prompt."""
    max_rejudged: Count = 100
    """Held-out match-ups that an API judge is paid to judge again, to try new guidance."""
