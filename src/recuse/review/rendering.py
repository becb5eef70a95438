"""Markdown as a document. HTML, links and images in it stay text, so that it can neither run nor fetch anything."""

from markdown_it import MarkdownIt
from markupsafe import Markup

_MARKDOWN = MarkdownIt("js-default", {"breaks": True}).disable(["link", "image", "autolink", "reference", "code"])


def render(text: str) -> Markup:
    tokens = _MARKDOWN.parse(text)
    for token in tokens:
        # A browser would renumber the items of a list, and lawyers cite by those numbers.
        if token.type == "list_item_open" and token.info:
            token.attrSet("value", token.info)
        # The content security policy allows no style attribute.
        if alignment := token.attrs.pop("style", None):
            token.attrSet("class", str(alignment).removeprefix("text-align:"))
    if any(token.level >= _MARKDOWN.options.maxNesting - 1 for token in tokens):  # the parser drops what lies deeper
        return Markup("<pre>{}</pre>").format(text)
    return Markup(_MARKDOWN.renderer.render(tokens, _MARKDOWN.options, {}))
