import re
import shutil
import socket
import ssl
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from html.parser import HTMLParser
from pathlib import Path

import httpx
import psutil
import pytest
from hypothesis import given
from hypothesis import strategies as st
from review_support import (
    ACCEPT,
    JUDGE_REASONS,
    Person,
    app_of,
    critical,
    enrol,
    join,
    matchup,
    serving,
    site_at,
    stock,
    verdict_on,
)
from starlette.testclient import TestClient
from support import ROOT, invoke

from recuse.review.masking import HIDDEN, Mask
from recuse.review.rendering import render
from recuse.store.reviewers import Reviewers
from recuse.store.reviews import read_reviews

ROUTES = [
    ("GET", "/"),
    ("POST", "/next"),
    ("GET", "{url}"),
    ("POST", "{url}"),
    ("GET", "{url}/sources/0"),
    ("POST", "{url}/draft"),
    ("POST", "{url}/skip"),
    ("GET", "/study"),
    ("GET", "/study/figures"),
    ("POST", "/study/sort"),
    ("GET", "/study/reviews.xlsx"),
]


@pytest.fixture
def site(tmp_path):
    stock(site := site_at(tmp_path), matchup(0), matchup(1))
    return site


def statuses(http, url, routes=ROUTES):
    body = {"outcome": "b", **ACCEPT}
    return {http.request(m, path.format(url=url), json=body if m == "POST" else None).status_code for m, path in routes}


def test_nobody_reads_or_writes_without_signing_in(site):
    person = join(site, "One", study=True)
    url, stranger = person.next(), TestClient(app_of(site), headers=person.http.headers)
    assert statuses(stranger, url) == {401}
    assert stranger.post("/signin", json={"secret": "a guess"}).status_code == 401
    assert stranger.get("/static/../templates/review.html").status_code == 401
    assert stranger.get("/static/%2e%2e/guard.py").status_code == 404
    assert stranger.get(url, headers={"accept": "text/html"}).url.path == "/signin"
    assert not read_reviews(site.database)


@pytest.mark.parametrize("withdraw", [Reviewers.revoke, Reviewers.renew])
def test_a_withdrawn_link_signs_its_holder_out_and_nobody_else(site, withdraw):
    secret, other = enrol(site, "One"), join(site, "Two")
    person = Person(app_of(site), secret)
    url = person.next()
    withdraw(Reviewers(site.database), "One")
    assert statuses(person.http, url) == {401}
    assert person.http.post("/signin", json={"secret": secret}).status_code == 401
    assert other.next()


def test_a_reviewer_reaches_neither_anothers_matchup_nor_the_study(site):
    url, other = join(site, "One").next(), join(site, "Two", mode="blind")
    assert statuses(other.http, url, [route for route in ROUTES[2:7] if "draft" not in route[1]]) == {404}
    assert other.http.post(f"{url}/draft", json={"answers": {}, "revision": 0}).status_code == 404
    assert statuses(other.http, url, ROUTES[7:]) == {403}


@pytest.mark.parametrize(
    "header", [{"origin": "https://elsewhere.example"}, {"origin": "null"}, {"origin": ""}, {"x-csrf-token": "wrong"}]
)
def test_cross_site_requests_are_refused(site, header):
    person = join(site, "One", study=True)
    url = person.next()
    person.http.headers.update(header)
    assert statuses(person.http, url, [route for route in ROUTES if route[0] == "POST"]) == {403}
    assert re.search("HttpOnly.*SameSite=strict", person.signed_in.headers["set-cookie"])
    assert not read_reviews(site.database)


@pytest.mark.parametrize("mode", ["blind", "assisted"])
def test_no_page_names_a_model_and_blind_pages_hold_no_verdict(tmp_path, mode):
    site = site_at(tmp_path)
    comparison = matchup(a="# falcon_7b-memo.docx\n\nI am Claude, by Anthropic.", b="Zenith Large 2 wrote this.")
    finding = critical(claim="I am Claude", evidence="Quoted evidence.")
    verdict = verdict_on(comparison, findings=[finding], scratchpad="Worked out that acme/falcon-7b errs.")
    stock(site, (comparison, verdict))
    person = join(site, "One", mode=mode)
    url = person.next()
    replies = [person.http.get(path) for path in (url, "/", f"{url}/sources/0", f"{url}/sources/1")]
    replies += [person.http.post(url, json={"outcome": "a", "scores": {position: 1}}) for position in (0, 9)]
    sent = " ".join(f"{reply.url} {reply.headers} {reply.text}" for reply in replies).lower()
    assert not [name for name in ("acme", "falcon", "zenith", "claude", "anthropic", verdict.matchup) if name in sent]
    of_verdict = JUDGE_REASONS, "Scripted style", "Quoted evidence", "Worked out", "Critical finding", "data-judge"
    assert {part.lower() in sent for part in of_verdict} == {mode == "assisted"}


def test_a_blind_page_is_the_same_whatever_the_verdict(tmp_path):
    pages = set()
    for score in (-1, 0, 1):
        site, comparison = site_at(tmp_path / str(score)), matchup(a="Same.", b="Same.")
        stock(site, (comparison, verdict_on(comparison, score, findings=[critical()] * abs(score))))
        person = join(site, "One", mode="blind")
        pages.add(person.read(person.next()).replace(person.http.headers["x-csrf-token"], ""))
    assert len(pages) == 1


def test_a_party_or_a_plain_word_is_not_taken_for_a_model():
    text = "Claude Moreau stopped at the checkpoint, as GPT-4o notes."
    mask = Mask(matchup(a=text, b="Claude left.", models=("checkpoint", "b")))
    assert mask(text) == f"Claude Moreau stopped at the checkpoint, as {HIDDEN} notes."


def test_a_models_role_is_no_name_and_no_part_of_a_known_name_is_left():
    text = "The base salary is base 250,000. Signed, Claude Opus 4.1 and Gemma of Google DeepMind."
    masked = Mask(matchup(a=text, models=("Base", "tuned")))(text)
    assert masked == f"The base salary is base 250,000. Signed, {HIDDEN} {HIDDEN} and {HIDDEN} of {HIDDEN}."


def test_a_models_name_cannot_change_the_verdicts_own_words(tmp_path):
    site, comparison = site_at(tmp_path), matchup(models=("style", "both"))
    stock(site, (comparison, verdict_on(comparison, outcome="both_bad")))
    person = join(site, "One")
    page = person.read(person.next())
    assert "Both are bad" in page
    assert ">Style</span>" in page


class Tags(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.names, self.attributes = set(), set()
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.names.add(tag)
        self.attributes.update(name for name, _ in attributes)


PIECES = ["<script>", "<img src=x onerror=y>", "[a](javascript:b)", "![a](//b)", "<http://a>", "[a]: b", "```", '" a="']


@given(st.lists(st.sampled_from([*PIECES, "\n", "\n\n", "> ", "1. ", "|a|\n|:-:|\n", "*", "&lt;", "a"])).map("".join))
def test_no_text_renders_to_more_than_plain_markup(text):
    tags = Tags(render(text))
    plain = "p br em strong ol ul li blockquote pre code hr table thead tbody tr th td"
    assert tags.names <= set(plain.split())
    assert tags.attributes <= {"class", "start", "value"}


def test_rendering_keeps_clause_numbers_and_deeply_nested_text():
    assert '<li value="7">Notice' in render("3. Rent\n7. Notice")
    assert "the end" in render("> " * 300 + "the end")


@pytest.mark.parametrize(
    ("answers", "message"),
    [
        ({**ACCEPT}, "Choose A, B"),
        ({"outcome": "b", "criteria_accepted": True}, "judge's reasoning"),
        ({"outcome": "a", "reasons": " ", **ACCEPT}, "what decided it"),
        ({"outcome": "b", "scores": {2: 0}, **ACCEPT}, "did not give"),
        ({"outcome": "b", "scores": {0: 2}, **ACCEPT}, "less than or equal to 1"),
        ({"outcome": "failed", **ACCEPT}, "outcome"),
        ({"outcome": "b", "reasons": "x" * 20_001, **ACCEPT}, "at most 20000"),
    ],
)
def test_a_review_that_is_not_whole_is_refused_with_what_is_missing(site, answers, message):
    person = join(site, "One")
    assert message in person.save(person.next(), 422, **answers)["error"]
    assert not read_reviews(site.database)


def test_oversized_and_malformed_bodies_are_refused(site):
    person = join(site, "One")
    url, json = f"{person.next()}/draft", {"content-type": "application/json"}
    assert person.http.post(url, content=b" " * 1_000_001, headers=json).status_code == 413
    for body in (b"[" * 100_000, b'{"revision": 0, "answers": {"reasons": "\\ud800"}}', b'{"\\ud800": NaN}'):
        assert person.http.post(url, content=body, headers=json).status_code in (400, 422)


def test_an_edit_keeps_what_it_replaced_and_a_stale_draft_cannot_hide_it(site):
    person = join(site, "One")
    url, draft = person.next(), {"answers": {"reasons": "Half a thought"}, "revision": 0}
    person.http.post(f"{url}/draft", json=draft)
    assert "Half a thought" in person.read(url)
    person.save(url, outcome="a", **ACCEPT)
    person.save(url, outcome="tie", reasons="On reflection.", **ACCEPT)
    assert person.http.post(f"{url}/draft", json=draft).status_code == 409
    assert "On reflection." in person.read(url)
    saves = read_reviews(site.database, replaced=True)
    assert [(r.answers.outcome, r.replaced) for r in saves] == [("a", True), ("tie", False)]


@contextmanager
def review_command(folder):
    command = [Path(sys.executable).with_name("recuse"), "review", "--port", "0"]
    with subprocess.Popen(command, cwd=folder, stderr=subprocess.PIPE, text=True) as server:
        try:
            said = ""
            while "Serving" not in said:
                said += server.stderr.readline() or pytest.fail(said)
            yield server, said
        finally:
            server.kill()


def test_saves_made_at_once_all_survive_a_kill(site):
    confirmed = []

    def keep_saving(person, url, name):
        with suppress(httpx.TransportError):
            for number in range(1000):
                person.save(url, outcome="a", reasons=(reasons := f"{name} {number}"))
                confirmed.append(reasons)

    with review_command(site.workspace.root) as (server, said), ThreadPoolExecutor(6) as pool:
        address, secret = re.search(r"(http://127\.0\.0\.1:\d+)/signin#(\S+)", said).groups()
        assert "no reviews yet" in Person(address, secret).read("/study/figures")
        people = [Person(address, enrol(site, name, mode="blind")) for name in "XYZ"]
        pages = [(person, person.next()) for person in people]
        tabs = [pool.submit(keep_saving, *page, number) for number, page in enumerate(pages * 2)]
        while len(confirmed) < 40 and not any(tab.done() for tab in tabs):
            time.sleep(0.01)
        workers = psutil.Process(server.pid).children()
        server.kill()
    assert [tab.result() for tab in tabs] == [None] * 6
    site.database.dispose()
    saves = read_reviews(site.database, replaced=True)
    assert len(confirmed) >= 40
    assert set(confirmed) <= {reviewed.answers.reasons for reviewed in saves}
    assert len({(reviewed.reviewer, reviewed.review.revision) for reviewed in saves}) == len(saves)
    for worker in workers:
        with suppress(psutil.NoSuchProcess):
            while worker.status() != psutil.STATUS_ZOMBIE:
                assert time.time() < worker.create_time() + 120, "the worker outlived the server"
                time.sleep(0.05)


def test_the_server_refuses_the_network_without_a_proxy_and_a_port_in_use(site, monkeypatch):
    monkeypatch.chdir(site.workspace.root)
    done = invoke("review", "--host", "0.0.0.0")
    assert (done.exit_code, "review.url" in done.stderr) == (2, True)
    with socket.create_server(("127.0.0.1", 0)) as taken:
        done = invoke("review", "--port", taken.getsockname()[1])
    assert (done.exit_code, "another --port" in done.stderr) == (2, True)


@pytest.mark.skipif(not (shutil.which("nginx") and shutil.which("openssl")), reason="needs nginx and openssl")
def test_the_manuals_nginx_settings_carry_a_review_over_https(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    public = f"https://127.0.0.1:{port}"
    stock(site := site_at(tmp_path, f"review.url={public}"), matchup())
    make = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test -days 1"
    files = "-addext subjectAltName=IP:127.0.0.1 -keyout review.key -out review.crt"
    subprocess.run([*make.split(), *files.split()], cwd=tmp_path, check=True, capture_output=True)
    with serving(site) as local:
        block = re.search(r"```nginx\n(.*?)```", (ROOT / "docs/review.md").read_text(encoding="utf-8"), re.DOTALL)[1]
        block = block.replace("listen 443", f"listen 127.0.0.1:{port}").replace("/etc/ssl/recuse", str(tmp_path))
        paths = "".join(f"{name}_temp_path {name};" for name in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi"))
        (tmp_path / "nginx.conf").write_text(
            "daemon off; master_process off; pid nginx.pid; events {} "
            f"http {{ access_log access.log; {paths} {block.replace('http://127.0.0.1:8765', local)} }}"
        )
        with subprocess.Popen(["nginx", "-p", tmp_path, "-c", "nginx.conf", "-e", "stderr"]) as nginx:
            try:
                while not (tmp_path / "nginx.pid").exists():
                    assert nginx.poll() is None
                    time.sleep(0.02)
                link = site.link(secret := enrol(site, "One"))
                person = Person(public, secret, verify=ssl.create_default_context(cafile=tmp_path / "review.crt"))
                url = person.next()
                assert "default-src 'none'" in person.http.get(url).headers["content-security-policy"]
                person.save(url, outcome="b", **ACCEPT)
                assert (
                    person.http.post(url, json={}, headers={"origin": "https://elsewhere.example"}).status_code == 403
                )
                person.http.cookies.clear()
                assert person.http.get(url, headers={"accept": "text/html"}).headers["location"] == "/signin"
            finally:
                nginx.terminate()
    assert link == f"{public}/signin#{secret}"
    assert "Secure" in person.signed_in.headers["set-cookie"]
    assert secret not in (tmp_path / "access.log").read_text()
    assert len(read_reviews(site.database)) == 1
