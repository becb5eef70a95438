"""Finds the scanned pages that the converter passes, because a court's stamp or a Bates number gives them text."""

import re
import threading
from collections import Counter
from typing import NamedTuple

import pypdfium2 as pdfium

from recuse.errors import BadInput

MAX_STAMP_CHARACTERS = 250
MIN_PICTURE_SHARE = 0.5

_LOCK = threading.Lock()  # PDFium is not safe to call from threads


class _Page(NamedTuple):
    lines: set[str]
    """Without their numbers."""
    is_short: bool
    is_picture: bool


def scanned_pages(content: bytes) -> list[int]:
    """Pages with no text but lines that other pages repeat, that are mostly a picture or are all that there is."""
    with _LOCK:
        try:
            with pdfium.PdfDocument(content) as pdf:
                pages = [_contents(page) for page in pdf]
        except pdfium.PdfiumError as error:
            raise BadInput(f"it is damaged ({error}).") from error
    uses = Counter(line for page in pages for line in page.lines)
    stamped = [page.is_short and all(uses[line] > 1 for line in page.lines) for page in pages]
    return [n for n, page in enumerate(pages, 1) if stamped[n - 1] and (page.is_picture or all(stamped))]


def _contents(page: pdfium.PdfPage) -> _Page:
    text = page.get_textpage().get_text_bounded()
    is_short = len(text) <= MAX_STAMP_CHARACTERS
    pictures = page.get_objects([pdfium.raw.FPDF_PAGEOBJ_IMAGE]) if is_short else ()
    area = sum((right - left) * (top - bottom) for left, bottom, right, top in (p.get_bounds() for p in pictures))
    is_picture = area >= MIN_PICTURE_SHARE * page.get_width() * page.get_height()
    page.close()
    return _Page({re.sub(r"[\d\s]+", "", line) for line in text.splitlines()} - {""}, is_short, is_picture)
