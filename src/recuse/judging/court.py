"""The settings and the state that `compare` and `judge` use, inside a workspace or outside one."""

import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property
from importlib.metadata import distribution
from pathlib import Path
from typing import Any, get_args

from recuse.config import Settings
from recuse.config.providers import Provider
from recuse.data.permissions import Permissions
from recuse.environment import prepare_environment
from recuse.errors import BadInput
from recuse.judging.grm.judge import Tracer
from recuse.judging.panel import Panel
from recuse.judging.recusal import labs_of
from recuse.profiles import DEFAULT, load_settings, merge, parse_overrides, read_mapping, read_params
from recuse.records import Problem
from recuse.store.database import open_database
from recuse.store.verdicts import Verdicts
from recuse.workspace import Workspace


@dataclass(frozen=True)
class Court:
    settings: Settings
    workspace: Workspace | None

    @classmethod
    def find(cls, profile: str | None, overrides: Sequence[str], judges: Sequence[str]) -> "Court":
        prepare_environment()
        workspace, chosen = None, parse_overrides(overrides)
        with suppress(BadInput):
            workspace = Workspace.find()
        packaged = Path(str(distribution("recuse").locate_file("recuse/template/configs")))
        configs = workspace.configs if workspace else packaged
        if workspace and profile is None:
            profile, current = read_params(workspace.root)
            chosen = merge(current, chosen)
        profile = profile or DEFAULT
        named = {name: _judge_named(name, configs) for name in judges}
        known = load_settings(configs, profile, chosen).judges if judges else {}
        if unknown := [name for name in judges if name not in known and not named[name]]:
            raise BadInput(f"There is no judge {unknown[0]!r}. Use one of {', '.join(known)}, or PROVIDER:MODEL.")
        others = {name: None for name in known if name not in judges}
        added = {name: entry for name, entry in named.items() if name not in known}
        return cls(load_settings(configs, profile, merge(chosen, {"judges": others | added})), workspace)

    @property
    def has_grm(self) -> bool:
        return any(judge.kind == "grm" for judge in self.settings.judges.values())

    @contextmanager
    def open(self, folder: Path | None, *, traced: bool = True) -> Iterator[tuple[Panel, Verdicts]]:
        """State is the workspace's. Outside one it goes under `folder`, or is dropped."""
        with ExitStack() as stack:
            kept = self.workspace or (folder and Workspace.at(folder))
            home = kept or Workspace.at(Path(stack.enter_context(tempfile.TemporaryDirectory())))
            engine = open_database(home.state)
            stack.callback(engine.dispose)
            traced = traced and bool(kept) and self.has_grm and self.settings.judging.traces
            trace = stack.enter_context(_traces(home)) if traced else None
            root = self.workspace.root if self.workspace else Path.cwd()
            yield stack.enter_context(Panel(self.settings, root, engine, trace)), Verdicts(engine)

    def restricted(self, problem: Problem, *paths: Path) -> Problem:
        return self._permissions.restrict(problem, *paths) if self._permissions else problem

    @cached_property
    def _permissions(self) -> Permissions | None:
        return Permissions(self.workspace) if self.workspace else None

    def of_known_labs(self, models: Mapping[str, str | None]) -> dict[str, str | None]:
        """The same contestants, with no model id for those whose lab is unknown."""
        known: dict[str, str | None] = dict.fromkeys(models)
        for name, model in models.items():
            with suppress(BadInput):
                known[name] = model if model and labs_of(model, self.settings) else None
        return known


def _judge_named(name: str, configs: Path) -> dict[str, Any] | None:
    """A judge that the profile lacks: `PROVIDER:MODEL`, or one of the frontier or the default profile's."""
    provider, _, model = name.partition(":")
    if model and provider in get_args(Provider):
        return {"provider": provider, "model": model}
    profiles = (read_mapping(path) for path in (configs / "frontier.yaml", configs / "default.yaml") if path.is_file())
    return next(filter(None, ((profile.get("judges") or {}).get(name) for profile in profiles)), None)


@contextmanager
def _traces(home: Workspace) -> Iterator[Tracer]:
    from recuse.tracking import Traces, Tracker

    with Tracker(home).start("judge") as run:
        yield Traces(run)
