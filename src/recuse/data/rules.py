"""The rules that each row of a dataset must keep, whatever its split."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from recuse.data.splits import prompt_key
from recuse.records import Problem, digest


class RowRule(NamedTuple):
    name: str
    column: str
    value: Callable[[Problem], bool | str]
    """A flag that must be true, or with `unique` a hash that must not repeat. Never the row's own text."""
    complaint: Callable[[Problem], str]
    unique: bool = False

    def holds(self, problems: Sequence[Problem]) -> bool:
        values = map(self.value, problems)
        return len(set(values)) == len(problems) if self.unique else all(values)


ROW_RULES = (
    RowRule("schema", "has_id", lambda p: bool(p.id.strip()), lambda _: "the id is empty"),
    RowRule("schema", "has_task", lambda p: bool(p.task.strip()), lambda _: "the task is empty"),
    RowRule("schema", "has_question", lambda p: bool(p.instructions.strip()), lambda _: "the question is empty"),
    RowRule("schema", "has_choices", lambda p: len(set(p.choices)) != 1, lambda _: "there is only one choice"),
    RowRule(
        "label",
        "label_is_a_choice",
        lambda p: p.label in (p.choices or [None]),
        lambda p: f"the answer {p.label or ''!r:.60} is not one of {', '.join(p.choices) or 'the choices'}",
    ),
    RowRule("duplicate", "prompt", lambda p: prompt_key(p)[:16], lambda _: "the question repeats", unique=True),
    RowRule("unique_id", "id", lambda p: digest(p.id)[:16], lambda p: f"the id {p.id} repeats", unique=True),
)


def are_sound(problems: Sequence[Problem]) -> bool:
    return bool(problems) and all(rule.holds(problems) for rule in ROW_RULES)
