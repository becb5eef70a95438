"""Documents as Markdown. anydoc converts them on this machine, and one that cannot be read is never empty text."""

import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path, PurePath

import anydoc

from recuse.errors import BadInput
from recuse.formats.mail import read_mail
from recuse.formats.office import with_hidden_content
from recuse.records import Document

MAX_BYTES = 100_000_000
MAX_CHARACTERS = 20_000_000
MAX_FILES = 20_000
MAX_ATTACHMENT_DEPTH = 5
TEXT_SUFFIXES = (".txt", ".md", ".markdown", ".json", ".csv", ".tsv")
_SYSTEM_FILES = ("thumbs.db", "desktop.ini", "__macosx")


def read_document(path: Path, name: str | None = None) -> Document:
    if not path.is_file():
        raise BadInput(f"{path} is not a file.")
    if (size := path.stat().st_size) > MAX_BYTES:
        raise BadInput(f"{path} holds {size:,} bytes, over the limit of {MAX_BYTES:,}. Split it.")
    try:
        return Document(name=name or path.name, text=_text(path.name, path.read_bytes()))
    except (BadInput, OSError) as error:
        raise BadInput(f"{path} cannot be read: {error}") from error


def read_documents(folder: Path) -> tuple[list[Document], list[str]]:
    """The documents under a folder, each named by its path within it, and a message for each unreadable one."""
    root = folder.resolve()

    def attempt(path: Path) -> Document | str:
        if not path.resolve().is_relative_to(root):
            return f"{path} is a link to a place outside {folder}. Copy it in."
        try:
            return read_document(path, path.relative_to(folder).as_posix())
        except BadInput as error:
            return str(error)

    with ThreadPoolExecutor(os.cpu_count()) as pool:
        results = list(pool.map(attempt, document_files(folder)))
    return [r for r in results if isinstance(r, Document)], [r for r in results if isinstance(r, str)]


def document_files(folder: Path) -> list[Path]:
    """Everything under a folder but hidden files, and the lock and index files that Office and Windows leave."""
    if not folder.is_dir():
        raise BadInput(f"{folder} is not a folder.")
    found = []
    for path in folder.rglob("*"):
        parts = path.relative_to(folder).parts
        is_litter = any(part.startswith((".", "~$")) or part.lower() in _SYSTEM_FILES for part in parts)
        if not is_litter and (path.is_symlink() or not path.is_dir()):
            found.append(path)
        if len(found) > MAX_FILES:
            raise BadInput(f"{folder} holds more than the limit of {MAX_FILES:,} files. Split it.")
    return sorted(found)


def _text(name: str, content: bytes, depth: int = 0) -> str:
    suffix = PurePath(name).suffix.lower()
    if depth > MAX_ATTACHMENT_DEPTH:
        raise BadInput(f"its attachments nest more than {MAX_ATTACHMENT_DEPTH} deep.")
    if suffix == ".eml":
        text = read_mail(content, lambda attached, data: _text(attached, data, depth + 1))
    else:
        text = _decoded(content) if suffix in TEXT_SUFFIXES else _converted(content)
    if len(text) > MAX_CHARACTERS:
        raise BadInput(f"it holds {len(text):,} characters, over the limit of {MAX_CHARACTERS:,}. Split it.")
    if not any(character.isalnum() for character in text):
        raise BadInput("it holds no text.")
    return "\n".join(text.splitlines()).strip()


def _decoded(content: bytes) -> str:
    try:
        text = content.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise BadInput(f"it is not UTF-8 (byte {error.start}). Save it as UTF-8.") from error
    if "\0" in text:
        raise BadInput("it is not UTF-8 text. Save it as UTF-8.")
    return text


def _converted(content: bytes) -> str:
    try:
        text = anydoc.to_markdown_bytes(with_hidden_content(content), ocr="reject")
    except anydoc.NeedsOcrError as error:
        raise _scan(error.pages) from error
    except anydoc.EncryptedError as error:
        raise BadInput("it has a password. Save a copy without one.") from error
    except anydoc.UnsupportedError as error:
        kinds = ", ".join(("docx", "xlsx", "pptx", "pdf", "eml", *(suffix[1:] for suffix in TEXT_SUFFIXES)))
        raise BadInput(f"it is empty, damaged or of an unknown kind. Save it as one of {kinds}.") from error
    except anydoc.ConvertError as error:
        raise BadInput(f"{error}.") from error
    if anydoc.format_from_bytes(content) == "pdf":
        from recuse.formats.scans import scanned_pages

        if pages := scanned_pages(content):
            raise _scan(pages)
    return text


def _scan(pages: list[int]) -> BadInput:
    listed = ", ".join(map(str, pages[:10])) + ", ..." * (len(pages) > 10)
    return BadInput(f"it is a scan, with no text of its own on page{'s' * (len(pages) > 1)} {listed}. Run OCR on it.")
