"""Times each page in Chromium at ten times its usual size: to load, and to respond to a click.

    python benchmarks/pages.py [board|monitor|audit|review]... [--shots FOLDER]

A time runs until the result is drawn. Beside it is the CPU time of the page's thread, which depends less on the
machine's load. It needs playwright, and chromium on PATH.
"""

import argparse
import shutil
import tempfile
import time
from collections.abc import Iterator
from contextlib import chdir, contextmanager
from pathlib import Path

from commands import CLAUSES, answers, rng, rollouts, timed, votes
from playwright.sync_api import Page, expect, sync_playwright
from review_load import judged, serving, site_at

from recuse.records import Document, Finding
from recuse.store.reviewers import Reviewer, Reviewers
from recuse.store.verdicts import Verdicts

QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-gpu"]
DRAWN = "new Promise((done) => requestAnimationFrame(() => setTimeout(done)))"
EVIDENCE = "The guarantor waives every defence that the borrower could have raised against the lender."


@contextmanager
def timing(page: Page, name: str) -> Iterator[None]:
    session = page.context.new_cdp_session(page)
    session.send("Performance.enable", {"timeDomain": "threadTicks"})
    started = time.perf_counter()
    yield
    page.evaluate(DRAWN)
    seconds = time.perf_counter() - started
    used = next(m["value"] for m in session.send("Performance.getMetrics")["metrics"] if m["name"] == "TaskDuration")
    print(f"  {name:50}{seconds:6.2f} s {used:6.2f} s of CPU", flush=True)
    session.detach()


def load(page: Page, title: str, command: str) -> None:
    timed(f"{command} --html page.html")
    path = Path("page.html").resolve()
    print(f"{title}: {path.stat().st_size / 1e6:.2f} MB")
    with timing(page, "load"):
        page.goto(path.as_uri())


def board(page: Page) -> None:
    votes(100_000, num_models=120)
    load(page, "The board of 100,000 votes among 120 models", "rank votes.csv")
    with timing(page, "list the votes behind a rating"):
        page.click("td a")
    with timing(page, "turn to the next page of them"):
        page.click("#next")


def monitor(page: Page) -> None:
    rollouts(10_000 * 8, per_step=8)
    load(page, "The monitor's report on 10,000 steps", "monitor rollouts.jsonl")


def audit(page: Page) -> None:
    answers(20_000, num_tasks=160)
    load(page, "The audit of 20,000 rows in 160 tasks", "audit before.csv after.csv")


def contract(words: int) -> str:
    sections = []
    while words > 0:
        sections.append(f"## Section {len(sections) + 1}\n\n**Terms.** {' '.join(rng.sample(CLAUSES, 3))}")
        words -= len(sections[-1].split())
    sections.insert(len(sections) * 3 // 4, EVIDENCE)
    return "\n\n".join(sections)


def review(page: Page) -> None:
    site, (key, verdict, comparison) = site_at(Path.cwd()), next(judged(rng, 10_000))
    problem = comparison.problem.model_copy(update={"documents": (Document(name="0.docx", text=contract(300_000)),)})
    findings = tuple(
        Finding(side="a", claim=comparison.a.text[-60:], status="contradicted", source="0.docx", evidence=evidence)
        for evidence in (EVIDENCE, "No such words were ever written in this or in any other of the papers. " * 3)
    )
    verdict = verdict.model_copy(update={"findings": findings})
    Verdicts(site.database).put_all([(key, verdict, comparison.model_copy(update={"problem": problem}))])
    secret = Reviewers(site.database).add(Reviewer(name="One", study=True))
    print("A match-up with a source of 300,000 words, and responses of 10,000")
    with serving(site):
        page.goto(site.link(secret))
        page.wait_for_selector("[data-next]")
        page.click("[data-next]")
        page.wait_for_url("**/review/*", wait_until="commit")
        with timing(page, "show the source for the first time"):
            page.wait_for_selector("#source > :first-child")
        with timing(page, "load again, with the source"):
            page.reload()
            page.wait_for_selector("#source > :first-child")
        with timing(page, "enlarge the source"):
            page.keyboard.press("e")
        with timing(page, "look for a quotation that is not there"):
            page.keyboard.press("k")
            page.wait_for_selector("#notice:not([hidden])")
        with timing(page, "jump to a quotation deep in the source"):
            page.keyboard.press("j")
            expect(page.locator("#source mark")).to_be_in_viewport()
        with timing(page, "choose a winner"):
            page.keyboard.press("1")


def main() -> None:
    pages = {each.__name__: each for each in (board, monitor, audit, review)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("names", nargs="*", default=list(pages))
    parser.add_argument("--shots", type=lambda name: Path(name).resolve(), help="a folder for screenshots")
    options = parser.parse_args()
    with sync_playwright() as playwright, tempfile.TemporaryDirectory() as folder, chdir(folder):
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=[*QUIET, "--disable-quic"])
        for name in options.names:
            with browser.new_page(viewport={"width": 1100, "height": 800}) as page:
                pages[name](page)
                if options.shots:
                    page.screenshot(path=options.shots / f"{name}.png")


if __name__ == "__main__":
    main()
