import json
import sys
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest
from fake_providers import FakeProvider, Say
from scripted_judge import except_at, lawyer, pair, panel_of, step, task
from support import ROOT

from recuse.errors import BadInput, RecuseError
from recuse.judging.grm import web

WRONG = "The share capital is $80,000. Merit 2"


def registry(folder, *tools):
    command = [sys.executable, str(ROOT / "tests/mcp_registry.py"), str(folder / "struck")]
    entry = {"command": command, "tools": tools, "environment": ["REGISTER_EDITION"]}
    return f"judging.mcp_servers.registry={json.dumps(entry)}"


def test_a_real_mcp_server_confirms_an_error_through_allowed_tools_only(tmp_path, monkeypatch):
    monkeypatch.setenv("REGISTER_EDITION", "Ninth edition.")

    def verifier(call):
        company = {"company": "crash" if "$70,000" in call.text else "Acme"}
        if "registry__look_up" in call.tools and not call.results:
            return Say(
                calls=[("registry__strike_off", company), ("registry__look_up", {}), ("registry__look_up", company)]
            )
        return None

    script = except_at("verifier", verifier)
    with FakeProvider(script) as server, panel_of(server, tmp_path, registry(tmp_path, "look_up")) as panel:
        judge = panel.judge("grm")
        verdict = judge.compare(pair(WRONG, "Merit 1", task(documents=())))
        asked = [call for call in server.calls if step(call) == "verifier"][-1]
        withheld = judge.compare(pair(WRONG, "Merit 1", task(providers=("anthropic",))))
        crashed = judge.compare(pair("The share capital is $70,000.", "Merit 1"))
    assert (verdict.outcome, verdict.findings[0].source) == ("b", "registry__look_up")
    assert verdict.findings[0].evidence == "The share capital is $50,000"
    assert asked.tools == ["registry__look_up"]
    assert ["The call failed" in result for result in asked.results] == [True, True, False]
    assert "Ninth edition." in asked.results[2]
    assert not (tmp_path / "struck").exists()
    assert (withheld.outcome, withheld.findings[0].status) == ("a", "unverifiable")
    assert (crashed.outcome, crashed.cause) == ("failed", "unavailable")


def test_a_misconfigured_mcp_server_is_named(tmp_path, monkeypatch):
    monkeypatch.delenv("REGISTER_EDITION", raising=False)
    missing = f"judging.mcp_servers.registry={{command: [{tmp_path}/absent], tools: [look_up]}}"
    with FakeProvider(lawyer) as server:
        with (
            panel_of(server, tmp_path, missing) as panel,
            pytest.raises(RecuseError, match="registry cannot be reached"),
        ):
            panel.servers.tools()
        with (
            panel_of(server, tmp_path, registry(tmp_path, "look_up")) as panel,
            pytest.raises(BadInput, match="EDITION"),
        ):
            panel.servers.tools()


@pytest.fixture
def site(tmp_path):
    (tmp_path / "acme.html").write_text("<script>var a = 1;</script><p>The share capital is <b>$50,000</b>.</p>")
    fetched = []

    class Pages(SimpleHTTPRequestHandler):
        def log_request(self, *arguments):
            fetched.append(self.path)

    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Pages, directory=tmp_path)) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/acme.html", fetched
        server.shutdown()


def browsing(url):
    def script(call):
        if call.searches:
            return Say("done", pages=[url])
        if "search_web" in call.tools and not call.results:
            reads = [("read_web_page", {"url": address, "keywords": "capital"}) for address in (f"{url}?leak", url)]
            return Say(calls=[("search_web", {"query": "Acme share capital"}), *reads])
        return lawyer(call)

    return script


@pytest.mark.parametrize("provider", ["anthropic", "openai"])
def test_a_web_finding_quotes_a_page_that_recuse_fetched(tmp_path, monkeypatch, site, provider):
    monkeypatch.setattr(web, "is_public", lambda host: host == "127.0.0.1")
    url, fetched = site
    on = "judging.web_search=true"
    with FakeProvider(browsing(url)) as server, panel_of(server, tmp_path, on, provider=provider) as panel:
        verdict = panel.judge("grm").compare(pair(WRONG, "Merit 1"))
    assert (verdict.outcome, verdict.findings[0].source, fetched) == ("b", url, ["/acme.html"])
    assert [call.text for call in server.calls if call.searches] == ["<query>\nAcme share capital\n</query>"]
    assert not any("var a" in result for call in server.calls for result in call.results)


@pytest.mark.parametrize(
    ("overrides", "providers", "searches"),
    [
        ([], None, 0),
        (["judging.web_search=true"], ("anthropic",), 0),
        (["judging.web_search=true"], ("anthropic", "web"), 1),  # the page is on a private address
    ],
)
def test_the_web_is_off_unless_turned_on_permitted_and_public(tmp_path, site, overrides, providers, searches):
    url, fetched = site
    with FakeProvider(browsing(url)) as server, panel_of(server, tmp_path, *overrides) as panel:
        verdict = panel.judge("grm").compare(pair(WRONG, "Merit 1", task(providers=providers)))
    assert (verdict.findings[0].status, fetched) == ("unverifiable", [])
    assert sum(call.searches for call in server.calls) == searches
