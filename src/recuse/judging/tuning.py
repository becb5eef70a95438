"""What lawyers' corrections have taught a judge. It is part of the judge's version."""

from pathlib import Path
from typing import Literal, Self

import yaml

from recuse.config.judges import JudgeSettings
from recuse.errors import BadInput
from recuse.files import write_text
from recuse.judging.decision import Rule
from recuse.profiles import read_yaml
from recuse.records import Value, digest


class Example(Value):
    """A match-up as lawyers decided it, in excerpts."""

    task: str
    a: str
    b: str
    outcome: Literal["a", "b", "tie", "both_bad"]
    reasons: str = ""
    providers: tuple[str, ...] | None = None
    """Those of the problem that it quotes. A judge that is not among them is not shown it."""


class Tuning(Value):
    rule: Rule = Rule()
    guidance: dict[str, str] = {}  # noqa: RUF012
    """By axis. Only a judge that reads instructions can follow this and the examples."""
    examples: tuple[Example, ...] = ()

    @property
    def fingerprint(self) -> str:
        return digest(self.model_dump())[:16]

    @classmethod
    def read(cls, path: Path) -> Self:
        if not path.is_file():
            raise BadInput(f"There is no tuning file at {path}.")
        return read_yaml(path, cls)

    def write(self, path: Path) -> None:
        write_text(path, yaml.safe_dump(self.model_dump(mode="json"), sort_keys=False, allow_unicode=True))


def tuning_path(name: str, settings: JudgeSettings, root: Path) -> Path:
    return root / (settings.tuning or f"configs/tuning/{name}.yaml")


def tuning_of(name: str, settings: JudgeSettings, root: Path) -> Tuning:
    path = tuning_path(name, settings, root)
    if settings.tuning and not path.exists():
        raise BadInput(f"judges.{name}.tuning: there is nothing at {path}. Run `recuse tune`, or remove that key.")
    return Tuning.read(path) if path.exists() else Tuning(rule=Rule(tie_margin=settings.tie_margin))
