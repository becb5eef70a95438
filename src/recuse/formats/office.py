"""Writes into an Office file's text what the converter would drop, and a lawyer needs.

That is tracked changes and comments in a docx, and in an xlsx what is hidden and the formulas that have no value.
"""

import io
import re
import zipfile
import zlib

from lxml import etree

from recuse.errors import BadInput

MAX_UNPACKED_BYTES = 200_000_000
MAX_PARTS = 10_000

_CHANGES = {"ins": "inserted", "del": "deleted", "moveTo": "inserted", "moveFrom": "deleted"}
_WORD_PART = re.compile(r"word/(document\d*|footnotes|endnotes)\.xml")
_SHEET_PART = re.compile(r"xl/(workbook|worksheets/[^/]+)\.xml")
_TRACKED = re.compile(rb"[<:](?:ins|del|moveTo|moveFrom|commentReference)\b")
_UNSHOWN = re.compile(rb"</f>\s*(?:</c>|<v\s*/>|<v></v>)| hidden=\"[1t]|idden\"")
_COMMENTS = "word/comments.xml"

DAMAGE = (zipfile.BadZipFile, zlib.error, SyntaxError, RuntimeError, EOFError, ValueError)


def with_hidden_content(content: bytes) -> bytes:
    if not content.startswith(b"PK"):
        return content
    try:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            check_limits(archive.infolist())
            changed = {name: part for name in archive.namelist() if (part := _rewritten(archive, name))}
            if not changed:
                return content
            packed = io.BytesIO()
            with zipfile.ZipFile(packed, "w") as copy:
                for name in dict.fromkeys(archive.namelist()):
                    copy.writestr(name, changed.get(name) or archive.read(name))
            return packed.getvalue()
    except BadInput:
        raise
    except DAMAGE as error:
        raise BadInput(f"it is damaged ({error}).") from error


def check_limits(parts: list[zipfile.ZipInfo]) -> None:
    if len(parts) > MAX_PARTS:
        raise BadInput(f"it has {len(parts):,} parts, over the limit of {MAX_PARTS:,}.")
    if (size := sum(part.file_size for part in parts)) > MAX_UNPACKED_BYTES:
        raise BadInput(f"it unpacks to {size:,} bytes, over the limit of {MAX_UNPACKED_BYTES:,}. Split it.")


def _rewritten(archive: zipfile.ZipFile, name: str) -> bytes | None:
    if _WORD_PART.fullmatch(name) and _TRACKED.search(xml := archive.read(name)):
        root = _parsed(xml)
        _show_changes(root)
        if _COMMENTS in archive.namelist():
            _show_comments(root, _parsed(archive.read(_COMMENTS)))
    elif _SHEET_PART.fullmatch(name) and _UNSHOWN.search(xml := archive.read(name)):
        root = _parsed(xml)
        _show_formulas(root)
        for element in root.iter(*(_tag(root, name) for name in ("row", "col", "sheet"))):
            etree.strip_attributes(element, "hidden", "state")
    else:
        return None
    return bytes(etree.tostring(root))


def _parsed(xml: bytes) -> etree._Element:
    return etree.fromstring(xml, etree.XMLParser(resolve_entities=False, no_network=True))


def _tag(beside: etree._Element, name: str) -> str:
    return f"{{{etree.QName(beside).namespace}}}{name}"


def _run(root: etree._Element, text: str) -> etree._Element:
    run = etree.Element(_tag(root, "r"))
    etree.SubElement(run, _tag(root, "t"), {"{http://www.w3.org/XML/1998/namespace}space": "preserve"}).text = text
    return run


def _show_changes(root: etree._Element) -> None:
    for deleted in root.iter(_tag(root, "delText")):
        deleted.tag = _tag(root, "t")
    for change in list(root.iter(*(_tag(root, name) for name in _CHANGES))):
        # One with no runs marks a paragraph or a table row, whose runs have marks of their own.
        if any(text.text for text in change.iter(_tag(root, "t"))):
            change.addprevious(_run(root, f"{{{_CHANGES[etree.QName(change).localname]}: "))
            change.addnext(_run(root, "}"))
    etree.strip_tags(root, *(_tag(root, name) for name in _CHANGES))


def _show_comments(root: etree._Element, comments: etree._Element) -> None:
    by_id = {comment.get(_tag(root, "id")): comment for comment in comments}
    for reference in list(root.iter(_tag(root, "commentReference"))):
        # Each is shown once, or a few bytes of references could repeat a long comment without limit.
        comment, run = by_id.pop(reference.get(_tag(root, "id")), None), reference.getparent()
        if comment is not None and run is not None:
            paragraphs = ("".join(t.text or "" for t in p.iter(_tag(root, "t"))) for p in comment.iter(_tag(root, "p")))
            author = comment.get(_tag(root, "author")) or "unknown"
            run.addnext(_run(root, f" {{comment by {author}: {' '.join(paragraphs)}}}"))


def _show_formulas(root: etree._Element) -> None:
    for cell in root.iter(_tag(root, "c")):
        if (
            (formula := cell.findtext(_tag(root, "f")))
            and not cell.findtext(_tag(root, "v"))
            and cell.get("t") != "str"
        ):
            del cell[:]
            cell.set("t", "inlineStr")
            etree.SubElement(etree.SubElement(cell, _tag(root, "is")), _tag(root, "t")).text = f"={formula}"
