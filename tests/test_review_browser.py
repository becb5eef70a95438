"""Both modes in Chromium, with a scripted judge."""

import re
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright
from review_support import critical, enrol, matchup, serving, site_at, stock, verdict_on

from recuse.data.lab import read_responses, read_tasks
from recuse.data.starter import starter_problems
from recuse.records import Comparison, Criterion, Document, Response
from recuse.store.answers import AddedCriterion
from recuse.store.reviews import read_reviews

pytestmark = pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium")
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-gpu"]
expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"), args=[*QUIET, "--disable-quic"])


@pytest.fixture
def site(tmp_path):
    with serving(made := site_at(tmp_path)):
        yield made


@pytest.fixture
def page(site, browser):
    """On a small laptop. No script may fail, and nothing may be asked of another address."""
    with browser.new_context(viewport={"width": 1280, "height": 680}) as context:
        page, faults = context.new_page(), []
        page.on("pageerror", lambda error: faults.append(error))
        page.on("console", lambda said: "Content Security Policy" in said.text and faults.append(said.text))
        page.on("request", lambda request: request.url.startswith(site.address) or faults.append(request.url))
        yield page
    assert not faults


@pytest.fixture(params=["lab", "starter"])
def comparison(request):
    if request.param == "starter":
        problem = next(problem for problem in starter_problems() if problem.task == "contract_review")
        texts = [f"I read the **contract** with care, and it {says}." for says in ("has no such term", "has that term")]
        a, b = (Response(problem_id=problem.id, model=f"model-{n}", text=text) for n, text in enumerate(texts))
        return Comparison(problem=problem, a=a, b=b)
    problems = read_tasks(root := request.getfixturevalue("shared") / "lab", "lab")
    runs = {response.model: response for response in read_responses(root, problems)}
    a, b = runs["biglaw-paired3"], runs["haiku-before-fixwave"]
    # The runs came without their sources, so another task's stand in.
    documents = next(problem.documents for problem in problems if problem.documents)
    problem = next(problem for problem in problems if problem.id == a.problem_id)
    return Comparison(problem=problem.model_copy(update={"documents": documents}), a=a, b=b)


def last_passage(text):
    return [line for line in text.splitlines() if len(line) > 30][-1].split(". ", 1)[-1]


def letters(text):
    return re.sub(r"[\W_]", "", text)


def begin(site, page, **fields):
    page.goto(site.link(enrol(site, "One", **fields)))
    page.wait_for_url(f"{site.address}/")  # until it has loaded: a button shows before its script has run
    page.get_by_role("button", name="Start reviewing").click()
    page.wait_for_url("**/review/*")


def test_an_assisted_review_from_the_link_to_the_study(site, page, comparison):
    source = comparison.problem.documents[-1]
    finding = critical("a", last_passage(comparison.a.text), evidence=last_passage(source.text), source=source.name)
    points = comparison.problem.rubric or ("Is right.", "Is clear.")
    criteria = [Criterion(axis="coverage", description=point, score=1 / 3) for point in points]
    stock(site, (comparison, verdict_on(comparison, findings=[finding], criteria=criteria)))
    begin(site, page, study=True)
    for part in ("#response-a", "#response-b", "#source", "#save"):
        expect(page.locator(part)).to_be_in_viewport(ratio=0.99)

    page.locator(".finding .quote").click()
    for pane, quote in (("#response-a", finding.claim), ("#source", finding.evidence)):
        expect(page.locator(f"{pane} mark").first).to_be_in_viewport()
        assert letters("".join(page.locator(f"{pane} mark").all_text_contents())) == letters(quote)
    page.get_by_label("Critical error").uncheck()
    page.locator(".criterion [type=range]").first.fill("-1")
    page.get_by_role("button", name="Not relevant").nth(1).click()
    page.keyboard.press("+")
    page.keyboard.type("Is 1 page.")
    page.keyboard.press("Escape")
    page.locator("#response-b p").first.select_text()
    page.get_by_role("button", name="Mark as a critical error").click()
    page.keyboard.type("Invented.")
    page.keyboard.press("Escape")
    page.keyboard.press("1")
    page.keyboard.press("Control+Enter")
    expect(page.locator("#problem")).to_contain_text("the judge's reasoning")
    page.keyboard.type("wnB errs.")
    expect(page.locator("#status")).to_have_text("Draft saved")

    page.reload()
    expect(page.get_by_label("Your reasons")).to_have_value("B errs.")
    expect(page.locator(".criterion output").first).to_have_text("A much better")
    assert not read_reviews(site.database)
    page.keyboard.press("Control+Enter")
    expect(page.get_by_text("Nothing is waiting")).to_be_visible()
    (answers,) = (reviewed.answers for reviewed in read_reviews(site.database))
    assert (answers.outcome, answers.criteria_accepted, answers.reasoning_accepted) == ("a", False, False)
    assert (answers.scores, answers.critical) == ({0: -1, 1: None}, {0: False})
    assert answers.added == (AddedCriterion(axis="accuracy", description="Is 1 page.", score=0),)
    (error,) = answers.errors
    assert (error.side, error.note) == ("b", "Invented.")
    assert letters(error.quote) in letters(comparison.b.text)

    page.get_by_role("link", name="Study").click()
    expect(page.get_by_role("row", name="accept its choice")).to_contain_text("0%")


def test_a_blind_review_shows_neither_names_nor_the_verdict(site, page, comparison):
    stock(site, comparison)
    begin(site, page, mode="blind")
    sent = page.request.get(page.url).text()
    assert not [words for words in (comparison.a.model, comparison.b.model, "Scripted", "decisive") if words in sent]
    a_is_first = letters(last_passage(comparison.a.text)) in letters(page.locator("#response-a").text_content())
    page.get_by_label("A wins" if a_is_first else "B wins").check()
    page.get_by_label("Your reasons").fill("It is the one I would send.")
    page.get_by_role("button", name="Save").click()
    expect(page.get_by_text("1 saved")).to_be_visible()
    (vote,) = (reviewed.vote() for reviewed in read_reviews(site.database))
    assert (vote.model_a, vote.winner) == (comparison.a.model, "a")
    page.wait_for_load_state()
    page.get_by_role("button", name="Sign out").click()
    page.wait_for_url("**/signin")
    assert page.request.get(site.address).status == 401


def test_scripts_and_markup_stay_text(site, page):
    text = '"></script><script>window.ran = 1</script><img src=/x onerror="window.ran = 1"> [a](javascript:1) ![b](/y)'
    comparison = matchup(a=text, task="<img src=x>", instructions=text, documents=[Document(name=text, text=text)])
    findings = [critical("a", text, evidence=text, source=text, note=text)]
    criteria = [Criterion(axis=text, description=text, score=1, note=text)]
    stock(site, (comparison, verdict_on(comparison, findings=findings, criteria=criteria, reasons=text)))
    begin(site, page)
    page.keyboard.press("j")
    expect(page.locator("#source mark")).to_be_visible()
    page.locator("#response-a p").select_text()
    page.keyboard.press("x")
    page.get_by_label("Your reasons").fill(text)
    expect(page.locator("#status")).to_have_text("Draft saved")
    page.reload()
    for part in ("#response-a", "#source", ".finding .quote", "#errors .quote"):
        expect(page.locator(part)).to_have_text(text)
    expect(page.get_by_label("Your reasons")).to_have_value(text)
    assert page.evaluate("[window.ran, document.querySelector('img, body script, main a')]") == [None, None]


def test_a_save_that_fails_says_so_and_can_be_tried_again(site, page):
    stock(site, matchup(0), matchup(1))
    begin(site, page)
    page.route("**/review/*", lambda route: route.abort())
    page.keyboard.press("y")
    page.keyboard.press("Control+Enter")
    expect(page.locator("#problem")).to_contain_text("cannot be reached")
    page.unroute("**/review/*")
    page.keyboard.press("Control+Enter")
    expect(page.locator("#notice")).to_contain_text("Your review is saved")
    assert [reviewed.answers.outcome for reviewed in read_reviews(site.database)] == ["b"]
