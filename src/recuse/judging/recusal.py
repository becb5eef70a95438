"""A judge never sits on a match-up that involves one of its labs."""

import random
from collections.abc import Mapping, Sequence
from itertools import combinations
from pathlib import PurePosixPath

from recuse.config import Settings
from recuse.errors import BadInput

Labs = frozenset[str]
CHECKPOINT = "checkpoint"


def labs_of(model: str, known: Mapping[str, Sequence[str]]) -> Labs:
    by_name = {name.casefold(): labs for name, labs in known.items()}
    labs = by_name.get(model.casefold()) or by_name.get(model.casefold().partition("/")[0])
    if not labs:
        raise BadInput(
            f"labs: no lab is known for {model}, so no judge can be shown to be free of it. "
            f'Add `"{model}": [LAB]` under `labs` in the profile.'
        )
    return frozenset(lab.casefold() for lab in labs)


def base_name(settings: Settings) -> str:
    return PurePosixPath(settings.model.name).name


class Bench:
    """The configured judges, and which of them are free for each pair of contestants."""

    def __init__(self, settings: Settings) -> None:
        self._judges = settings.judges
        self.seed = settings.judge_seed
        self.judge_labs = {
            name: Labs().union(*(labs_of(model, settings.labs) for model in judge.models))
            for name, judge in settings.judges.items()
        }
        base_labs = labs_of(settings.model.name, settings.labs)
        self.model_labs = {CHECKPOINT: base_labs, base_name(settings): base_labs}
        for name, contestant in settings.contestants.items():
            if name in self.model_labs:
                raise BadInput(f"contestants.{name}: the base model or its checkpoint has that name. Rename it.")
            self.model_labs[name] = labs_of(contestant.model, settings.labs) if contestant.model else Labs()
        self._free = {frozenset(pair): self._free_judges(*pair) for pair in combinations(self.model_labs, 2)}

    def judge_for(self, problem_id: str, model_a: str, model_b: str) -> str:
        draw = random.Random(repr((self.seed, problem_id, sorted([model_a, model_b]))))
        return draw.choice(self._free[frozenset([model_a, model_b])])

    def _free_judges(self, model_a: str, model_b: str) -> list[str]:
        interested = self.model_labs[model_a] | self.model_labs[model_b]
        free = [name for name, labs in sorted(self.judge_labs.items()) if not labs & interested]
        if not free:
            raise BadInput(
                f"judges: every judge is recused from {model_a} against {model_b}. "
                f"Add one from a lab other than {', '.join(sorted(interested))}."
            )
        return [name for name in free if not self._judges[name].reserve] or free
