"""`recuse compare` and `judge`."""

import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from recuse.cli.output import Assignments, Json, Result, command
from recuse.errors import RecuseError

if TYPE_CHECKING:
    from recuse.judging.matches import Estimate

app = typer.Typer()

Profile = Annotated[str | None, typer.Option(help="The profile with the judges. By default, the last one run.")]
_JUDGE = "A judge of the profile, or PROVIDER:MODEL."


@app.command()
def compare(
    task: Annotated[Path, typer.Argument(help="A file of instructions, or a Legal Agent Benchmark task's folder.")],
    a: Annotated[Path, typer.Argument(help="A response: a file, a folder of files, or a run's folder.")],
    b: Annotated[Path, typer.Argument(help="The other response.")],
    documents: Annotated[Path | None, typer.Option(metavar="DIR", help="Sources to check claims against.")] = None,
    judge: Annotated[str | None, typer.Option(metavar="NAME", help=_JUDGE)] = None,
    profile: Profile = None,
    overrides: Assignments = None,
    full: Annotated[bool, typer.Option("--full", help="Show every criterion and finding.")] = False,
    as_json: Json = False,
) -> None:
    """Judge two responses to one task."""
    with command(as_json) as result:
        from recuse.judging import api
        from recuse.judging.report import describe

        verdict = api.compare(task, a, b, documents=documents, judge=judge, profile=profile, overrides=overrides or ())
        result.data = verdict.model_dump(mode="json")
        if verdict.outcome == "failed":
            _fail(result, f"There is no verdict ({verdict.cause}): {verdict.failure}")
        else:
            result.text = describe(verdict, full=full)


@app.command("judge")
def judge_all(
    tasks: Annotated[Path, typer.Argument(help="A table of tasks, a dataset, or a Legal Agent Benchmark folder.")],
    responses: Annotated[Path, typer.Argument(help="A table with task, model and response, or a folder of runs.")],
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Estimate the cost, and call nothing.")] = False,
    judge: Annotated[list[str] | None, typer.Option(metavar="NAME", help=f"{_JUDGE} Can be repeated.")] = None,
    output: Annotated[
        Path | None, typer.Option(metavar="DIR", help="For verdicts.jsonl and, outside a workspace, stored work.")
    ] = None,
    profile: Profile = None,
    overrides: Assignments = None,
    as_json: Json = False,
) -> None:
    """Judge every pair of responses to each task. A rerun pays for nothing twice."""
    with command(as_json) as result:
        from recuse.files import write_records
        from recuse.judging.api import open_matches
        from recuse.judging.court import Court
        from recuse.judging.matches import failures
        from recuse.judging.report import dollars

        court = Court.find(profile, overrides or (), judge or ())
        folder = output or (court.workspace.state / "judged" if court.workspace else Path("judged"))
        kept = folder if folder.exists() or not dry_run else None
        with open_matches(court, tasks, responses, kept, traced=not dry_run) as (matches, matchups, panel):
            if dry_run:
                _show_estimates(result, matches.estimate(matchups))
                return
            verdicts = matches.finished
            try:
                verdicts = matches.judge(matchups)
                causes = failures(verdicts)
            except RecuseError as error:
                _fail(result, str(error), error.exit_status)
            failed = sum(verdict.outcome == "failed" for verdict in verdicts)
            result.data |= {"judged": len(verdicts) - failed, "failed": failed, "cost_usd": panel.budget.spent}
        if result.exit_status:
            return
        write_records(path := folder / "verdicts.jsonl", verdicts)
        reused, flipped = len(verdicts) - len(matches.finished), sum(verdict.flipped for verdict in verdicts)
        result.data |= {"failures": causes, "reused": reused, "flipped": flipped, "verdicts": str(path)}
        result.text = (
            f"Judged {_matchups(len(verdicts) - failed)} ({reused:,} reused, {flipped:,} flipped with the order) "
            f"for {dollars(panel.budget.spent)}. " + f"{failed:,} failed: run again to retry them. " * bool(failed)
        ).strip() + f"\nRank them with: recuse rank {shlex.quote(str(path))}"


def _matchups(count: int) -> str:
    return f"{count:,} match-up{'s' * (count != 1)}"


def _fail(result: Result, message: str, status: int = 1) -> None:
    typer.echo(f"Error: {message}", err=True)
    result.data["error"], result.exit_status = message, status


def _show_estimates(result: Result, estimates: list["Estimate"]) -> None:
    from recuse.judging.report import dollars

    costs = [estimate.cost_usd for estimate in estimates]
    total, count = None if None in costs else sum(filter(None, costs)), sum(e.matchups for e in estimates)
    result.data = {"judged": 0, "failed": 0, "cost_usd": total, "dry_run": True, "matchups": count}
    result.data["judges"] = [estimate.model_dump() for estimate in estimates]
    lines = [
        f"{e.judge}: {_matchups(e.matchups)}, "
        + f"about {e.calls:,} calls with {e.input_tokens:,} tokens in and {e.output_tokens:,} out, " * bool(e.calls)
        + dollars(e.cost_usd)
        for e in estimates
    ]
    result.text = "\n".join([*lines, f"Estimate: {dollars(total)} for {_matchups(count)}. Nothing was sent."])
