"""`recuse doctor`."""

from collections import Counter
from typing import Annotated

import typer

from recuse.cli.output import Assignments, Json, command
from recuse.terminal import aligned


def doctor(
    profile: Annotated[str | None, typer.Argument(help="By default, the last one run.")] = None,
    live: Annotated[
        bool, typer.Option("--live", help="Also take two training steps and a resume, and a verdict from each judge.")
    ] = False,
    max_cost: Annotated[
        float, typer.Option(metavar="USD", min=0.001, max=100, help="The most that --live spends on each judge.")
    ] = 2.0,
    assignments: Assignments = None,
    as_json: Json = False,
) -> None:
    """Check keys, devices, disk, servers and remotes, and say how to fix what is wrong."""
    with command(as_json) as result:
        from recuse.judging.court import Court

        court = Court.find(profile, assignments or (), ())
        from recuse.doctor.visit import examine

        checks = list(examine(court, max_cost if live else None))
        counts = Counter(check.status for check in checks)
        rows: list[tuple[str, str, str]] = []
        for check in checks:
            rows.append((check.status, check.name, check.detail))
            rows += [("", "", f"Fix: {check.fix}")] if check.fix else []
        result.text = f"{aligned(rows)}\n\nFailed: {counts['failed']}. Warnings: {counts['warning']}."
        result.data = {"ok": not counts["failed"], "checks": [check.model_dump() for check in checks]}
        result.exit_status = 1 if counts["failed"] else 0
