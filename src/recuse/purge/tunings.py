"""What judges were taught from reviews of the dataset. A rule's weights hold no text, and stay."""

from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path

from recuse.errors import BadInput
from recuse.judging.tuning import Tuning, tuning_path
from recuse.profiles import load_settings
from recuse.purge.subject import TASK_CHARACTERS, Removal, Subject, counted
from recuse.workspace import Workspace


def tuning_files(workspace: Workspace) -> list[Path]:
    paths = {*workspace.configs.glob("tuning/*.yaml"), *workspace.state.glob("tuning/*.yaml")}
    attached = workspace.state.glob("mlflow-artifacts/*/artifacts/*.yaml")
    paths.update(path for path in attached if path.name != "settings.yaml")
    for profile in workspace.configs.glob("*.yaml"):
        with suppress(BadInput):
            judges = load_settings(workspace.configs, profile.stem).judges
            paths.update(tuning_path(name, judge, workspace.root) for name, judge in judges.items())
    return sorted(path for path in paths if path.is_file())


def scrubbed(workspace: Workspace, subject: Subject) -> Iterator[tuple[Path, Removal]]:
    for path in tuning_files(workspace):
        try:
            tuning = Tuning.read(path)
        except BadInput:
            continue
        examples = tuple(each for each in tuning.examples if each.task[:TASK_CHARACTERS] not in subject.own.tasks)
        # A model drafted the guidance from all the corrections at once, and may have quoted any of them.
        guidance = {} if subject.reviewed or examples != tuning.examples else tuning.guidance
        lost = counted(
            worked_example=len(tuning.examples) - len(examples), guidance_note=len(tuning.guidance) - len(guidance)
        )
        if lost:
            kept = Tuning(rule=tuning.rule, guidance=guidance, examples=examples)
            shown = path.relative_to(workspace.root) if path.is_relative_to(workspace.root) else path
            yield path, Removal("tunings", f"{lost} of {shown}", partial(kept.write, path))
