"""A judge never sits on a match-up that involves one of its labs, or a model that was trained against it."""

import json
from collections.abc import Collection, Iterable, Mapping
from difflib import get_close_matches
from fnmatch import fnmatchcase
from itertools import combinations
from pathlib import Path, PurePosixPath

from recuse import adapters
from recuse.config import Settings
from recuse.errors import BadInput
from recuse.judging.lots import lot
from recuse.records import digest
from recuse.workspace import Workspace

Labs = frozenset[str]
CHECKPOINT = "checkpoint"


def base_name(settings: Settings) -> str:
    return PurePosixPath(settings.model.name).name


def _lineage(model: str, settings: Settings) -> list[str]:
    """The model, the one that it was made from, and so on."""
    bases = {name.casefold(): base for name, base in settings.rating.bases.items()}
    line = [model]
    while base := bases.get(line[-1].casefold()) or _adapter_base(line[-1]):
        if base in line:
            raise BadInput(f"rating.bases: {base} descends from itself. Remove one of {', '.join(line)}.")
        line.append(base)
    return line


def _adapter_base(model: str) -> str | None:
    config = Path(model, "adapter_config.json")
    return json.loads(config.read_bytes()).get("base_model_name_or_path") if config.is_file() else None


def _listed_labs(model: str, settings: Settings) -> Labs:
    name = model.casefold()
    return Labs(
        lab.casefold()
        for key, labs in settings.labs.items()
        if key.casefold() in (name, name.partition("/")[0]) or fnmatchcase(name, key.casefold())
        for lab in labs
    )


def labs_of(model: str, settings: Settings) -> Labs:
    return _line_labs(_lineage(model, settings), settings)


def _line_labs(line: list[str], settings: Settings) -> Labs:
    """The labs of a model and of all that it descends from. The earliest must have one."""
    if not _listed_labs(line[-1], settings):
        raise BadInput(
            f"labs: no lab is known for {line[-1]}, so no judge can be shown to be free of it. "
            f'Add `"{line[-1]}": [LAB]` under `labs` in the profile, or name its base under `rating.bases`.'
        )
    return Labs().union(*(_listed_labs(ancestor, settings) for ancestor in line))


def _configured_models(settings: Settings) -> dict[str, str | None]:
    """The model id behind each of the profile's contestants. A constant answer has none."""
    models: dict[str, str | None] = dict.fromkeys([CHECKPOINT, base_name(settings)], settings.model.name)
    for name, contestant in settings.contestants.items():
        if name in models:
            raise BadInput(f"contestants.{name}: the base model or its checkpoint has that name. Rename it.")
        models[name] = contestant.model
    return models


def _recorded_rewarders(line: list[str], settings: Settings) -> list[str]:
    """The judges' models that the profile's reward names, or that an adapter's folder does."""
    is_ours, workspace = line[0] == CHECKPOINT, Workspace.around()
    adapter = settings.train.init_from if is_ours else getattr(settings.contestants.get(line[0]), "adapter", None)
    root = workspace.state.parent if workspace else Path()
    recorded = [model for folder in filter(None, [adapter, *line[1:]]) for model in adapters.rewarders(root / folder)]
    return [*recorded, *(settings.rewarding_models if is_ours else ())]


class Bench:
    """The configured judges, and which of them are free for each pair of contestants.

    `models` are the contestants' names, by default the profile's; any other name is taken as a model id. A mapping
    gives each name its model id, or None for a contestant of no lab.
    `unqualified` judges never sit. `trained_against` names the judges that rewarded the checkpoint.
    """

    def __init__(
        self,
        settings: Settings,
        *,
        models: Iterable[str] | Mapping[str, str | None] | None = None,
        unqualified: Collection[str] = (),
        trained_against: Collection[str] = (),
    ) -> None:
        self._settings, self._unqualified = settings, sorted(unqualified)
        for key in settings.rating.trained_against:
            if (
                key.casefold() != CHECKPOINT
                and get_close_matches(key.casefold(), [CHECKPOINT], cutoff=0.9)
                and key not in settings.contestants
            ):
                raise BadInput(f"rating.trained_against: there is no {key}. Did you mean {CHECKPOINT}?")
        self.seed = settings.judge_seed
        self.judge_labs = {
            name: Labs().union(*(labs_of(model, settings) for model in judge.models))
            for name, judge in settings.judges.items()
            if name not in unqualified
        }
        ids = dict(models) if isinstance(models, Mapping) else _configured_models(settings)
        if models is not None:
            ids = {name: ids.get(name, name) for name in models}
        # `rating.bases` and `labs` may know a contestant by its name or by its model id.
        lines = {
            name: _lineage(model, settings) + _lineage(name, settings)[1:] if model else []
            for name, model in ids.items()
        }
        self.model_labs = {
            name: _line_labs([name, *line], settings) if line else Labs() for name, line in lines.items()
        }
        self._trainers = {
            name: self._judges_behind([name, *line], trained_against if name == CHECKPOINT else ())
            for name, line in lines.items()
        }
        self._free = {frozenset(pair): self._free_judges(*pair) for pair in combinations(ids, 2)}

    def judges_for(self, problem_id: str, model_a: str, model_b: str) -> list[str]:
        """One judge, or two. Each draws its own lot, so a new judge moves only the match-ups that it takes."""
        match = (self.seed, problem_id, sorted([model_a, model_b]))
        drawn = sorted(self._free[frozenset([model_a, model_b])], key=lambda judge: digest(*match, judge))
        doubled = lot(*match) < self._settings.rating.double_judged
        return drawn[: 1 + doubled]

    def grader(self, model_a: str, model_b: str) -> str:
        """One free judge for all of a pair's rubric scores: where there is a choice, not the one that monitored."""
        free = self._free[frozenset([model_a, model_b])]
        return min(free, key=lambda name: (name == self._settings.monitor.judge, name))

    def _judges_behind(self, line: list[str], also: Collection[str]) -> set[str]:
        """The judges that rewarded a model or an ancestor of it, and any other judge made of the same models."""
        settings = self._settings
        names = {ancestor.casefold() for ancestor in line}
        listed = [j for key, js in settings.rating.trained_against.items() if key.casefold() in names for j in js]
        rewarders = {model.casefold() for model in _recorded_rewarders(line, settings)}
        for judge in [*also, *listed]:
            if judge not in settings.judges and not _listed_labs(judge, settings):
                raise BadInput(
                    f"rating.trained_against: {judge} is neither a judge ({', '.join(settings.judges)}) "
                    "nor a model with a lab under `labs`."
                )
            rewarders.update(map(str.casefold, settings.judges[judge].models if judge in settings.judges else [judge]))
        return {name for name, judge in settings.judges.items() if rewarders & set(map(str.casefold, judge.models))}

    def _free_judges(self, model_a: str, model_b: str) -> list[str]:
        interested = self.model_labs[model_a] | self.model_labs[model_b]
        trainers = self._trainers[model_a] | self._trainers[model_b]
        free = [name for name, labs in self.judge_labs.items() if not labs & interested and name not in trainers]
        if not free:
            raise BadInput(
                f"judges: every judge is recused from {model_a} against {model_b}. Add one"
                + (f" from a lab other than {', '.join(sorted(interested))}." if interested else ".")
                + (f" One of the two was trained against {', '.join(sorted(trainers))}." if trainers else "")
                + (f" Left out as unqualified: {', '.join(self._unqualified)}." if self._unqualified else "")
            )
        return [name for name in free if not self._settings.judges[name].reserve] or free
