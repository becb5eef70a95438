"""An email's headers, body and attachments. The converter does not read the envelope, only what is attached."""

from collections.abc import Callable, Iterator
from email import message_from_bytes, policy
from email.message import MIMEPart
from itertools import filterfalse

from lxml import etree, html

from recuse.errors import BadInput

HEADERS = ("From", "To", "Cc", "Bcc", "Date", "Subject")


def read_mail(content: bytes, read_attachment: Callable[[str, bytes], str]) -> str:
    try:
        message = message_from_bytes(content, policy=policy.default)
        headers = [f"{header}: {message[header]}" for header in HEADERS if message[header]]
        parts = list(_parts(message, message.get_body(("plain", "html"))))
        sections = ["\n".join(headers), *map(_body, filter(_is_prose, parts))]
    except (LookupError, ValueError, RecursionError, etree.LxmlError) as error:
        raise BadInput(f"it is not a readable email ({error}).") from error
    if not headers:
        raise BadInput("it has none of an email's headers.")
    for part in filterfalse(_is_prose, parts):
        is_mail = part.get_content_type() == "message/rfc822"
        name = part.get_filename() or ("message.eml" if is_mail else "unnamed")
        if part.get_content_maintype() == "image" or part.get_content_subtype().endswith(("signature", "calendar")):
            sections.append(f"## Attachment, not read: {name}")
            continue
        data = part.get_content().as_bytes() if is_mail else part.get_payload(decode=True)
        try:
            text = read_attachment("message.eml" if is_mail else name, data if isinstance(data, bytes) else b"")
        except BadInput as error:
            raise BadInput(f"the attachment {name}: {error}") from error
        sections.append(f"## Attachment: {name}\n\n{text}")
    return "\n\n".join(sections)


def _parts(part: MIMEPart, body: MIMEPart | None, *, is_alternative: bool = False) -> Iterator[MIMEPart]:
    """All but other renderings of the body. Apple Mail puts attachments inside one of those."""
    if part.get_content_maintype() == "multipart":
        is_alternative |= part.get_content_subtype() == "alternative" and any(each is body for each in part.walk())
        for child in part.iter_parts():
            yield from _parts(child, body, is_alternative=is_alternative)
    elif part is body or not (is_alternative and _is_prose(part)):
        yield part


def _is_prose(part: MIMEPart) -> bool:
    is_text = part.get_content_maintype() == "text" and part.get_content_subtype() != "calendar"
    return is_text and not part.is_attachment() and not part.get_filename()


def _body(body: MIMEPart) -> str:
    if body.get_content_charset() is None:
        body.set_param("charset", "utf-8")
    text = str(body.get_content(errors="strict")).strip()
    if body.get_content_subtype() == "plain" or not text:
        return text
    page = html.document_fromstring(text.encode(), html.HTMLParser(encoding="utf-8"))
    etree.strip_elements(page, "head", "style", "script", with_tail=False)
    for element in page.iter("p", "div", "br", "li", "tr", "td", "th", "h1", "h2", "h3", "h4"):
        element.tail = (" | " if element.tag in ("td", "th") else "\n") + (element.tail or "")
    return str(page.text_content()).strip()
