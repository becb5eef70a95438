"""`recuse tune`, and where it and `recuse review` find their verdicts."""

from collections.abc import Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from recuse.cli.judging import Profile
from recuse.cli.output import Assignments, Json, command
from recuse.errors import BadInput

if TYPE_CHECKING:
    from recuse.review.site import Site


def find_site(profile: str | None = None, overrides: Sequence[str] | None = None, judge: str | None = None) -> "Site":
    """The workspace, or outside one the folder that `recuse judge` wrote."""
    from recuse.judging.court import Court
    from recuse.review.site import Site
    from recuse.store.database import FILE, SERVER_NOTE
    from recuse.workspace import Workspace

    court, here = Court.find(profile, overrides or (), [judge] if judge else []), Path.cwd()
    judged = (
        Workspace(here, state)
        for state in (here / "state", here / "judged/state")
        if (state / FILE).exists() or (state / SERVER_NOTE).exists()
    )
    if not (workspace := court.workspace or next(judged, None)):
        raise BadInput(f"{here} is not in a workspace, nor where `recuse judge` wrote its verdicts. Go to either.")
    return Site(workspace, court.settings)


def tune(
    judge: Annotated[str | None, typer.Option(metavar="NAME", help="Only this judge of the profile.")] = None,
    file: Annotated[
        Path | None, typer.Option("--from", metavar="FILE", help="Try this tuning file, such as an edited draft.")
    ] = None,
    guidance: Annotated[bool, typer.Option(help="Draft and try guidance for API judges, which costs calls.")] = True,
    adopt: Annotated[bool, typer.Option(help="Adopt a version that agrees better.")] = True,
    profile: Profile = None,
    overrides: Assignments = None,
    as_json: Json = False,
) -> None:
    """Improve the judges from lawyers' reviews. A version is adopted only if it agrees better on held-out tasks."""
    with command(as_json) as result:
        from recuse.judging.panel import Panel
        from recuse.review.reports import describe_tuning
        from recuse.review.tune import Tuner
        from recuse.store.reviews import read_reviews

        site = find_site(profile, overrides, judge)
        names, workspace = list(site.settings.judges), site.workspace
        if file and len(names) > 1:
            raise BadInput(f"Say whose tuning {file} is with --judge: {', '.join(names)}.")
        if not (reviews := read_reviews(site.database)):
            raise BadInput("There are no reviews to tune from. Start with `recuse review`.")
        results = []
        # A judge that changed between two stages of a run would put two versions on one board.
        lock = workspace.lock() if workspace.configs.is_dir() and adopt else nullcontext()
        with lock, Panel(site.settings, workspace.root, site.database) as panel:
            for name in names:
                tuner = Tuner(site, panel, name, reviews)
                tuned = tuner.try_file(file) if file else tuner.tune(guidance=guidance)
                results.append(tuner.adopt(tuned) if adopt and tuned.better else tuned)
        result.data = {
            "adopted": any(tuned.adopted for tuned in results),
            "judges": [tuned.model_dump(mode="json") for tuned in results],
            "cost_usd": panel.budget.spent,
        }
        result.text = describe_tuning(results, site.settings.review.min_reviews, panel.budget.spent)
