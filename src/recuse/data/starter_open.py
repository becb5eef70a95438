"""The open-ended starter set: short contracts, each with a request for two of its terms and a rubric of them."""

from collections.abc import Iterator
from importlib.resources import files
from typing import Any

import yaml

from recuse.data.datasets import OPEN_STARTER
from recuse.data.starter import Picker
from recuse.records import Document, Problem, Split

ROWS_PER_TASK: dict[Split, int] = {"train": 60, "heldout": 16}
TERMS_ASKED_FOR = 2


def _problems(wordings: dict[str, Any], split: Split) -> Iterator[Problem]:
    picker = Picker(f"open {split}")
    for task, terms in wordings["contracts"].items():
        seen: set[str] = set()
        while (number := len(seen)) < ROWS_PER_TASK[split]:
            order = picker.shuffled(list(terms))
            values = {name: picker.pick(terms[name]["values"]) for name in order}
            text = "\n".join(terms[name][split].format(values[name]) for name in order)
            if text in seen:
                continue
            seen.add(text)
            asked = picker.shuffled(order)[:TERMS_ASKED_FOR]
            yield Problem(
                id=f"{OPEN_STARTER}/{task}/{split}-{number}",
                task=task,
                instructions=picker.pick(wordings["requests"][split]).format(*asked),
                documents=(Document(name="Contract", text=text),),
                choices=(),
                rubric=tuple(f"The {name} is {values[name]}." for name in asked),
                reference=tuple(values[name] for name in asked) if split == "heldout" or number % 2 else (),
                split=split,
            )


def open_starter_problems() -> list[Problem]:
    wordings = yaml.safe_load(files("recuse.data").joinpath("starter_open.yaml").read_text(encoding="utf-8"))
    return [problem for split in ROWS_PER_TASK for problem in _problems(wordings, split)]
