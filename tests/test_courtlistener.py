import json
import re
import threading
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from support import invoke

from recuse.diagnostics.citations.api import check_citations, open_courtlistener
from recuse.errors import BadInput

TOKEN = "abc123"
CELOTEX = {
    "case_name": "Celotex Corp. v. Catrett",
    "date_filed": "1986-06-25",
    "citations": [{"volume": 477, "reporter": "U.S.", "page": "317"}],
}


class Lookup(BaseHTTPRequestHandler):
    """The citation lookup's documented rules. The server's `refusals` are answered first."""

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.bodies.append(body)
        if self.path != "/api/rest/v4/citation-lookup/":
            return self.reply(404, {})
        if self.headers["Authorization"] != f"Token {TOKEN}":
            return self.reply(401, {"detail": "Invalid token."})
        if self.server.refusals:
            return self.reply(*self.server.refusals.pop(0))
        if len(body["text"]) > 64_000:
            return self.reply(400, {})
        matches = re.finditer(r"(\d+) (U\.S\.|WL) (\d+)", body["text"])
        return self.reply(200, [self.item(number, match) for number, match in enumerate(matches)])

    def item(self, number, match):
        found = match[1] == "477" and 317 <= int(match[3]) < 340
        status = 429 if number >= self.server.per_request else 200 if found else 404
        place = {"start_index": match.start(), "end_index": match.end()}
        return {"citation": match[0], **place, "status": status, "clusters": [CELOTEX] * (status == 200)}

    def reply(self, status, body, headers=()):
        self.send_response(status)
        for header in headers:
            self.send_header(*header)
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())

    def log_message(self, *arguments):
        pass


@pytest.fixture
def server(tmp_path, monkeypatch):
    monkeypatch.setenv("COURTLISTENER_API_TOKEN", TOKEN)
    monkeypatch.setattr("recuse.diagnostics.citations.courtlistener.user_cache_path", lambda name: tmp_path / name)
    with HTTPServer(("127.0.0.1", 0), Lookup) as server:
        server.bodies, server.refusals, server.per_request = [], [], 250
        server.url = f"http://127.0.0.1:{server.server_port}"
        monkeypatch.setattr("recuse.diagnostics.citations.api.COURTLISTENER", server.url)
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def brief(tmp_path):
    path = tmp_path / "brief.txt"
    path.write_text("Privileged: we settle. Celotex Corp. v. Catrett, 477 U.S. 317. Roe v. Doe, 410 U.S. 1.")
    return path


def statuses(text, source):
    return [citation.status for citation in check_citations(text, source)]


def test_names_years_and_first_pages_are_compared_here(server):
    text = """Celotex Corporation v. Catrett, 477 U.S. 317 (1986). Celotex, 477 U.S. at 318. A v. B, 477 U.S. 317.
        Celotex Corp. v. Catrett, 477 U.S. 317 (1987). A v. B, 12 F.3d 4. Celotex Corp. v. Catrett, 477 U.S. 320.
        A v. B, 410 U.S. 1. A v. B, 2019 WL 5. Secret v. Client. 28 U.S.C. § 1332."""
    assert statuses(text, open_courtlistener(server.url)) == [
        *("verified", "verified", "wrong_name", "not_found", "not_covered", "not_found"),
        *("not_found", "not_covered", "not_covered", "not_covered"),
    ]
    assert server.bodies == [{"text": "477 U.S. 317;\n12 F.3d 4;\n477 U.S. 320;\n410 U.S. 1;\n2019 WL 5"}]


def test_a_token_alone_sends_nothing(server, brief):
    assert invoke("cite", brief).exit_code == 0
    assert server.bodies == []
    assert invoke("cite", brief, "--courtlistener").exit_code == 3
    assert server.bodies == [{"text": "477 U.S. 317;\n410 U.S. 1"}]


def test_only_what_the_table_lacks_is_sent_and_only_once(server, brief, tmp_path):
    (tmp_path / "cases.csv").write_text("name,citation\nRoe v. Doe,410 U.S. 1\n")
    for _ in range(2):
        done = invoke("cite", brief, "--cases", tmp_path / "cases.csv", "--courtlistener-url", server.url, "--json")
        assert json.loads(done.stdout)["verified_share"] == 1
    assert server.bodies == [{"text": "477 U.S. 317"}]


def test_lookups_are_batched_and_those_past_the_limit_are_sent_again(server):
    server.per_request = 200
    text = "; ".join(f"410 U.S. {page}" for page in range(1, 301))
    assert statuses(text, open_courtlistener(server.url)) == ["not_found"] * 300
    assert [body["text"].count("U.S.") for body in server.bodies] == [250, 100]


@pytest.mark.parametrize(
    "refusal",
    [
        (429, {"wait_until": (datetime.now(UTC) + timedelta(days=1)).isoformat()}),
        (429, {}, [("Retry-After", "3600")]),
        (500, {}),
        (200, {"detail": "maintenance"}),
        (307, {}, [("Location", "/elsewhere")]),
    ],
)
def test_a_refusal_is_unchecked_and_is_neither_repeated_nor_kept(server, brief, refusal):
    server.refusals = [refusal, refusal]
    source = open_courtlistener(server.url, wait=100)
    assert statuses("477 U.S. 317", source) + statuses("410 U.S. 1", source) == ["unchecked"] * 2
    assert len(server.bodies) == 1
    assert invoke("cite", brief, "--courtlistener").exit_code == 1
    assert statuses("477 U.S. 317", open_courtlistener(server.url)) == ["verified"]


def test_a_short_limit_is_waited_out(server):
    server.refusals = [(429, {}, [("Retry-After", "1")])]
    assert statuses("477 U.S. 317", open_courtlistener(server.url, wait=30)) == ["verified"]
    assert len(server.bodies) == 2


@pytest.mark.parametrize("token", ["", "wrong"])
def test_a_missing_or_refused_token_is_bad_input(server, brief, monkeypatch, token):
    monkeypatch.setenv("COURTLISTENER_API_TOKEN", token)
    done = invoke("cite", brief, "--courtlistener")
    assert (done.exit_code, len(server.bodies)) == (2, bool(token))
    assert "COURTLISTENER_API_TOKEN" in done.stderr


@pytest.mark.parametrize("url", ["http://cases.invalid", "cases.invalid", ""])
def test_an_address_that_would_expose_the_token_is_refused_on_opening(server, url):
    with pytest.raises(BadInput, match="https://"):
        open_courtlistener(url)
