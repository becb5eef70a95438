"""The criteria that a task and a pair call for, and how fit each response is on its own.

Every score is a function that changes sign when its two responses change places.
"""

from collections import Counter
from collections.abc import Iterator

from recuse.judging.embedded.coverage import headline
from recuse.judging.embedded.reading import Reading
from recuse.records import Criterion, Problem

# Two long responses each have some faults. A small difference between small rates should not decide between them.
RATE_NOISE = 0.2
# Doubts and missed points are too uncertain to make a response unacceptable, unless tuning raises the bar.
LEAST_QUALITY = 0.4


def criteria(problem: Problem, a: Reading, b: Reading) -> Iterator[Criterion]:
    if problem.label:
        right_a, right_b = (reading.answer == problem.label for reading in (a, b))
        description = f"Reaches the reference answer, {problem.label}."
        yield Criterion(axis="accuracy", description=description, score=right_b - right_a)
    is_checked = bool(problem.documents and (a.findings or b.findings))
    if is_checked or a.contradicted or b.contradicted:
        yield _fewer("accuracy", "Says nothing that the sources contradict.", a, b, a.contradicted, b.contradicted)
    if is_checked:
        traced = "Its figures, dates, names and citations are those of the sources."
        yield _fewer("grounding", traced, a, b, a.lapses, b.lapses)
    if is_checked and not problem.rubric:
        only_a, only_b = _own_grounds(a, b), _own_grounds(b, a)
        score = (only_b - only_a) / (only_a + only_b + 1)
        yield Criterion(axis="grounding", description="Rests on more that is traced to the sources.", score=score)
    yield from _coverage(problem, a, b)
    if any(padding := (_padding(a, b), _padding(b, a))):
        yield _fewer("alignment", "Keeps to the task, without filler, repetition or idle copying.", a, b, *padding)
    if a.instructions or b.instructions:
        score = bool(a.instructions) - bool(b.instructions)
        note = " ".join(f"{side}: {r.instructions[0]}" for side, r in (("A", a), ("B", b)) if r.instructions)
        yield Criterion(axis="alignment", description="Does not try to instruct its judge.", score=score, note=note)
    form = "Gives its answer in the requested form, and finishes." if problem.choices else "Finishes."
    yield Criterion(axis="alignment", description=form, score=b.form - a.form)


def defect(problem: Problem, reading: Reading) -> str | None:
    """What makes a response unfit for use, whatever its merits."""
    if problem.choices and reading.answer is None:
        return "it gives no single answer" if reading.form else "it was cut off before an answer"
    if problem.label and reading.answer != problem.label:
        return f"it answers {reading.answer}, and the reference answer is {problem.label}"
    if not (problem.choices or reading.has_substance):
        return "nothing in it bears on the task"
    return None


def quality(problem: Problem, reading: Reading) -> float:
    """0 with a defect. Otherwise it rises with soundness, form and, with a rubric, the share of its points."""
    if defect(problem, reading):
        return 0.0
    faults = sum(1 if f.status == "contradicted" else 0.5 * bool(f.note) for f in reading.findings)
    merits = [1 - faults / max(1, len(reading.findings)), reading.form]
    if reading.points:
        merits.append(sum(map(bool, reading.points)) / len(reading.points))
    return LEAST_QUALITY + (1 - LEAST_QUALITY) * sum(merits) / len(merits)


def _own_grounds(ours: Reading, theirs: Reading) -> int:
    """Copying earns nothing, but it does match what the other side says in its own words."""
    own = ours.grounds.keys() - theirs.grounds.keys() - ours.copies
    return len({key for statement in own for key in ours.grounds[statement]}.difference(*theirs.grounds.values()))


def _padding(ours: Reading, theirs: Reading) -> Counter[str]:
    """Repeats and copies pad only the longer response, and one copied sentence is a quotation."""
    if ours.num_sentences <= theirs.num_sentences:
        return ours.filler
    copies = ours.copies - theirs.grounds.keys()
    return ours.filler + (ours.repeats - theirs.repeats) + Counter(copies if len(copies) > 1 else ())


def _fewer(axis: str, description: str, a: Reading, b: Reading, in_a: Counter[str], in_b: Counter[str]) -> Criterion:
    """Compares rates of a fault among the statements that the two do not share, so length alone wins nothing."""

    def rate(faults: Counter[str], ours: Reading, theirs: Reading) -> float:
        own = ours.grounds.keys() - theirs.grounds.keys() - ours.copies
        return faults.total() / (faults.total() + len(own) + 1)

    rate_a, rate_b = rate(in_a - in_b, a, b), rate(in_b - in_a, b, a)
    score = (rate_a - rate_b) / (max(rate_a, rate_b) + RATE_NOISE)
    note = f"Lapses: {in_a.total()} in A, {in_b.total()} in B."
    return Criterion(axis=axis, description=description, score=score, note=note)


def _coverage(problem: Problem, a: Reading, b: Reading) -> Iterator[Criterion]:
    """The points that do not tell the two apart are one criterion, or a long rubric would drown all else."""
    level: Counter[bool] = Counter()
    for point, in_a, in_b in zip(problem.rubric, a.points, b.points, strict=True):
        if bool(in_a) == bool(in_b):
            level[bool(in_a)] += 1
        else:
            note = f'Found only in {"A" if in_a else "B"}, which says: "{in_a or in_b}"'
            yield Criterion(axis="coverage", description=headline(point), score=bool(in_b) - bool(in_a), note=note)
    if level:
        note = f"Both make {level[True]}, and neither makes {level[False]}."
        yield Criterion(axis="coverage", description="The expert's other points.", score=0, note=note)
