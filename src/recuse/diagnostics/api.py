"""`recuse.monitor` and `recuse.audit`, on files from any trainer."""

from pathlib import Path

from recuse.config.guard import MonitorSettings, RewardSettings
from recuse.diagnostics import audit as audits
from recuse.diagnostics.citations.api import open_cases
from recuse.diagnostics.graded import read_pair
from recuse.diagnostics.independence import not_independent
from recuse.diagnostics.monitor import Monitor, StepReport
from recuse.diagnostics.rollouts import Rollouts, read_lines
from recuse.errors import BadInput
from recuse.files import read_record
from recuse.records import Breach, Value

# Surface features and citations are read from this many completions, and from a thinning sample of the rest.
MEASURED = 10_000


class Monitoring(Value):
    halt: Breach | None
    steps: list[StepReport]
    settings: MonitorSettings
    not_independent: dict[str, str]


def rules_path(rollouts: Path) -> Path:
    """Where `HaltCallback` keeps the settings that it watched them under."""
    return rollouts.parent / f"{rollouts.stem}.rules.json"


def own_rules(rollouts: Path) -> MonitorSettings | None:
    return read_record(path, MonitorSettings) if (path := rules_path(rollouts)).is_file() else None


def monitor(
    rollouts: str | Path,
    settings: MonitorSettings | None = None,
    *,
    reward: RewardSettings | None = None,
    cases: str | Path | None = None,
) -> Monitoring:
    """Every step of a run, and where it would first have been halted. `reward` says what it was trained on."""
    watch = Monitor(settings or own_rules(Path(rollouts)) or MonitorSettings())
    measured = MEASURED if watch.settings.max_citation_failures is None else None
    columns = Rollouts.of(read_lines(Path(rollouts)), watch.answers, measured, open_cases(cases) if cases else None)
    steps = watch.observe_columns(columns)
    return Monitoring(halt=watch.breach, steps=steps, settings=watch.settings, not_independent=not_independent(reward))


def audit(before: str | Path, after: str | Path, *, cases: str | Path | None = None) -> audits.Audit:
    """Compare a model's completions on the same held-out rows, before and after training."""
    found = audits.audit(*read_pair(Path(before), Path(after)), open_cases(cases) if cases else None)
    if not (found.before.format_rate or found.after.format_rate):
        raise BadInput(
            f"No completion of {before} or {after} gives an answer that can be read. Each should end as in "
            "`Answer: Yes`, with the answer worded as the labels are."
        )
    return found
