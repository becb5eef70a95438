import shutil
from itertools import combinations

import pytest
from voting import RatedJudge, run_json, verdict

from recuse import rank
from recuse.errors import BadInput, RecuseError
from recuse.files import read_records, write_record, write_records
from recuse.ranking.board import Edition, Terms, build_board
from recuse.ranking.editions import enter_in_history

HOSTILE = "</script><img src=x onerror=\"document.title='run'\"> & #1"
TERMS = Terms(
    training_id="t",
    checkpoint="tuned",
    base="base",
    labs={"tuned": ["north"], "base": ["north"]},
    judges={"j": ["south"]},
    qualifications={},
    prior_games=1,
    target_elo=25,
    audit=None,
)


def judged(gain=150, num_tasks=40, **others):
    ratings = {"tuned": gain, "base": 0, **others}
    return RatedJudge(ratings)([(f"p{task}", *pair) for task in range(num_tasks) for pair in combinations(ratings, 2)])


def publish(folder, verdicts):
    write_records(folder / "verdicts.jsonl", verdicts)
    write_record(folder / "leaderboard.json", build_board(verdicts, TERMS))
    enter_in_history(folder)
    return (folder / "index.html").read_text(encoding="utf-8")


def test_a_board_needs_its_checkpoint_linked_to_its_base_by_one_version_of_each_judge():
    with pytest.raises(RecuseError, match="one scale"):
        build_board([verdict("1", "tuned", "x", "a"), verdict("1", "base", "y", "a")], TERMS)
    with pytest.raises(BadInput, match="2 versions"):
        build_board([*judged(), verdict("9", "tuned", "base", "a", judge_version="2")], TERMS)


def test_every_publication_enters_the_history_once(tmp_path):
    first = publish(tmp_path / "first", judged())
    assert publish(tmp_path / "first", judged()) == first
    second = publish(tmp_path / "second", [v.model_copy(update={"judge_version": "2"}) for v in judged(300)])
    assert 'href="../first/index.html"' in second
    assert "other judges or versions" in second
    assert (tmp_path / "first/index.html").read_text(encoding="utf-8") == first
    publish(tmp_path / "first", judged())
    assert [edition.id for edition in read_records(tmp_path / "history.jsonl", Edition)] == ["first", "second", "first"]


def test_a_board_is_rebuilt_from_its_verdicts_and_a_change_shows(tmp_path):
    publish(tmp_path / "edition", judged())
    assert run_json("rebuild", tmp_path / "edition", "--html", tmp_path / "again.html")["matches"]
    assert (tmp_path / "again.html").is_file()
    write_records(tmp_path / "edition/verdicts.jsonl", judged()[1:])
    assert "models.0.elo" in run_json("rebuild", tmp_path / "edition", status=1)["differences"]
    assert "has no leaderboard.json" in run_json("rebuild", tmp_path, status=2)["error"]


def test_the_page_leads_from_each_number_to_its_votes_and_loads_nothing(tmp_path):
    from playwright.sync_api import expect, sync_playwright

    if not (chromium := shutil.which("chromium")):
        pytest.skip("chromium is not installed")
    verdicts = judged(**{HOSTILE: 50})
    verdicts.append(verdict("late", "tuned", "base", "failed", cause="invalid", failure=HOSTILE))
    verdicts.append(verdict("swapped", "tuned", "base", "tie", flipped=True))
    ranking = rank(verdicts, html=tmp_path / "page.html")
    place, row = next((place, row) for place, row in enumerate(ranking.models, 1) if row.model == HOSTILE)
    with sync_playwright() as playwright:
        page, requests, errors = playwright.chromium.launch(executable_path=chromium).new_page(), [], []
        page.on("request", lambda request: requests.append(request.url))
        page.on("pageerror", lambda error: errors.append(error))
        page.goto((tmp_path / "page.html").as_uri())
        count = page.locator("#count")
        expect(count).to_have_text("1 to 25 of 122")
        page.set_viewport_size({"width": 1000, "height": 720})
        assert page.locator(".scroll").first.evaluate("box => box.scrollWidth - box.clientWidth") == 0
        page.locator("tr").nth(place).locator("a[href$='outcome=lost']").click()
        expect(count).to_contain_text(f"of {row.losses}")
        page.locator("a[href*='axis=style']").first.click()
        expect(count).to_have_text("1 to 25 of 80")
        page.click("#next")
        expect(count).to_have_text("26 to 50 of 80")
        expect(page.locator("#list details").first).to_contain_text("thirty days' notice")
        page.click("text=1 failed")
        expect(page.locator("#list")).to_contain_text(HOSTILE)
        page.select_option("[name=outcome]", "flipped")
        expect(page.locator("#list")).to_contain_text("task swapped")
        assert (page.title(), page.locator("img").count(), errors) == ("Leaderboard", 0, [])
        assert requests == [(tmp_path / "page.html").as_uri()]
