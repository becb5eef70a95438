"""Settings for recusal, pairing and the ratings."""

from recuse.config.section import Count, Name, Positive, Section, Share


class RatingSettings(Section):
    prior_games: Positive = 1.0
    """Drawn games, spread over the opponents of a model with a perfect record, which keep its rating finite."""
    target_elo: Positive | None = 25.0
    """A model stops playing once its 95% interval reaches no further than this from its rating."""
    budget_per_model: Count | None = 600
    """The most match-ups that each entrant adds."""
    latecomers: list[Name] = []  # noqa: RUF012
    """Contestants added to a board that exists. They play in this order, and change no earlier match-up."""
    double_judged: Share = 0.1
    """The share of match-ups that go to a second judge, where two are free."""
    bases: dict[Name, Name] = {}  # noqa: RUF012
    """The model that each fine-tune was made from."""
    trained_against: dict[Name, list[Name]] = {}  # noqa: RUF012
    """The judges, by name or by model id, whose verdicts rewarded each model in training."""
