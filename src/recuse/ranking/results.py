"""What `rank` returns. A bound is null where there is not enough data for an interval."""

from recuse.records import Value


class Standing(Value):
    model: str
    elo: float
    low: float | None
    high: float | None
    group: int
    """From 1. Models of different groups are linked by no games, and their ratings and ranks do not compare."""
    rank: int
    best_rank: int
    worst_rank: int
    one_sided: bool
    """A perfect record, won or lost, parts it from the rest, so that only the prior keeps its rating finite."""
    tasks: int
    samples_missing: int
    """The leave-one-task-out samples in which it has no game, and so no rating."""
    wins: int
    losses: int
    ties: int
    both_bad: int
    win_rate: float
    """Against whichever opponents it met, with ties as half wins."""
    labs: list[str]


class HeadToHead(Value):
    model: str
    opponent: str
    wins: int
    losses: int
    ties: int
    both_bad: int
    win_rate: float
    low: float | None
    high: float | None


class Gain(Value):
    elo: float
    low: float | None
    high: float | None


class Progress(Value):
    """A checkpoint against its base. A gain is null where no games link the two."""

    model: str
    base: str
    gain: Gain | None
    axes: dict[str, Gain]
    regressions: list[str]
    """The axes whose whole interval lies below zero."""


class JudgeAgreement(Value):
    """How often two raters of one match-up gave the same outcome."""

    matchups: int
    agreement: float | None
    agreement_low: float | None
    agreement_high: float | None


class Ranking(Value):
    models: list[Standing]
    axes: dict[str, list[Standing]]
    by_margin: list[Standing]
    length_controlled: list[Standing]
    """As if both responses were equally long. Like `by_margin`, empty where the votes lack the columns."""
    groups: list[list[str]]
    head_to_head: list[HeadToHead]
    """Each pair that met, once, from the side of the higher rated."""
    checkpoints: list[Progress]
    raters: dict[str, list[str]]
    """The versions of each rater that voted."""
    num_tasks: int
    judged: int
    failed: int
    failures: dict[str, int]
    """By cause."""
    flipped: int
    """Match-ups on which a rater named one winner, and the other when the sides were swapped."""
    double_judged: JudgeAgreement
    double_judged_clear: JudgeAgreement
    """The same, where the margins of both raters pass 0.05."""
    next_pairs: list[tuple[str, str]] = []  # noqa: RUF012
    """The pairs on which one more vote would settle the order most, where they were asked for."""
    notes: list[str]
