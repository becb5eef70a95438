"""Training and held-out rows.

A row's split depends on the seed and its own document alone. So a document's rows stay together, across
tasks too, and no row changes sides when others are added.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from functools import lru_cache
from itertools import chain, islice, zip_longest

from recuse.records import Problem, Split, Value, digest


class Selection(Value):
    available: int
    kept: int
    too_long: int
    """Rows that were drawn, and passed over because their prompt is longer than the limit."""
    kept_by_task: dict[str, int]


@lru_cache(maxsize=8)  # neighbouring tasks can share thousands of documents
def _normalised(*texts: str) -> str:
    return digest(*(" ".join(text.casefold().split()) for text in texts))


def prompt_key(problem: Problem) -> str:
    if not problem.choices:
        return _normalised(problem.instructions, text_key(problem), *problem.rubric)
    return _normalised(problem.instructions, *(document.text for document in problem.documents))


def text_key(problem: Problem) -> str:
    return _normalised(*[document.text for document in problem.documents] or [problem.instructions])


def document_key(problem: Problem) -> str:
    return _normalised(problem.document_id) if problem.document_id else text_key(problem)


def assign_splits(problems: Sequence[Problem], heldout_share: float, seed: int) -> list[Problem]:
    documents = [document_key(problem) for problem in problems]
    fixed = {document: p.split for document, p in zip(documents, problems, strict=True) if p.split}

    def drawn(document: str) -> Split:
        return "heldout" if int(digest(seed, document), 16) < heldout_share * 2**256 else "train"

    return [
        problem.model_copy(update={"split": problem.split or fixed.get(document) or drawn(document)})
        for document, problem in zip(documents, problems, strict=True)
    ]


def select(
    problems: Sequence[Problem], fits: Callable[[Problem], bool], total: int | None, per_task: int | None, seed: int
) -> tuple[list[Problem], Selection]:
    """Take rows from the tasks in turn, in a seeded order, until a cap is reached."""
    tasks = defaultdict(list)
    for problem in sorted(problems, key=lambda p: digest(seed, "order", prompt_key(p))):
        tasks[problem.task].append(problem)
    too_long = 0

    def is_usable(problem: Problem) -> bool:
        nonlocal too_long
        usable = fits(problem)
        too_long += not usable
        return usable

    turns = zip_longest(*(islice(filter(is_usable, tasks[task]), per_task) for task in sorted(tasks)))
    kept = list(islice(filter(None, chain.from_iterable(turns)), total))
    counts = Counter(problem.task for problem in kept)
    by_task = {task: counts[task] for task in sorted(tasks)}
    return kept, Selection(available=len(problems), kept=len(kept), too_long=too_long, kept_by_task=by_task)
