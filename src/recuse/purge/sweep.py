"""Searches files for passages of a dataset. It shares no assumption with the code that removes them."""

import json
import os
import re
from collections.abc import Collection, Iterator
from pathlib import Path

import ahocorasick

CHUNK_BYTES = 2**24
_OVERLAP_BYTES = 1024
# Free of what JSON, HTML and YAML write in another way.
_PASSAGE = re.compile(r"""[^\x00-\x1f"'\\<>&]{24,48}""")
# How a safetensors file starts. In DVC's cache it has no name to tell it by.
_WEIGHTS = re.compile(rb'....\0\0\0\0\{"', re.DOTALL)


def passages_of(text: str) -> set[str]:
    """From the start, the middle and the end, as their bytes are in a file."""
    found = filter(None, (_PASSAGE.search(text, start) for start in (0, len(text) // 2, max(0, len(text) - 100))))
    worded = [match[0] for match in found if sum(map(str.isalpha, match[0])) >= 16]
    forms = (form for each in worded for form in (each, json.dumps(each)[1:-1]))
    return {form.encode(errors="replace").decode("latin-1") for form in forms}


def files_holding(passages: Collection[str], root: Path, kept: Path) -> list[Path]:
    """Passages that are also in a file under `kept` are not looked for."""
    shared = {passage for _, passage in _search(passages, kept)}
    return sorted({path for path, _ in _search(set(passages) - shared, root)})


def _search(passages: Collection[str], folder: Path) -> Iterator[tuple[Path, str]]:
    if not passages:
        return
    automaton = ahocorasick.Automaton()
    for passage in passages:
        automaton.add_word(passage, passage)
    automaton.make_automaton()
    for path in _files(folder):
        with path.open("rb") as file:
            if _WEIGHTS.match(window := file.read(16)):
                continue
            while chunk := file.read(CHUNK_BYTES):
                window = window[-_OVERLAP_BYTES:] + chunk
                yield from ((path, passage) for _, passage in automaton.iter(window.decode("latin-1")))


def _files(folder: Path) -> Iterator[Path]:
    """Not those of a virtual environment, nor git's, which are compressed."""
    for parent, folders, names in os.walk(folder):
        folders[:] = [name for name in folders if name != ".git" and not Path(parent, name, "pyvenv.cfg").exists()]
        paths = (Path(parent, name) for name in names)
        yield from (path for path in paths if path.is_file() and os.access(path, os.R_OK))
