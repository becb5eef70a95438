"""Hashes of the files that the judging settings name, which can change under the same name."""

from pathlib import Path

from recuse.config import Settings
from recuse.config.judges import FilesContestant, LocalContestant
from recuse.errors import BadInput
from recuse.files import file_hash
from recuse.judging.tuning import tuning_of
from recuse.records import digest


def content_hash(path: Path) -> str:
    """Of a file, or of all the files under a folder."""
    if path.is_dir():
        return digest({child.name: content_hash(child) for child in path.iterdir() if not child.is_symlink()})[:16]
    return file_hash(path)[:16]


def judging_inputs(settings: Settings, root: Path) -> dict[str, str]:
    """By the key that names each."""
    named = {"judging.cases": settings.judging.cases}
    for name, contestant in settings.contestants.items():
        if isinstance(contestant, FilesContestant):
            named[f"contestants.{name}.path"] = contestant.path
        elif isinstance(contestant, LocalContestant):
            named[f"contestants.{name}.adapter"] = contestant.adapter
    paths = {key: root / path for key, path in named.items() if path}
    for key, path in paths.items():
        if not path.exists():
            raise BadInput(f"{key}: there is nothing at {path}.")
    tunings = {f"judges.{n}.tuning": tuning_of(n, judge, root).fingerprint for n, judge in settings.judges.items()}
    return tunings | {key: content_hash(path) for key, path in paths.items()}
