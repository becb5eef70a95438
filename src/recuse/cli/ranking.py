"""`recuse rank`, `agree`, `bias` and `rebuild`."""

from pathlib import Path
from typing import Annotated

import typer

from recuse.cli.output import Json, command
from recuse.errors import BadInput

app = typer.Typer()

_LABS = "A table with model and lab, which lists the judges too."
Votes = Annotated[
    Path, typer.Argument(metavar="VOTES", help="A table with task, model_a, model_b, winner and rater, or verdicts.")
]
Raters = Annotated[list[str] | None, typer.Option("--rater", metavar="NAME", help="Only this rater. Can be repeated.")]
Versions = Annotated[
    list[str] | None,
    typer.Option("--rater-version", metavar="VERSION", help="The version to keep, of a rater with several."),
]
Mix = Annotated[bool, typer.Option("--mix-versions", help="Pool the versions of a rater.")]
Axis = Annotated[str | None, typer.Option(metavar="NAME", help="The votes on this axis, in place of the overall ones.")]
Page = Annotated[Path | None, typer.Option("--html", metavar="FILE", help="Also write the leaderboard page.")]


def _check_page(page: Path | None) -> None:
    if page and page.suffix.lower() not in (".html", ".htm"):
        raise BadInput(f"--html {page}: the page's name must end in .html, so that it overwrites no data.")


@app.command()
def rank(
    votes: Votes,
    raters: Raters = None,
    labs: Annotated[
        Path | None, typer.Option(metavar="TABLE", help=f"{_LABS} Leaves out their votes on their own labs.")
    ] = None,
    base: Annotated[
        list[str] | None, typer.Option(metavar="MODEL=BASE", help="Report a checkpoint's gain. Can be repeated.")
    ] = None,
    suggest: Annotated[int, typer.Option("--next", min=0, metavar="N", help="Name the N pairs to judge next.")] = 0,
    page: Page = None,
    prior_games: Annotated[float, typer.Option(help="Drawn games that keep a perfect record's rating finite.")] = 1.0,
    versions: Versions = None,
    mix_versions: Mix = False,
    as_json: Json = False,
) -> None:
    """Rate models from pairwise votes, with intervals that treat the task as the unit."""
    with command(as_json) as result:
        from recuse.ranking import api
        from recuse.ranking.text import ranking_text

        _check_page(page)
        if malformed := [pair for pair in base or () if "=" not in pair]:
            raise BadInput(f"--base {malformed[0]}: write it as MODEL=BASE.")
        ranking = api.rank(
            votes,
            raters=raters or (),
            labs=labs,
            bases=dict(pair.split("=", 1) for pair in base or ()),
            suggest=suggest,
            prior_games=prior_games,
            versions=versions or (),
            mix_versions=mix_versions,
            html=page,
        )
        result.data = ranking.model_dump(mode="json")
        result.text = ranking_text(ranking) + (f"\n\nThe page is {page}" if page else "")


@app.command()
def agree(
    votes: Votes,
    raters: Raters = None,
    judge: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="A judge to try on the others' panel. Can be repeated.")
    ] = None,
    pool: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="A rater that stands for several people. Can be repeated.")
    ] = None,
    top: Annotated[int, typer.Option(metavar="N", help="Also measure among this many of the best models.")] = 3,
    axis: Axis = None,
    versions: Versions = None,
    mix_versions: Mix = False,
    as_json: Json = False,
) -> None:
    """Measure how far raters agree, and what a judge does to a panel."""
    with command(as_json) as result:
        from recuse.ranking import api
        from recuse.ranking.text import agreement_text

        agreement = api.agree(
            votes,
            raters=raters or (),
            judges=judge or (),
            pools=pool or (),
            top=top,
            axis=axis,
            versions=versions or (),
            mix_versions=mix_versions,
        )
        result.data, result.text = agreement.model_dump(mode="json"), agreement_text(agreement)


@app.command()
def bias(
    votes: Votes,
    labs: Annotated[Path, typer.Option(metavar="TABLE", help=f"{_LABS} A rater that it omits is a person.")],
    raters: Raters = None,
    axis: Axis = None,
    versions: Versions = None,
    mix_versions: Mix = False,
    as_json: Json = False,
) -> None:
    """Measure each judge's taste for first position, for length and for its own lab."""
    with command(as_json) as result:
        from recuse.ranking import api
        from recuse.ranking.text import bias_text

        found = api.bias(
            votes, labs, raters=raters or (), axis=axis, versions=versions or (), mix_versions=mix_versions
        )
        result.data, result.text = found.model_dump(mode="json"), bias_text(found)


@app.command()
def rebuild(
    folder: Annotated[
        Path, typer.Argument(metavar="DIR", help="A board's folder, such as state/published/default/latest.")
    ],
    page: Page = None,
    as_json: Json = False,
) -> None:
    """Rate a published board's verdicts again. Fails if the result is not the board."""
    with command(as_json) as result:
        from recuse.ranking.editions import rebuild_edition
        from recuse.ranking.text import ranking_text

        _check_page(page)
        board, changed = rebuild_edition(folder, page)
        result.data = {"matches": not changed, "differences": changed, **board.model_dump(mode="json")}
        ending = (
            f"This differs from the stored board in {len(changed)} places, first at {changed[0]}." if changed else ""
        )
        result.text = f"{ranking_text(board)}\n\n{ending or 'This matches the stored board.'}"
        result.exit_status = int(bool(changed))
