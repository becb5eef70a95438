"""`recuse review` and its commands."""

import logging
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from recuse.cli.judging import Profile
from recuse.cli.output import Assignments, Json, Result, command
from recuse.cli.tuning import find_site, tune
from recuse.errors import BadInput

if TYPE_CHECKING:
    from recuse.review.site import Site
    from recuse.store.reviewers import Reviewer

logger = logging.getLogger(__name__)

app = typer.Typer()
review = typer.Typer()
app.add_typer(review, name="review")
app.command()(tune)

Mode = Literal["assisted", "blind"]
Name = Annotated[str, typer.Argument(help="The reviewer's name.")]
Areas = Annotated[list[str] | None, typer.Option("--area", help="A practice area, or `all`. Can be repeated.")]
_MODE = "Whether they see the judge's view."
_STUDY = "Whether they may open the study page, which names the models."


@review.callback(invoke_without_command=True)
def serve(
    context: typer.Context,
    port: Annotated[int | None, typer.Option(min=0, max=65535, help="By default, 8765.")] = None,
    host: Annotated[str, typer.Option(help="The IP address to listen on.")] = "127.0.0.1",
    profile: Profile = None,
    overrides: Assignments = None,
    as_json: Json = False,
) -> None:
    """Serve the web app in which lawyers review the judges, or manage its reviewers."""
    if context.invoked_subcommand:
        if port is not None or profile or overrides or as_json:
            context.fail(f"Options go after `{context.invoked_subcommand}`.")
        return
    with command(as_json) as result:
        from recuse.review.background import Background
        from recuse.review.server import listen, server_for
        from recuse.review.site import DEFAULT_PORT
        from recuse.store.reviewers import Reviewer, Reviewers

        site = find_site(profile, overrides)
        with listen(site, host, DEFAULT_PORT if port is None else port) as listener:
            count, reviewers = sum(_queued(site).values()), Reviewers(site.database)
            server = server_for(site, Background(site))
            if not count:
                logger.warning("Nothing has been judged yet. Verdicts appear as `recuse run` or `judge` gives them.")
            if not reviewers.all():
                link = site.link(reviewers.add(Reviewer(name="Organiser", study=True)))
                logger.info("Sign in as the organiser with this link, which is shown once:\n  %s", link)
            logger.info(
                "Serving at %s. Match-ups: %s. Add lawyers with `recuse review add`.", site.address, f"{count:,}"
            )
            with suppress(KeyboardInterrupt):
                server.run([listener])
        result.data = {"url": site.address, "matchups": count}


def _queued(site: "Site") -> dict[str, int]:
    """Brings the queue up to date, and counts it by practice area."""
    from recuse.review.intake import take_in
    from recuse.review.pulled import store_pulled
    from recuse.stages.outputs import Outputs
    from recuse.store.queue import queued_areas

    files = Outputs(site.workspace)
    responses = files.contestant_responses, files.checkpoint_responses
    store_pulled(site.database, (files.contestant_verdicts, files.verdicts), files.heldout_rows, responses)
    take_in(site)
    return queued_areas(site.database)


def _areas(site: "Site", given: Sequence[str]) -> tuple[str, ...]:
    from recuse.formats.tables import column_key

    areas = tuple(dict.fromkeys(map(column_key, given)))
    if not areas or "all" in areas:
        return ()
    known = sorted(filter(None, _queued(site)))
    if unknown := [area for area in areas if area not in known]:
        logger.warning("No match-up is in %s yet. There are: %s.", ", ".join(unknown), ", ".join(known) or "no areas")
    return areas


def _described(reviewer: "Reviewer") -> str:
    notes = ["study page"] * reviewer.study + ["revoked"] * reviewer.revoked
    return f"{reviewer.name}: " + "; ".join([reviewer.mode, ", ".join(reviewer.areas) or "all areas", *notes])


def _show_link(result: Result, name: str, link: str) -> None:
    result.data = {"reviewer": name, "link": link}
    result.text = f"Send {name} this link, and nobody else. It is shown once.\n{link}"


@review.command()
def add(
    name: Name,
    mode: Annotated[Mode, typer.Option(help=_MODE)] = "assisted",
    areas: Areas = None,
    study: Annotated[bool, typer.Option("--study", help=_STUDY)] = False,
    as_json: Json = False,
) -> None:
    """Add a reviewer, and print their sign-in link."""
    with command(as_json) as result:
        from recuse.store.reviewers import Reviewer, Reviewers

        site = find_site()
        reviewer = Reviewer(name=name.strip(), mode=mode, areas=_areas(site, areas or ()), study=study)
        _show_link(result, reviewer.name, site.link(Reviewers(site.database).add(reviewer)))


@review.command()
def change(
    name: Name,
    mode: Annotated[Mode | None, typer.Option(help=_MODE)] = None,
    areas: Areas = None,
    study: Annotated[bool | None, typer.Option(help=_STUDY)] = None,
    as_json: Json = False,
) -> None:
    """Change a reviewer's mode, practice areas or access. Their link goes on working."""
    with command(as_json) as result:
        from recuse.store.queue import release
        from recuse.store.reviewers import Reviewers

        site = find_site()
        given: dict[str, Any] = {"mode": mode, "study": study, "areas": _areas(site, areas) if areas else None}
        reviewer = Reviewers(site.database).change(name, **{k: v for k, v in given.items() if v is not None})
        if mode or areas:
            release(site.database, reviewer)
        result.data, result.text = reviewer.model_dump(), _described(reviewer)


@review.command()
def link(name: Name, as_json: Json = False) -> None:
    """Print a new sign-in link for a reviewer. The old one stops working."""
    with command(as_json) as result:
        from recuse.store.reviewers import Reviewers

        site = find_site()
        _show_link(result, name, site.link(Reviewers(site.database).renew(name)))


@review.command()
def revoke(name: Name, as_json: Json = False) -> None:
    """Sign a reviewer out, and stop their link. Their reviews stay."""
    with command(as_json) as result:
        from recuse.store.queue import release
        from recuse.store.reviewers import Reviewers

        engine = find_site().database
        release(engine, reviewer := Reviewers(engine).revoke(name))
        result.data, result.text = reviewer.model_dump(), _described(reviewer)


@review.command("list")
def list_reviewers(as_json: Json = False) -> None:
    """Show the reviewers, and the practice areas that have match-ups."""
    with command(as_json) as result:
        from collections import Counter

        from recuse.store.reviewers import Reviewers
        from recuse.store.reviews import read_reviews

        site = find_site()
        reviewers, areas = Reviewers(site.database).all(), _queued(site)
        done = Counter(reviewed.reviewer for reviewed in read_reviews(site.database))
        result.data = {"reviewers": [r.model_dump() | {"reviews": done[r.name]} for r in reviewers], "areas": areas}
        lines = [f"{_described(r)}; {done[r.name]:,} reviewed" for r in reviewers] or ["There are no reviewers."]
        counts = ", ".join(f"{count:,} in {area or 'no practice area'}" for area, count in areas.items())
        result.text = "\n".join([*lines, f"Match-ups: {counts or 'none'}."])


@review.command()
def export(
    file: Annotated[Path, typer.Argument(help="A spreadsheet (.xlsx, .csv), or a TRL preference dataset (.jsonl).")],
    mode: Annotated[Mode | None, typer.Option(help="Only reviews of this mode.")] = None,
    with_judge: Annotated[
        bool, typer.Option("--with-judge", help="Add the judges' votes, for `agree --judge`.")
    ] = False,
    as_json: Json = False,
) -> None:
    """Write the reviews to a file."""
    with command(as_json) as result:
        from recuse.review.export import FORMATS, exported

        if (kind := file.suffix.lower().lstrip(".")) not in FORMATS:
            raise BadInput(f"{file}: the name must end in .xlsx, .csv or .jsonl.")
        content, rows = exported(find_site(), kind, mode, with_judge=with_judge)
        file.write_bytes(content)
        result.data, result.text = {"file": str(file), "rows": rows}, f"Wrote {rows:,} rows to {file}."
        if kind == "jsonl":
            result.text += " A model that trains on them must not be evaluated on their problems."


@review.command()
def study(
    sort: Annotated[bool, typer.Option("--sort", help="First sort the disagreements, with a local model.")] = False,
    judge: Annotated[str | None, typer.Option(metavar="NAME", help="Sort them with this API judge.")] = None,
    profile: Profile = None,
    overrides: Assignments = None,
    as_json: Json = False,
) -> None:
    """Print the study's main figures. With --json, all that the study page shows."""
    with command(as_json) as result:
        from recuse.review.reports import describe_study
        from recuse.review.sorting import sort_disagreements
        from recuse.review.study import build_study

        site = find_site(profile, overrides, judge)
        _queued(site)
        sorted_now = sort_disagreements(site, judge) if sort or judge else {}
        found = build_study(site)
        result.data, result.text = found.model_dump(mode="json") | sorted_now, describe_study(found)
