"""Full-text search of a task's documents, on SQLite's FTS5."""

import difflib
import re
import sqlite3
import threading
from collections.abc import Iterable, Iterator, Sequence

from recuse.providers.messages import Json, Tool
from recuse.records import Document

PASSAGE_CHARACTERS = 1200
PAGE_CHARACTERS = 10_000
MAX_QUERY_WORDS = 48
RESULTS = 6
_COMMON = re.compile("an?|and|are|as|at|be|by|for|from|has|have|in|is|its?|of|on|or|that|the|this|to|was|with")
_BREAKS = ("\n\n", "\n", ". ", " ")


def spans(text: str) -> Iterator[tuple[int, int]]:
    """Consecutive passages, each ending at the strongest break in its second half."""
    start = 0
    while start < len(text):
        end = start + PASSAGE_CHARACTERS
        if end < len(text):
            breaks = (text.rfind(mark, start + PASSAGE_CHARACTERS // 2, end) for mark in _BREAKS)
            end = next((at + 1 for at in breaks if at >= 0), end)
        yield start, end
        start = end


def string_arguments(*names: str) -> Json:
    return {"type": "object", "properties": {name: {"type": "string"} for name in names}, "required": list(names)}


def argument(arguments: Json, name: str) -> str:
    if not isinstance(value := arguments.get(name), str):
        raise ValueError(f"`{name}` must be a string")
    return value


class Library:
    """Safe to call from threads. The index is built by the first search."""

    def __init__(self, documents: Sequence[Document]) -> None:
        self.documents = documents
        self._passages: list[tuple[Document, int, int]] = []
        self._index: sqlite3.Connection | None = None
        self._lock = threading.Lock()

    def search(self, query: str, count: int = RESULTS) -> list[Document]:
        """Passages, best first, each under its document's name."""
        return [
            Document(name=whole.name, text=whole.text[start:end].strip())
            for whole, start, end in self._find(query, count)
        ]

    def tools(self, seen: set[str]) -> list[Tool]:
        """Each adds to `seen` the names of the documents that it shows."""

        def search(arguments: Json) -> str:
            found = self._find(argument(arguments, "query"), RESULTS)
            seen.update(whole.name for whole, _, _ in found)
            shown = [f"[{d.name}, page {start // PAGE_CHARACTERS + 1}]\n{d.text[start:end]}" for d, start, end in found]
            return "\n\n".join(shown) or "No passage has those words."

        def read(arguments: Json) -> str:
            document, page = self._named(argument(arguments, "name")), arguments.get("page", 1)
            pages = -(-len(document.text) // PAGE_CHARACTERS)
            if not (isinstance(page, int) and 1 <= page <= pages):
                raise ValueError(f"`page` must be a number from 1 to {pages}")
            seen.add(document.name)
            text = document.text[(page - 1) * PAGE_CHARACTERS : page * PAGE_CHARACTERS + PASSAGE_CHARACTERS]
            return f"[{document.name}, page {page} of {pages}]\n{text}"

        paged = string_arguments("name")
        paged["properties"]["page"] = {"type": "integer"}
        return [
            Tool(
                "search_documents",
                "Find passages of the task's documents by keywords.",
                string_arguments("query"),
                search,
            ),
            Tool("read_document", "Read one page of a document of the task, from page 1.", paged, read),
        ]

    def _named(self, name: str) -> Document:
        by_name = {document.name: document for document in self.documents}
        if name not in by_name:
            raise ValueError(
                f"no document has that name. The nearest: {difflib.get_close_matches(name, by_name, 3, 0)}"
            )
        return by_name[name]

    def _find(self, query: str, count: int) -> list[tuple[Document, int, int]]:
        # A figure such as 1,250,000 is one phrase.
        terms = dict.fromkeys(re.findall(r"\d+(?:[.,]\d+)+|[^\W_]+", query.casefold()))
        match = " OR ".join([f'"{term}"' for term in terms if not _COMMON.fullmatch(term)][:MAX_QUERY_WORDS])
        if not match:
            return []
        with self._lock:
            self._index = self._index or self._build()
            rows = self._index.execute("SELECT rowid FROM p WHERE p MATCH ? ORDER BY rank LIMIT ?", (match, count))
            return [self._passages[row] for (row,) in rows]

    def _build(self) -> sqlite3.Connection:
        self._passages = [(document, *span) for document in self.documents for span in spans(document.text)]
        rows: Iterable[tuple[int, str, str]] = (
            (row, whole.name, whole.text[start:end]) for row, (whole, start, end) in enumerate(self._passages)
        )
        index = sqlite3.connect(":memory:", check_same_thread=False)
        index.execute("CREATE VIRTUAL TABLE p USING fts5(name, text, content='', tokenize='porter unicode61')")
        with index:
            index.executemany("INSERT INTO p(rowid, name, text) VALUES (?, ?, ?)", rows)
        return index
