"""Validates the data, splits it, and applies the profile's caps."""

import json
import logging
from functools import cache

from recuse.data.datasets import load_problems
from recuse.data.splits import Selection, assign_splits, select
from recuse.data.validation import validate
from recuse.errors import BadInput
from recuse.files import write_records, write_text
from recuse.records import Problem
from recuse.stages.context import Stage

logger = logging.getLogger(__name__)


def run(stage: Stage) -> None:
    data, outputs = stage.settings.data, stage.outputs
    loaded = _trainable(load_problems(stage.workspace.data, data.datasets, data.tasks), data.open_ended)
    problems = assign_splits(loaded, data.heldout_share, data.split_seed)
    validate(problems, "data/", splits=True, docs=outputs.data_docs)

    # Imported here, so that bad data is reported without the wait for torch.
    from recuse.training.chat import Chat
    from recuse.training.preflight import check_devices, check_memory

    check_devices(stage.settings)
    chat = Chat(stage.settings.model.name, stage.settings.prompt)

    @cache
    def tokens(problem: Problem) -> int:
        return len(chat.prompt_ids(problem))

    def fits(problem: Problem) -> bool:
        return tokens(problem) <= data.max_prompt_tokens

    tasks = {problem.task for problem in problems}
    selections, kept = {}, []
    for split, path, total, per_task in (
        ("train", outputs.train_rows, data.max_train_rows, data.max_train_rows_per_task),
        ("heldout", outputs.heldout_rows, data.max_heldout_rows, data.max_heldout_rows_per_task),
    ):
        rows, selection = select([p for p in problems if p.split == split], fits, total, per_task, data.split_seed)
        _report(split, selection, tasks, data.max_prompt_tokens)
        # Origins hold row numbers, and an edit that only moves rows must not retrain.
        write_records(path, (row.model_copy(update={"origin": ""}) for row in rows))
        selections[split] = selection.model_dump()
        kept += rows
    validate(kept, "the rows within the profile's limits", splits=True)
    check_memory(stage.settings, max(tokens(row) for row in kept if row.split == "train"))
    write_text(outputs.selection, json.dumps(selections, indent=2) + "\n")
    stage.run.log_metrics(selections)
    stage.run.attach(outputs.selection, outputs.data_docs)


def _trainable(problems: list[Problem], open_ended: bool) -> list[Problem]:
    """An open-ended task has no answer line for the built-in rewards to score."""
    if open_ended:
        return problems
    kept = [problem for problem in problems if problem.choices]
    advice = "To train on them, use a profile like `rubric`. To rank models on them, use `recuse judge`."
    if not kept:
        raise BadInput(
            f"The chosen data holds only open-ended tasks ({len(problems):,}), and data.open_ended is false. {advice}"
        )
    if left_out := len(problems) - len(kept):
        logger.warning("data.open_ended is false, so open-ended tasks are not used: %d left out. %s", left_out, advice)
    return kept


def _report(split: str, selection: Selection, tasks: set[str], max_tokens: int) -> None:
    parts = [f"{split}: {selection.kept:,} of {selection.available:,} rows"]
    if selection.too_long:
        parts.append(f"{selection.too_long:,} left out for a prompt over data.max_prompt_tokens ({max_tokens})")
    if capped := selection.available - selection.kept - selection.too_long:
        parts.append(f"{capped:,} left out by the profile's cap on rows")
    if absent := sorted(task for task in tasks if not selection.kept_by_task.get(task)):
        parts.append(f"none from {', '.join(absent)}")
    logger.info("; ".join(parts))
