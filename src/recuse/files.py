"""Records on disk. A file appears whole or not at all."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import TypeVar

from pydantic import BaseModel, ValidationError

from recuse.errors import BadInput

M = TypeVar("M", bound=BaseModel)


def write_text(path: Path, text: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.{os.getpid()}.partial")
    try:
        partial.write_bytes(text.encode())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def write_record(path: Path, record: BaseModel) -> None:
    write_text(path, record.model_dump_json(indent=2) + "\n")


def write_records(path: Path, records: Iterable[BaseModel]) -> None:
    write_text(path, "".join(record.model_dump_json() + "\n" for record in records))


def _parse(kind: type[M], content: bytes, where: str) -> M:
    try:
        return kind.model_validate_json(content)
    except ValidationError as error:
        first = error.errors()[0]
        field = ".".join(map(str, first["loc"])) or "the record"
        raise BadInput(f"{where}: rule schema: {field}: {first['msg']}") from error


def read_record(path: Path, kind: type[M]) -> M:
    return _parse(kind, path.read_bytes(), str(path))


def read_records(path: Path, kind: type[M]) -> list[M]:
    with path.open("rb") as lines:
        return [_parse(kind, line, f"{path}, row {row}") for row, line in enumerate(lines, 1) if line.strip()]
