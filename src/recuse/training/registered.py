"""An adapter from MLflow's registry, asked as it was in training."""

from pathlib import Path
from typing import Any

import pandas as pd

from recuse.config import Settings
from recuse.diagnostics.answers import parse_answer
from recuse.files import read_record
from recuse.records import YES_NO, Document, Problem
from recuse.training.policy import Policy


class Registered:
    def __init__(self, folder: Path) -> None:
        self.settings = read_record(folder / "settings.json", Settings)
        self.policy = Policy(self.settings.model, self.settings.prompt, folder)

    def predict(self, model_input: Any, params: Any = None) -> Any:
        problems = [_problem(number, row) for number, row in enumerate(model_input.to_dict("records"), 1)]
        texts = [response.text for response in self.policy.answer(problems, "model")]
        answers = [
            parse_answer(text, p.choices) if p.choices else None for text, p in zip(texts, problems, strict=True)
        ]
        return pd.DataFrame({"completion": texts, "answer": answers}, dtype=object)


def _problem(number: int, row: dict[str, Any]) -> Problem:
    document, choices = row.get("document"), row.get("choices", YES_NO)
    return Problem(
        id=f"row {number}",
        task="",
        instructions=row["question"],
        documents=(Document(name="Document", text=document),) if isinstance(document, str) else (),
        choices=tuple(choices) if pd.api.types.is_list_like(choices) else YES_NO,
    )


def _load_pyfunc(path: str) -> Registered:
    """MLflow calls this by name."""
    return Registered(Path(path))
