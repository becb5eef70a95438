"""Records on disk. A file appears whole or not at all."""

import difflib
import hashlib
import os
from codecs import BOM_UTF8
from collections.abc import Collection, Iterable
from pathlib import Path
from typing import Any, TypeVar

import jiter
from pydantic import BaseModel, ValidationError

from recuse.errors import BadInput

M = TypeVar("M", bound=BaseModel)
_SAMPLE_BYTES = 2**16
_ADVICE = {"string_type": "; put it in quotes", "list_type": "; write it in [brackets]"}


def write_text(path: Path, text: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.{os.getpid()}.partial")
    try:
        partial.write_bytes(text.encode())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def write_page(path: Path, html: str) -> None:
    """A path from the command line. The ending keeps a slip from overwriting an input."""
    if path.suffix.lower() not in (".html", ".htm"):
        raise BadInput(f"{path} must end in .html.")
    write_text(path, html)


def write_record(path: Path, record: BaseModel) -> None:
    write_text(path, record.model_dump_json(indent=2) + "\n")


def write_records(path: Path, records: Iterable[BaseModel]) -> None:
    write_text(path, "".join(record.model_dump_json() + "\n" for record in records))


def file_hash(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def folder_fingerprint(folder: Path) -> str:
    """A hash of a model's files that is the same in every copy. Of a large file it reads 256 spread samples."""
    hasher = hashlib.sha256()
    for path in sorted(path for path in folder.iterdir() if path.is_file()):
        size = path.stat().st_size
        hasher.update(f"{path.name} {size}".encode())
        with path.open("rb") as file:
            for offset in range(0, size, max(_SAMPLE_BYTES, size // 256)):
                file.seek(offset)
                hasher.update(file.read(_SAMPLE_BYTES))
    return hasher.hexdigest()[:16]


def local_models(names: Iterable[str | None]) -> list[str]:
    """Fingerprints of the models that are folders, which can change under the same name."""
    return [folder_fingerprint(Path(name)) for name in names if name and Path(name).is_dir()]


def explain(problem: Any, known_keys: Collection[str] = ()) -> str:
    """One of pydantic's errors, for whoever wrote the file."""
    key, given = ".".join(map(str, problem["loc"])), problem["input"]
    if problem["type"] == "extra_forbidden":
        if key in known_keys:
            return f"{key}: only --set takes dots; in a file, indent each key under the one before"
        nearest = difflib.get_close_matches(key, known_keys, n=1, cutoff=0.75)
        return f"{key}: unknown key" + (f"; did you mean {nearest[0]}?" if nearest else "")
    if given is None and key:
        return f"{key}: it is empty; give it a value, or remove the line"
    fault = problem["msg"].removeprefix("Value error, ")
    if not isinstance(given, dict) and key:
        fault += f" (got {given!r:.80}){_ADVICE.get(problem['type'], '')}"
    return f"{key}: {fault}" if key else fault


def parse_record(kind: type[M], content: bytes, where: str) -> M:
    try:
        jiter.from_json(content, catch_duplicate_keys=True)  # pydantic would take the last of them
    except ValueError as error:
        raise BadInput(f"{where}: Invalid JSON: {error}") from error
    try:
        return kind.model_validate_json(content)
    except ValidationError as error:
        raise BadInput(f"{where}: rule schema: {explain(error.errors()[0])}") from error


def read_record(path: Path, kind: type[M]) -> M:
    return parse_record(kind, path.read_bytes().removeprefix(BOM_UTF8), str(path))


def read_records(path: Path, kind: type[M]) -> list[M]:
    with path.open("rb") as file:
        lines = enumerate((line.removeprefix(BOM_UTF8) for line in file), 1)
        return [parse_record(kind, line, f"{path}, row {row}") for row, line in lines if line.strip()]
