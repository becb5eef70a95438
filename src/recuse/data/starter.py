"""The starter set: short yes/no questions, built from fixed wordings and labelled by rule."""

import random
import re
from collections.abc import Callable, Iterator
from functools import partial
from importlib.resources import files
from typing import Any

import yaml

from recuse.data.datasets import STARTER
from recuse.records import Document, Problem, Split

ROWS_PER_LABEL: dict[Split, int] = {"train": 30, "heldout": 14}


class Picker:
    """Python promises a stable sequence for `random()` alone, and data.dvc holds the starter sets' hash."""

    def __init__(self, seed: str) -> None:
        self.rng = random.Random(seed)

    def pick(self, options: list[str]) -> str:
        return options[int(self.rng.random() * len(options))]

    def shuffled(self, options: list[str]) -> list[str]:
        return sorted(options, key=lambda _: self.rng.random())


class _Writer(Picker):
    """Writes the documents and questions of one split."""

    def __init__(self, wordings: dict[str, Any], split: Split) -> None:
        self.wordings, self.split = wordings, split
        self.topics = list(wordings["topics"])
        super().__init__(split)

    def word(self, wordings: dict[Split, list[str]]) -> str:
        text = re.sub(
            r"\{(\w+)\}", lambda slot: self.pick(self.wordings["fill"][slot[1]]), self.pick(wordings[self.split])
        )
        return text[0].upper() + text[1:]

    def clause(self, topic: str, is_about: bool) -> str:
        """Half of the clauses that are not about the topic are about another, so the question matters."""
        if not is_about:
            if self.rng.random() < 0.5:
                return self.word(self.wordings["boilerplate"])
            topic = self.pick([other for other in self.topics if other != topic])
        return self.word(self.wordings["topics"][topic]["clauses"])

    def about_clause(self, topic: str, is_yes: bool) -> tuple[Document, str]:
        question = self.word(self.wordings["topics"][topic]["questions"])
        return Document(name="Clause", text=self.clause(topic, is_yes)), question

    def about_opinion(self, is_yes: bool) -> tuple[Document, str]:
        wordings = self.wordings["overruling"]
        sentence = self.word(wordings["overrules" if is_yes else "leaves"])
        return Document(name="Sentence", text=sentence), self.word(wordings["questions"])

    def about_contract(self, is_yes: bool) -> tuple[Document, str]:
        topic = self.pick(self.topics)
        clauses = [self.clause(topic, is_yes)]
        while len(clauses) < 3:
            if (filler := self.word(self.wordings["boilerplate"])) not in clauses:
                clauses.insert(int(self.rng.random() * (len(clauses) + 1)), filler)
        text = "".join(f"\n{number}. {clause}" for number, clause in enumerate(clauses, 1))
        question = self.word(self.wordings["contract_questions"]).replace("TOPIC", topic.replace("_", " "))
        return Document(name="Contract", text=text.lstrip()), question

    def problems(self) -> Iterator[Problem]:
        tasks: dict[str, Callable[[bool], tuple[Document, str]]] = {
            **{topic: partial(self.about_clause, topic) for topic in self.topics},
            "overruling": self.about_opinion,
            "contract_review": self.about_contract,
        }
        for task, write in tasks.items():
            seen: set[str] = set()
            while (number := len(seen)) < 2 * ROWS_PER_LABEL[self.split]:
                is_yes = number % 2 == 0
                document, question = write(is_yes)
                if document.text not in seen:
                    seen.add(document.text)
                    yield Problem(
                        id=f"{STARTER}/{task}/{self.split}-{number}",
                        task=task,
                        instructions=question,
                        documents=(document,),
                        label="Yes" if is_yes else "No",
                        split=self.split,
                    )


def starter_problems() -> list[Problem]:
    wordings = yaml.safe_load(files("recuse.data").joinpath("starter.yaml").read_text(encoding="utf-8"))
    return [problem for split in ROWS_PER_LABEL for problem in _Writer(wordings, split).problems()]
