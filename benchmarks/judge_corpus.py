"""The problems and responses that the embedded judge is measured on, as a tuning part and a held-out part.

No LAB run comes with its source documents. So a run is checked against the other runs on its task, which quote the same
sources, or against the other files that it delivered. The one task with documents has no runs, so its emails and its
spreadsheet, which were written from the other documents, stand in for responses.
"""

import random
from collections.abc import Iterator
from pathlib import Path

from recuse.data import lab, legalbench
from recuse.files import read_records, write_records
from recuse.formats.documents import read_documents
from recuse.profiles import load_settings
from recuse.records import Document, Problem, Response

ROOT = Path(__file__).parents[1]
ROWS_PER_TASK = 16
TUNING_TASKS = (
    "compare-trust-documents-against-client-instructions", "employment-agreement-playbook-escalation",
    "contract_nli_limited_use", "cuad_governing_law", "cuad_insurance", "diversity_1", "hearsay", "overruling",
)  # fmt: skip

Item = tuple[Problem, Response]


def in_part(problem: Problem, part: str) -> bool:
    return (problem.task.rpartition("/")[2] in TUNING_TASKS) == (part == "tuning")


def _item(problem: Problem, work: Document, sources: list[Document]) -> Item:
    problem = problem.model_copy(update={"id": f"{problem.id}/{work.name}", "documents": tuple(sources)})
    return problem, Response(problem_id=problem.id, model=work.name, text=work.text)


def memos(data: Path, part: str) -> Iterator[Item]:
    problems = [problem for problem in lab.read_tasks(data / "lab", "lab") if in_part(problem, part)]
    runs = lab.read_responses(data / "lab", problems)
    for problem in problems:
        pool = [Document(name=run.model, text=run.text) for run in runs if run.problem_id == problem.id]
        if len(pool) == 1:
            (output,) = (data / "lab/results" / problem.task.rpartition("/")[2]).glob("*/output")
            pool, _ = read_documents(output)
        works = pool or [d for d in problem.documents if ".eml" in d.name or "deviation" in d.name]
        for work in works:
            yield _item(problem, work, [other for other in pool or problem.documents if other != work])


def answers(data: Path, part: str, cache: Path) -> Iterator[Item]:
    """SmolLM2-360M-Instruct's reasoned answers to LegalBench's rows, where it is right."""
    rows = [row for row in legalbench.read_folder(data / "legalbench", "lb") if len(str(row.documents)) < 1500]
    random.Random(0).shuffle(rows)
    tasks = sorted({row.task for row in rows})
    chosen = [row for task in tasks for row in [row for row in rows if row.task == task][:ROWS_PER_TASK]]
    if not cache.exists():
        from recuse.training.policy import Policy

        overrides = {
            "model": {"name": "HuggingFaceTB/SmolLM2-360M-Instruct"},
            "prompt": {"worked_examples": True, "max_new_tokens": 64},
        }
        settings = load_settings(ROOT / "configs", "default", overrides)
        write_records(cache, Policy(settings.model, settings.prompt).answer(chosen, "360M"))
    for problem, response in zip(chosen, read_records(cache, Response), strict=True):
        if in_part(problem, part) and response.text.endswith(f"Answer: {problem.label}"):
            yield problem, response
