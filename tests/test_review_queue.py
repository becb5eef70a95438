import random
from collections import Counter
from itertools import islice

import pytest
from review_support import ACCEPT, critical, enrol, join, matchup, site_at, stock, verdict_on
from sqlalchemy import select

from recuse.errors import BadInput
from recuse.review import desk
from recuse.review.intake import pair_key
from recuse.review.queue import next_assignment
from recuse.review.ratings import pair_values
from recuse.store.answers import Answers
from recuse.store.database import reading
from recuse.store.queue import QUEUE, find_assignment, release
from recuse.store.reviewers import Reviewer, Reviewers
from recuse.store.reviews import read_reviews, save_review


def handed_out(site, name, values=None, seed=0, **fields):
    """Assignments, each of which is reviewed before the next."""
    enrol(site, name, **fields)
    reviewer, draw = Reviewer(name=name, **fields), random.Random(seed)
    while key := next_assignment(site, reviewer, values or {}, draw):
        with reading(site.database) as connection:
            assignment = find_assignment(connection, reviewer, key)
        save_review(site.database, assignment, Answers(outcome="a"))
        yield assignment


def problems(assignments, count=None):
    return [assignment.problem_id for assignment in islice(assignments, count)]


def test_what_a_person_can_settle_comes_first(tmp_path):
    site = site_at(tmp_path, "review.random_share=0")
    same, clear, close, fault, flip, split, mirrored = (matchup(0, "Same.", "Same."), *map(matchup, range(1, 7)))
    stock(
        site,
        (same, verdict_on(same, 0)),
        clear,
        (close, verdict_on(close, 0.06)),
        (fault, verdict_on(fault, findings=[critical()])),
        (flip, verdict_on(flip, outcome="tie", flipped=True)),
        split,
        mirrored,
    )
    other = {"judge": "other", "score": -0.5}
    stock(site, (split, verdict_on(split, **other)), (mirrored.swap(), verdict_on(mirrored.swap(), **other)))
    order = problems(handed_out(site, "One"))
    assert [set(order[:2]), order[2:4], set(order[4:6]), order[6:]] == [
        {"p4", "p5"},
        ["p3", "p2"],
        {"p1", "p6"},
        ["p0"],
    ]


def test_the_pair_whose_order_is_in_doubt_comes_first(tmp_path):
    site = site_at(tmp_path, "review.random_share=0")
    stock(site, *(matchup(number, models=("weak", "one")) for number in range(200)))
    even = [matchup(number, models=("one", "other")) for number in range(200, 220)]
    stock(site, *((comparison, verdict_on(comparison, (-0.5, 0.5)[n % 2])) for n, comparison in enumerate(even)))
    values = {pair_key(*pair): value for pair, value in pair_values(site).items()}
    assert set(problems(handed_out(site, "One", values), 10)) < {comparison.problem.id for comparison in even}


def test_the_random_sample_keeps_its_share_of_the_hard_cases_that_the_queue_took_first(tmp_path):
    site = site_at(tmp_path, "review.random_share=0.4")
    comparisons = list(map(matchup, range(160)))
    stock(site, *((c, verdict_on(c, flipped=number < 40)) for number, c in enumerate(comparisons)))
    problems(handed_out(site, "One"), 70)
    reviews = read_reviews(site.database)
    assert sum(reviewed.verdict.flipped for reviewed in reviews) == 40
    # Had the draws been only from what was left, hard cases would be nearly absent from the sample.
    sample = {reviewed.matchup for reviewed in reviews if reviewed.sampled}
    assert len(sample) >= 15
    assert sample == set(sorted(verdict_on(comparison).matchup for comparison in comparisons)[: len(sample)])


def test_blind_panels_fill_before_new_ones_open_and_see_both_orders(tmp_path):
    site = site_at(tmp_path)
    stock(site, *map(matchup, range(40)))
    given = [list(islice(handed_out(site, f"R{number}", seed=number, mode="blind"), 8)) for number in range(4)]
    seats = Counter(assignment.problem_id for own in given for assignment in own)
    assert Counter(seats.values()) == {3: 8, 1: 8}
    shown_first = Counter(desk.lay_out(site.database, a).papers["a"].body.split()[1] for own in given for a in own)
    assert min(shown_first["first"], shown_first["second"]) >= 8


def test_reviewers_get_their_own_practice_areas_and_tasks_that_have_none(tmp_path):
    site = site_at(tmp_path)
    stock(site, matchup(0, practice_area="Banking & Finance"), matchup(1, practice_area="tax"), matchup(2))
    assert set(problems(handed_out(site, "One", mode="blind", areas=("banking_finance",)))) == {"p0", "p2"}


def test_a_skipped_or_revoked_seat_goes_to_someone_else(tmp_path):
    site = site_at(tmp_path)
    stock(site, matchup())
    one, two, three = (join(site, name) for name in ("One", "Two", "Three"))
    url = one.next()
    assert (one.next(), two.next()) == (url, None)
    one.http.post(f"{url}/skip")
    assert one.next() is None
    assert two.next()
    release(site.database, Reviewers(site.database).revoke("two"))
    assert three.next()


def test_nobody_votes_blind_on_a_task_after_seeing_the_judges_view_of_it(tmp_path):
    site = site_at(tmp_path)
    stock(site, matchup(0), matchup(0, models=("acme/falcon-7b", "third")), matchup(0, models=("third", "fourth")))
    person, reviewers = join(site, "One", mode="blind"), Reviewers(site.database)
    person.save(blind := person.next(), outcome="a")
    reviewers.change("One", mode="assisted")
    person.save(assisted := person.next(), outcome="a", **ACCEPT)
    assert person.http.get(blind).status_code == 404
    reviewers.change("One", mode="blind")
    assert person.next() is None
    assert person.http.get(assisted).status_code == 404
    assert "cannot vote on it blind" in person.save(blind, 422, outcome="b")["error"]
    assert [r.answers.outcome for r in read_reviews(site.database) if r.mode == "blind"] == ["a"]


def test_a_reviewer_who_may_take_nothing_does_not_use_up_the_random_order(tmp_path):
    site = site_at(tmp_path, "review.random_share=1")
    stock(site, *(matchup(0, models=("one", f"other {number}")) for number in range(10)))
    person = join(site, "One")
    person.next()
    Reviewers(site.database).change("One", mode="blind")
    assert person.next() is None
    with reading(site.database) as connection:
        assert len(connection.execute(select(QUEUE).where(QUEUE.c.mode == "blind", QUEUE.c.sampled)).all()) == 1


def test_whoever_has_had_the_study_page_cannot_review_blind(tmp_path):
    reviewers = Reviewers(site_at(tmp_path).database)
    with pytest.raises(BadInput, match="cannot both review blind"):
        reviewers.add(Reviewer(name="One", mode="blind", study=True))
    reviewers.add(Reviewer(name="One", study=True))
    reviewers.change("One", study=False)
    with pytest.raises(BadInput, match="cannot both review blind"):
        reviewers.change("One", mode="blind")
