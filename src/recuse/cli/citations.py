"""`recuse cite`."""

from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from recuse.cli.output import Json, command
from recuse.errors import Halted, RecuseError
from recuse.terminal import printable

if TYPE_CHECKING:
    from recuse.diagnostics.citations.api import CheckedCitation, CitationReport

app = typer.Typer()


def _lines(citation: "CheckedCitation", explain: bool) -> list[str]:
    notes = [citation.flaw, explain and citation.reason, citation.nearest and f"Nearest: {citation.nearest}"]
    return [f"{citation.status:<12} {citation.text}", *(f"{'':<12}   {note}" for note in notes if note)]


def _describe(report: "CitationReport", has_source: bool) -> str:
    if not report.citations:
        return "No citation was found, so nothing was verified."
    # What needs attention comes last, where a terminal leaves it in view.
    ordered = sorted(report.citations, key=lambda citation: (citation.flagged, citation.status != "verified"))
    blocks = dict.fromkeys("\n".join(_lines(citation, has_source)) for citation in ordered)
    counts = ", ".join(f"{count:,} {status.replace('_', ' ')}" for status, count in report.counts.items() if count)
    total = len(report.citations)
    lines = [*blocks, "", f"{total:,} citation{'s' * (total > 1)}: {counts}. {len(report.flagged):,} flagged."]
    if not has_source:
        lines.append("Only their form was checked. To verify them, give --cases TABLE or --courtlistener.")
    elif report.counts["not_covered"]:
        lines.append("Those not covered are neither confirmed nor ruled out: check them elsewhere.")
    return printable("\n".join(lines))


@app.command()
def cite(
    file: Annotated[Path, typer.Argument(help="A text, PDF or Word file.")],
    cases: Annotated[
        Path | None, typer.Option(metavar="TABLE", help="Real cases, with name, citation and year columns.")
    ] = None,
    courtlistener: Annotated[
        bool,
        typer.Option(
            "--courtlistener", help="Send volumes, reporters and pages to CourtListener, with COURTLISTENER_API_TOKEN."
        ),
    ] = False,
    courtlistener_url: Annotated[
        str | None, typer.Option(metavar="URL", help="Send them, and the token, to this server in its place.")
    ] = None,
    wait: Annotated[
        float, typer.Option(min=0, metavar="SECONDS", help="The longest wait for CourtListener's rate limit.")
    ] = 120,
    as_json: Json = False,
) -> None:
    """Check a document's citations against real cases.

    Exit status: 3 if a citation is flagged, 1 if some could not be looked up, 2 if a file cannot be read, else 0.
    """
    with command(as_json) as result:
        from recuse.diagnostics.citations import api

        remote = courtlistener if courtlistener_url is None else courtlistener_url
        report = api.cite(file, cases, courtlistener=remote, wait=wait)
        result.data = {
            "citations": [asdict(citation) | {"flagged": citation.flagged} for citation in report.citations],
            "counts": report.counts,
            "verified_share": report.verified_share,
        }
        result.text = _describe(report, has_source=bool(cases or remote))
        if report.flagged:
            result.exit_status = Halted.exit_status
        elif report.counts["unchecked"]:
            result.exit_status = RecuseError.exit_status
