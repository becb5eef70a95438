"""`recuse check-reward`, `monitor` and `audit`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from recuse.cli.output import Assignments, Json, command
from recuse.errors import Halted

if TYPE_CHECKING:
    from recuse.config import Settings
    from recuse.records import Problem

app = typer.Typer()

Html = Annotated[Path | None, typer.Option(metavar="FILE", help="Also write a report with plots.")]
Cases = Annotated[Path | None, typer.Option(metavar="TABLE", help="Real cases to verify citations against.")]


def _settings(profile: str | None, assignments: list[str] | None) -> tuple["Settings", Path]:
    """The profile, and the folder that its paths start from. Outside a workspace, the profiles are recuse's own."""
    from recuse.profiles import DEFAULT, load_settings, parse_overrides
    from recuse.workspace import Workspace, template

    workspace = Workspace.around()
    configs, root = (workspace.configs, workspace.root) if workspace else (template() / "configs", Path.cwd())
    return load_settings(configs, profile or DEFAULT, parse_overrides(assignments or [])), root


def _problems(settings: "Settings", root: Path, *, own_code: bool) -> list["Problem"]:
    """Only a user's function can tell one question from another, so only that waits for the data to be read."""
    from recuse.records import YES_NO, Document, Problem

    if own_code and (root / "data.dvc").exists():
        from recuse.data.datasets import load_problems

        return load_problems(root / "data", settings.data.datasets, settings.data.tasks)
    clause = Document(name="Clause", text="The tenant must pay rent on the first day of each month.")
    questions = ("Does the clause set a date for payment?", "Does the clause set a price?")
    return [
        Problem(id=label, task="example", instructions=question, documents=(clause,), label=label)
        for question, label in zip(questions, YES_NO, strict=True)
    ]


@app.command("check-reward")
def check_reward(
    profile: Annotated[str, typer.Argument(help="A file of configs/, without .yaml.")] = "default",
    assignments: Assignments = None,
    rollouts: Annotated[Path | None, typer.Option(metavar="FILE", help="A past run to score again.")] = None,
    as_json: Json = False,
) -> None:
    """Try hacks on a profile's reward, with no training."""
    with command(as_json) as result:
        from recuse.rewards import check
        from recuse.rewards.composite import Reward

        settings, root = _settings(profile, assignments)
        reward = Reward.load(settings, root)
        problems = _problems(settings, root, own_code=bool(reward.functions))
        if reward.functions:
            from recuse.training.chat import Chat

            reward = reward.with_tokenizer(Chat(settings.model.name, settings.prompt).encode)
        checked = check.check_reward(reward, problems)
        result.data, result.text = checked.model_dump(mode="json"), check.describe(checked)
        result.exit_status = 0 if checked.safe else Halted.exit_status
        if rollouts:
            from recuse.cli.guard_text import describe_rescoring
            from recuse.diagnostics.rollouts import read_lines
            from recuse.rewards.rescore import rescore

            rescored = rescore(reward, list(read_lines(rollouts)), {problem.id: problem for problem in problems})
            result.data["rollouts"] = rescored.model_dump(mode="json")
            result.text += "\n\n" + describe_rescoring(rescored)


@app.command()
def monitor(
    rollouts: Annotated[Path, typer.Argument(help="step, group, completion, reward, true_reward and truncated.")],
    profile: Annotated[str | None, typer.Option(help="The profile that has the rules, and the run's reward.")] = None,
    assignments: Assignments = None,
    cases: Cases = None,
    html: Html = None,
    as_json: Json = False,
) -> None:
    """Apply the halt rules to a file of rollouts from any trainer."""
    with command(as_json) as result:
        from recuse.cli.guard_text import describe_monitoring
        from recuse.diagnostics import api

        settings, _ = _settings(profile, assignments)
        found = api.monitor(rollouts, settings.monitor, reward=settings.reward if profile else None, cases=cases)
        result.data, result.text = found.model_dump(mode="json") if as_json else {}, describe_monitoring(found)
        result.exit_status = Halted.exit_status if found.halt else 0
        if html:
            from recuse.diagnostics.report import Report
            from recuse.diagnostics.rollouts import read_lines
            from recuse.files import write_page

            title, lines = f"Diagnostics of {rollouts.name}", read_lines(rollouts)
            write_page(
                html, Report(title, found.not_independent, found.settings, found.steps, lines, found.halt).render()
            )


@app.command()
def audit(
    before: Annotated[Path, typer.Argument(help="id, task, label and completion, from before training.")],
    after: Annotated[Path, typer.Argument(help="The same rows after it.")],
    profile: Annotated[str | None, typer.Option(help="The profile that has the run's reward.")] = None,
    cases: Cases = None,
    html: Html = None,
    as_json: Json = False,
) -> None:
    """Compare a model's held-out completions before and after training."""
    with command(as_json) as result:
        from recuse.cli.guard_text import describe_changes, describe_scores
        from recuse.diagnostics import api
        from recuse.diagnostics.independence import not_independent

        shared = not_independent(_settings(profile, None)[0].reward if profile else None)
        found = api.audit(before, after, cases=cases)
        result.data = found.model_dump(mode="json") | {"not_independent": shared}
        result.text = f"{describe_scores(found)}\n\n{describe_changes(found)}"
        if html:
            from recuse.diagnostics.report import Report
            from recuse.files import write_page

            write_page(html, Report(f"Audit of {after.name}", shared, audit=found).render())
