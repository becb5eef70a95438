"""The web, for one verifier. The provider searches, and recuse fetches the page, to confirm quotations."""

import socket
import tempfile
import time
from collections.abc import Callable, Sequence
from html.parser import HTMLParser
from ipaddress import ip_address
from pathlib import Path

import httpx2

from recuse.formats.documents import read_document
from recuse.judging.grm.library import Library, argument, string_arguments
from recuse.providers.messages import Json, Tool
from recuse.records import Document

MAX_BYTES = 10_000_000
MAX_REDIRECTS = 5
MAX_QUERY_CHARACTERS = 300
SECONDS = 30


class Web:
    def __init__(self, search: Callable[[str], dict[str, str]], domains: Sequence[str], read: list[Document]) -> None:
        self._search, self._domains, self._read = search, domains, read
        self._found: set[str] = set()

    def tools(self) -> list[Tool]:
        reading = "Read the passages that have some keywords, on a page that search_web found."
        return [
            Tool(
                "search_web",
                "Find public web pages. Read one before you quote it.",
                string_arguments("query"),
                self._list,
            ),
            Tool("read_web_page", reading, string_arguments("url", "keywords"), self._open),
        ]

    def _list(self, arguments: Json) -> str:
        pages = self._search(argument(arguments, "query")[:MAX_QUERY_CHARACTERS])
        self._found.update(pages)
        return "\n".join(f"{url} {title}" for url, title in pages.items()) or "Nothing was found."

    def _open(self, arguments: Json) -> str:
        # An address that the model wrote could carry a document's text to whoever planted an instruction in it.
        if (url := argument(arguments, "url")) not in self._found:
            raise ValueError("only an address that search_web gave can be read")
        try:
            page = Document(name=url, text=self._fetch(url))
        except (httpx2.HTTPError, httpx2.InvalidURL, OSError) as error:
            raise ValueError(f"the page cannot be fetched: {error}") from error
        self._read.append(page)
        return "\n\n".join(
            passage.text for passage in Library([page]).search(argument(arguments, "keywords")) or [page]
        )

    def _fetch(self, url: str) -> str:
        options: Json = {"follow_redirects": True, "max_redirects": MAX_REDIRECTS, "timeout": SECONDS}
        content, deadline = bytearray(), time.monotonic() + SECONDS
        with httpx2.Client(event_hooks={"request": [self._check]}, **options) as http, http.stream("GET", url) as reply:
            for chunk in reply.raise_for_status().iter_bytes():
                content += chunk
                if len(content) > MAX_BYTES or time.monotonic() > deadline:
                    raise ValueError("the page is too large or too slow")
        if "pdf" in reply.headers.get("content-type", ""):
            with tempfile.TemporaryDirectory() as folder:
                (path := Path(folder, "page.pdf")).write_bytes(content)
                return read_document(path).text
        return _Prose.of(content.decode(reply.encoding or "utf-8", errors="replace"))

    def _check(self, request: httpx2.Request) -> None:
        host = request.url.host
        if self._domains and not any(f".{host}".endswith(f".{domain.casefold()}") for domain in self._domains):
            raise ValueError(f"{host} is not among judging.web_domains")
        if not is_public(host):
            raise ValueError(f"{host} is not a public address")


def is_public(host: str) -> bool:
    return all(ip_address(address[4][0]).is_global for address in socket.getaddrinfo(host, None))


class _Prose(HTMLParser):
    def __init__(self) -> None:
        super().__init__()
        self.pieces: list[str] = []

    @classmethod
    def of(cls, html: str) -> str:
        parser = cls()
        parser.feed(html)
        parser.close()
        return " ".join(" ".join(parser.pieces).split())

    def handle_data(self, data: str) -> None:
        if not self.cdata_elem:  # a script or a style sheet
            self.pieces.append(data)
