"""Settings for the ratings."""

from recuse.config.section import Positive, Section


class RatingSettings(Section):
    prior_games: Positive
    """Drawn games, spread over the opponents of each model, which keep an unbeaten model's rating finite."""
