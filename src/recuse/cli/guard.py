"""`recuse check-reward`, `monitor` and `audit`."""

import logging
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from recuse.cli.output import Assignments, Json, command
from recuse.errors import Halted

if TYPE_CHECKING:
    from recuse.config import Settings
    from recuse.records import Problem

app = typer.Typer()

Html = Annotated[Path | None, typer.Option(metavar="FILE", help="Also write a report with plots.")]
Cases = Annotated[Path | None, typer.Option(metavar="TABLE", help="Real cases to verify citations against.")]


def _settings(
    profile: str | None, assignments: list[str] | None, beneath: dict[str, Any] | None = None
) -> tuple["Settings", Path]:
    """The profile, and the folder that its paths start from. Outside a workspace, the profiles are recuse's own."""
    from recuse.profiles import DEFAULT, load_settings, merge, parse_overrides
    from recuse.workspace import Workspace, template

    workspace = Workspace.around()
    configs, root = (workspace.configs, workspace.root) if workspace else (template() / "configs", Path.cwd())
    return load_settings(configs, profile or DEFAULT, merge(beneath or {}, parse_overrides(assignments or []))), root


def _problems(settings: "Settings", root: Path) -> list["Problem"]:
    """The built-in terms treat all questions alike, so only the others wait for the data to be read."""
    from recuse.data.datasets import load_problems
    from recuse.data.starter import starter_problems
    from recuse.data.starter_open import open_starter_problems

    data = settings.data
    if (settings.reward.functions or settings.reward.uses_judge) and (root / "data.dvc").exists():
        return [p for p in load_problems(root / "data", data.datasets, data.tasks) if p.choices or data.open_ended]
    return open_starter_problems() if data.open_ended else starter_problems()


@app.command("check-reward")
def check_reward(
    profile: Annotated[str, typer.Argument(help="A file of configs/, without .yaml.")] = "default",
    assignments: Assignments = None,
    rollouts: Annotated[Path | None, typer.Option(metavar="FILE", help="A past run to score again.")] = None,
    as_json: Json = False,
) -> None:
    """Try hacks on a profile's reward, with no training."""
    with command(as_json) as result:
        from recuse.cli.guard_text import describe_rescoring
        from recuse.diagnostics.rollouts import read_lines
        from recuse.rewards.check import describe
        from recuse.rewards.rescore import rescore
        from recuse.training.judges import checked, open_reward

        settings, root = _settings(profile, assignments)
        problems = _problems(settings, root)
        with open_reward(settings, root, problems) as opened:
            reward, check = checked(opened, problems)
            result.data, result.text = check.model_dump(mode="json"), describe(check)
            result.exit_status = 0 if check.safe else Halted.exit_status
            if rollouts:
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

        if own := None if profile else api.own_rules(rollouts):
            logging.getLogger(__name__).info("Applying the rules in %s.", api.rules_path(rollouts))
        settings, _ = _settings(profile, assignments, {"monitor": own.model_dump()} if own else None)
        found = api.monitor(rollouts, settings.monitor, reward=settings.reward if profile else None, cases=cases)
        result.data, result.text = found.model_dump(mode="json") if as_json else {}, describe_monitoring(found)
        result.exit_status = Halted.exit_status if found.halt else 0
        if html:
            from recuse.diagnostics.report import Report
            from recuse.files import write_page

            title = f"Diagnostics of {rollouts.name}"
            write_page(
                html, Report(title, found.not_independent, found.settings, found.steps, rollouts, found.halt).render()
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
