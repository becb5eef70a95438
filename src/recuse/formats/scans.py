"""Finds the scanned pages that the converter passes, because a court's stamp or a Bates number gives them text."""

import re
import threading
from collections import Counter

import pypdfium2 as pdfium

from recuse.errors import BadInput

MAX_STAMP_CHARACTERS = 250
MIN_PICTURE_SHARE = 0.5

_LOCK = threading.Lock()  # PDFium is not safe to call from threads


def scanned_pages(content: bytes) -> list[int]:
    """Pages with no text but lines that other pages repeat, that are mostly a picture or are all that there is."""
    with _LOCK:
        try:
            with pdfium.PdfDocument(content) as pdf:
                pages = [_contents(page) for page in pdf]
        except pdfium.PdfiumError as error:
            raise BadInput(f"it is damaged ({error}).") from error
    uses = Counter(line for lines, _ in pages for line in lines)
    stamped = [
        all(uses[line] > 1 for line in lines) and sum(map(len, lines)) <= MAX_STAMP_CHARACTERS for lines, _ in pages
    ]
    return [n for n, (_, is_picture) in enumerate(pages, 1) if stamped[n - 1] and (is_picture or all(stamped))]


def _contents(page: pdfium.PdfPage) -> tuple[set[str], bool]:
    """Its lines without their numbers, and whether it has little text and a large picture."""
    text = page.get_textpage().get_text_bounded()
    lines = {re.sub(r"[\d\s]+", "", line) for line in text.splitlines()} - {""}
    pictures = page.get_objects([pdfium.raw.FPDF_PAGEOBJ_IMAGE]) if len(text) <= 2 * MAX_STAMP_CHARACTERS else ()
    area = sum((right - left) * (top - bottom) for left, bottom, right, top in (p.get_bounds() for p in pictures))
    is_picture = area >= MIN_PICTURE_SHARE * page.get_width() * page.get_height()
    page.close()
    return lines, is_picture
