"""LegalBench's yes/no tasks, from the Hugging Face hub or from a folder of tasks."""

import logging
import re
from collections import defaultdict
from collections.abc import Sequence
from importlib.resources import files
from itertools import dropwhile
from pathlib import Path
from typing import NamedTuple

import yaml

from recuse.data.questions import yes_or_no
from recuse.data.splits import prompt_key
from recuse.errors import BadInput, RecuseError
from recuse.formats.tables import column_key, read_table, read_text
from recuse.records import YES_NO, Document, Problem, digest

logger = logging.getLogger(__name__)

HUB_REPOSITORY = "nguha/legalbench"
PARTS = ("train", "test")

_PLACEHOLDER = re.compile(r"\{\{\s*([^{}]+?)\s*\}\}")
_SOURCE = re.compile(r"(?:(\w+): *)?\{\{(text|contract)\}\}")
_ANSWER_CUE = re.compile(r"\n(?:\w+[:?])\s*$")
_FORMAT_ADVICE = re.compile(r" ?Answer (?:them as either )?\"?Yes\"? or \"?No\"?\.", re.IGNORECASE)

Rows = list[tuple[str, dict[str, str]]]
"""Each row's origin and cells."""


class Template(NamedTuple):
    """A task's prompt without its worked examples, which are rows of the task itself."""

    instructions: str
    source_name: str
    source_column: str | None

    @classmethod
    def parse(cls, prompt: str) -> "Template":
        first, *rest = re.split(r"\n\s*\n", prompt.strip())
        if not _PLACEHOLDER.search(first):
            rest = list(dropwhile(lambda block: not _PLACEHOLDER.search(block), rest))
        text = _ANSWER_CUE.sub("", "\n".join([first, *rest]))
        source = _SOURCE.search(text)
        lines = _FORMAT_ADVICE.sub("", _SOURCE.sub("", text, count=1)).splitlines()
        instructions = "\n".join(line.strip() for line in lines if line.strip())
        if source is None:
            return cls(instructions, "", None)
        return cls(instructions, {"Q": "Facts", None: "Document"}.get(source[1], source[1]), source[2])

    def problem(self, dataset: str, task: str, origin: str, cells: dict[str, str]) -> Problem:
        """Only the columns that the prompt names reach it: some of the others give the answer away."""

        def cell(column: str) -> str:
            if not cells.get(column_key(column)):
                raise BadInput(f"{origin}: rule schema: the prompt needs {column}, which is missing or empty.")
            return cells[column_key(column)]

        instructions = _PLACEHOLDER.sub(lambda slot: cell(slot[1]), self.instructions)
        source = cell(self.source_column) if self.source_column else ""
        return Problem(
            id=f"{dataset}/{task}/{digest(instructions, source)[:12]}",
            task=task,
            instructions=instructions,
            documents=(Document(name=self.source_name, text=source),) if source else (),
            label=yes_or_no(cells["answer"]),
            document_id=cells.get("document_name") or None,
            origin=origin,
        )


def task_folders(folder: Path, tasks: Sequence[str]) -> list[Path]:
    found = {prompt.parent.name: prompt.parent for prompt in sorted(folder.glob("*/base_prompt.txt"))}
    if not found:
        raise BadInput(f"{folder} holds no task: each is a folder with base_prompt.txt, train.tsv and test.tsv.")
    if missing := [task for task in tasks if task not in found]:
        raise BadInput(f"{folder} has no task {', '.join(missing)}. It has: {', '.join(found)}.")
    return [found[task] for task in tasks or found]


def read_folder(folder: Path, dataset: str, tasks: Sequence[str] = ()) -> list[Problem]:
    problems = []
    for task in task_folders(folder, tasks):
        prompt = read_text(task / "base_prompt.txt")
        slots = set(map(column_key, _PLACEHOLDER.findall(prompt)))
        tables = [path for part in PARTS if (path := task / f"{part}.tsv").exists()]
        rows = [
            (f"{task.name}/{path.name}, row {row.number}", row.cells)
            for path in tables
            for row in read_table(path, ["answer"], optional=slots)
        ]
        problems += _task_problems(dataset, task.name, prompt, rows)
    return _without_repeats(problems)


def read_hub(dataset: str, tasks: Sequence[str] = (), repository: str = HUB_REPOSITORY) -> list[Problem]:
    from datasets import load_dataset

    prompts = yaml.safe_load(files("recuse.data").joinpath("legalbench.yaml").read_text(encoding="utf-8"))
    if unknown := [task for task in tasks if task not in prompts]:
        raise BadInput(
            f"The hub has no prompts, and recuse has none for {', '.join(unknown)}. Use --from with a folder "
            f"that has the task's base_prompt.txt, or choose among: {', '.join(prompts)}."
        )
    problems = []
    for task in tasks or prompts:
        try:
            parts = load_dataset(repository, task)
        except (OSError, ValueError) as error:
            raise RecuseError(f"Cannot load {task} from {repository}: {error} Or use --from DIR.") from error
        rows = [
            (f"{task}/{part}, row {number}", {column_key(k): str(v or "").strip() for k, v in cells.items()})
            for part in PARTS
            for number, cells in enumerate(parts.get(part, ()), 1)
        ]
        problems += _task_problems(dataset, task, prompts[task], rows)
    return _without_repeats(problems)


def _task_problems(dataset: str, task: str, prompt: str, rows: Rows) -> list[Problem]:
    if not rows:
        raise BadInput(f"{task}: rule not_empty: train.tsv and test.tsv hold no rows.")
    if not _PLACEHOLDER.search(prompt):
        raise BadInput(f"{task}/base_prompt.txt has no {{{{column}}}} to fill.")
    if 2 * sum(cells["answer"].capitalize() in YES_NO for _, cells in rows) < len(rows):
        logger.warning("%s is left out: it is not a yes/no task.", task)
        return []
    template = Template.parse(prompt)
    return [template.problem(dataset, task, *row) for row in rows]


def _without_repeats(problems: list[Problem]) -> list[Problem]:
    """LegalBench repeats some questions, a few with both labels, and its users cannot mend it."""
    copies = defaultdict(list)
    for problem in problems:
        copies[prompt_key(problem)].append(problem)
    kept, conflicting = [], 0
    for same in copies.values():
        labels = {problem.label for problem in same}
        if labels == set(YES_NO):
            conflicting += len(same)
        else:
            kept += same[:1] if len(labels) == 1 else same
    if repeats := len(problems) - len(kept) - conflicting:
        logger.warning("Left out %d rows that repeat another.", repeats)
    if conflicting:
        logger.warning("Left out %d rows whose question appears with both labels.", conflicting)
    return kept
