"""What `recuse run` prints at its end."""

import os
import shlex
import shutil
import sys
from pathlib import Path

from recuse.cli.guard_text import describe_scores
from recuse.cli.output import Result
from recuse.files import read_record
from recuse.ranking.board import Board
from recuse.ranking.text import ranking_text
from recuse.stages.endings import HEADLINES, absent_sources
from recuse.stages.outputs import Outputs, RunNote
from recuse.workspace import Workspace


def summarise(workspace: Workspace, result: Result) -> None:
    outputs = Outputs(workspace)
    note = outputs.read_note()
    board = read_record(note.published / outputs.board.name, Board) if note.published else None
    result.exit_status = 0 if note.status == "observed" and not note.halt else note.exit_status
    result.data = {
        "status": note.status,
        "run_id": note.run_id,
        "halt": note.halt.model_dump(mode="json") if note.halt else None,
        **(note.audit.headline() if note.audit else dict.fromkeys(["before", "after", "constant", "mcnemar_p"])),
        "reward_check": note.reward_check.model_dump(mode="json") if note.reward_check else None,
        "report": str(note.report) if note.report else None,
        "regressions": note.regressions,
        "leaderboard": board.model_dump(mode="json") if board else None,
        "published": str(note.published) if note.published else None,
        "promotion": note.promotion.model_dump(mode="json") if note.promotion else None,
    }
    blocks = ["\n".join([note.message or HEADLINES[note.status], *absent_sources(workspace)])]
    if note.audit:
        is_earlier = note.halt and note.adapter_step == note.halt.last_healthy_step
        blocks.append(
            describe_scores(note.audit, f"last healthy (step {note.adapter_step})" if is_earlier else "after")
        )
    if board:
        blocks.append(ranking_text(board))
    if note.promotion:
        blocks.append(note.promotion.reason)
    result.text = "\n" + "\n\n".join([*blocks, _commands(workspace, outputs, note)])


def _quoted(path: Path) -> str:
    return shlex.quote(str(path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path))


def _commands(workspace: Workspace, outputs: Outputs, note: RunNote) -> str:
    opener = "open" if sys.platform == "darwin" else "xdg-open"
    commands = {}
    if note.published:
        commands["Leaderboard"] = f"{opener} {_quoted(note.published / outputs.page.name)}"
    if note.report:
        commands["Diagnostics"] = f"{opener} {_quoted(note.report)}"
    commands["Data checks"] = f"{opener} {_quoted(outputs.data_docs / 'index.html')}"
    if os.environ.get("MLFLOW_TRACKING_URI"):
        commands["MLflow"] = f"run {note.run_id} at MLFLOW_TRACKING_URI"
    else:
        mlflow = "mlflow" if shutil.which("mlflow") else _quoted(Path(sys.executable).with_name("mlflow"))
        store = _quoted(workspace.state / "mlflow.db")
        commands["MLflow"] = f"MLFLOW_DISABLE_TELEMETRY=true {mlflow} ui --backend-store-uri sqlite:///{store}"
    return "\n".join(f"{name + ':':13}{line}" for name, line in commands.items())
