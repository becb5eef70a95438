import ctypes
import io
from email.message import EmailMessage

import pypdfium2 as pdfium
import pytest
from hypothesis import given
from hypothesis import strategies as st
from office_files import docx, paragraph, pptx, run
from openpyxl import Workbook

from recuse.errors import BadInput
from recuse.formats import documents, office
from recuse.formats.documents import read_document, read_documents


def read(folder, name, content):
    (folder / name).write_bytes(content)
    return read_document(folder / name).text


def mail(body="See the fee.", subtype="plain"):
    message = EmailMessage()
    message["From"], message["Subject"] = "counsel@example.com", "Café lease"
    message.set_content(body, subtype=subtype)
    return message


def test_a_docx_keeps_tracked_changes_comments_and_tables(tmp_path):
    changes = f"<w:del>{run('$100', 'delText')}</w:del><w:ins>{run('$250')}</w:ins>"
    comment = f'<w:comment w:id="0" w:author="Buyer">{paragraph("Agreed?")}</w:comment>'
    struck = f"<w:tc><w:p><w:del>{run('Parking', 'delText')}</w:del></w:p></w:tc>"
    table = (
        f"<w:tbl><w:tr><w:tc>{paragraph('Item')}</w:tc><w:tc>{paragraph('Sum')}</w:tc></w:tr>"
        f"<w:tr><w:trPr><w:del/></w:trPr>{struck}<w:tc>{paragraph('5')}</w:tc></w:tr></w:tbl>"
    )
    body = f'<w:p>{run("The fee is ")}{changes}<w:r><w:commentReference w:id="0"/></w:r></w:p>{table}'
    text = read(tmp_path, "redline.DOCX", docx(body, comment))
    assert "The fee is {deleted: $100}{inserted: $250} {comment by Buyer: Agreed?}" in text
    assert "| {deleted: Parking} | 5 |" in text


def test_a_workbook_shows_figures_as_formatted_hidden_cells_and_formulas_that_have_no_value(tmp_path):
    book = Workbook()
    book.active.append(["Rate", "Sum", "Twice"])
    book.active.append([0.125, 1500000, "=B2*2"])
    book.active["A2"].number_format, book.active["B2"].number_format = "0.0%", '"$"#,##0'
    book.create_sheet("Notes").append(["Second sheet"])
    book["Notes"].sheet_state = "hidden"
    book.active.row_dimensions[2].hidden = book.active.column_dimensions["B"].hidden = True
    book.save(tmp_path / "a.xlsx")
    text = read_document(tmp_path / "a.xlsx").text
    assert "| 12.5% | $1,500,000 | =B2*2 |" in text
    assert "Second sheet" in text


def test_slides_and_text_are_read(tmp_path):
    assert "Closing is in May" in read(tmp_path, "deck.pptx", pptx("Closing is in May"))
    assert read(tmp_path, "note.txt", "\ufeffCafé\r\nlease\r\n".encode()) == "Café\nlease"


def test_an_email_is_read_with_its_attachments(tmp_path):
    message = mail("<style>p{}</style><p>One &amp; two</p><p>Three</p>", "html")
    message.add_attachment(docx(paragraph("The fee is $9.")), "application", "octet-stream", filename="terms.docx")
    message.add_attachment(b"\x89PNG", "image", "png", filename="logo.png")
    message.add_attachment(mail("Forwarded words."))
    text = read(tmp_path, "a.eml", bytes(message))
    assert text.startswith("From: counsel@example.com\nSubject: Café lease\n\nOne & two\nThree")
    assert all(part in text for part in ("terms.docx\n\nThe fee is $9.", "not read: logo.png", "Forwarded words."))

    message.add_attachment(b"%PDF-1.4", "application", "pdf", filename="broken.pdf")
    with pytest.raises(BadInput, match=r"the attachment broken\.pdf"):
        read(tmp_path, "a.eml", bytes(message))


def test_a_pdf_is_read_and_a_scan_is_refused_though_its_pages_are_stamped(shared):
    assert "LIBERTY MUTUAL" in read_document(shared / "citations/altered-brief/rosario_brief.pdf").text
    with pytest.raises(BadInput, match=r"scanned-filing\.pdf cannot be read: it is a scan"):
        read_document(shared / "citations/scanned-filing.pdf")


def filing(*pages):
    """A PDF of stamped pages, each with `text`, a `picture` or `nothing` under its stamp."""
    pdf = pdfium.PdfDocument.new()
    for number, kind in enumerate(pages, 1):
        page = pdf.new_page(612, 792)
        lines = [f"Case 1:22-cv-1 Document 3 Page {number}"]
        lines += [f"The tenant shall pay the rent of month {n} to the landlord on time." for n in range(30)] * (
            kind == "text"
        )
        for row, line in enumerate(lines):
            text = pdfium.raw.FPDFPageObj_NewTextObj(pdf, b"Helvetica", 11)
            pdfium.raw.FPDFText_SetText(text, (ctypes.c_ushort * (len(line) + 1))(*map(ord, line)))
            pdfium.raw.FPDFPageObj_Transform(text, 1, 0, 0, 1, 72, 770 - 20 * row)
            pdfium.raw.FPDFPage_InsertObject(page, text)
        if kind == "picture":
            picture = pdfium.PdfImage.new(pdf)
            picture.set_bitmap(pdfium.PdfBitmap.new_native(8, 8, pdfium.raw.FPDFBitmap_Gray))
            picture.set_matrix(pdfium.PdfMatrix().scale(612, 750))
            page.insert_obj(picture)
        page.gen_content()
    pdf.save(saved := io.BytesIO())
    return saved.getvalue()


def test_a_stamp_does_not_pass_for_a_pages_text(tmp_path):
    assert "rent of month 29" in read(tmp_path, "a.pdf", filing("text", "nothing"))
    with pytest.raises(BadInput, match="scan, with no text of its own on page 3"):
        read(tmp_path, "a.pdf", filing("text", "text", "picture"))
    with pytest.raises(BadInput, match="on pages 1, 2"):
        read(tmp_path, "a.pdf", filing("nothing", "nothing"))


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.txt", b" \n", "holds no text"),
        ("a.docx", docx("<w:p/>"), "holds no text"),
        ("a.docx", docx(paragraph("Cut short"))[:-40], "damaged"),
        ("a.pdf", b"", "empty, damaged or of an unknown kind"),
        ("a.txt", "Café".encode("cp1252"), "not UTF-8"),
        ("a.txt", "Lease".encode("utf-16-le"), "not UTF-8"),
        ("a.eml", b"Just words", "headers"),
    ],
    ids=range(7),
)
def test_an_unreadable_file_is_never_empty_text(tmp_path, name, content, message):
    with pytest.raises(BadInput, match=message):
        read(tmp_path, name, content)


def test_limits_hold_for_files_archives_and_attachments(tmp_path, monkeypatch):
    monkeypatch.setattr(documents, "MAX_BYTES", 20_000)
    monkeypatch.setattr(office, "MAX_UNPACKED_BYTES", 100_000)
    with pytest.raises(BadInput, match="20,001 bytes, over the limit"):
        read(tmp_path, "a.txt", b"a" * 20_001)
    with pytest.raises(BadInput, match="unpacks to"):
        read(tmp_path, "a.docx", docx(paragraph("a" * 100_000)))
    message = mail()
    for _ in range(documents.MAX_ATTACHMENT_DEPTH + 1):
        inner, message = message, mail()
        message.add_attachment(inner)
    with pytest.raises(BadInput, match="nest more than"):
        read(tmp_path, "a.eml", bytes(message))


@given(st.sampled_from(["a.docx", "a.eml"]), st.integers(0, 10**6), st.binary(min_size=1, max_size=8))
def test_a_damaged_file_gives_text_or_a_message(tmp_path_factory, name, position, noise):
    content = docx(paragraph("The fee is $9.")) if name == "a.docx" else bytes(mail())
    at = position % len(content)
    folder = tmp_path_factory.getbasetemp() / f"damaged-{name}"
    folder.mkdir(exist_ok=True)
    (folder / name).write_bytes(content[:at] + noise + content[at + len(noise) :])
    found, unreadable = read_documents(folder)
    assert len([document for document in found if document.text.strip()]) + len(unreadable) == 1


def test_a_folder_reports_what_it_cannot_read_and_passes_over_litter(tmp_path):
    folder = tmp_path / "documents"
    (folder / "mail").mkdir(parents=True)
    for name in ("mail/note.txt", ".DS_Store", "~$lease.docx", "Thumbs.db", "photo.jpg", "../private.txt"):
        (folder / name).write_text("Words")
    (folder / "link.txt").symlink_to(tmp_path / "private.txt")
    found, (link, photo) = read_documents(folder)
    assert [document.name for document in found] == ["mail/note.txt"]
    assert "link.txt is a link to a place outside" in link
    assert "photo.jpg cannot be read" in photo


def test_an_attachment_inside_another_rendering_of_the_body_is_read(tmp_path):
    message, rich = mail("See attached."), EmailMessage()
    rich.set_content("<p>See attached.</p>", "html")
    rich.add_attachment("The fee is $9.", filename="terms.txt", disposition="inline")
    message.make_alternative()
    message.attach(rich)
    text = read(tmp_path, "a.eml", bytes(message))
    assert text.endswith("lease\n\nSee attached.\n\n## Attachment: terms.txt\n\nThe fee is $9.")
