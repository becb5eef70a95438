"""A reviewer's own pages."""

import random
from typing import Any

from fastapi import APIRouter, HTTPException, Request
from fastapi.responses import HTMLResponse, JSONResponse, Response
from sqlalchemy import func, select

from recuse.errors import BadInput
from recuse.records import Value
from recuse.review import desk
from recuse.review.background import Background
from recuse.review.pages import SignedIn, page
from recuse.review.queue import next_assignment
from recuse.review.site import Site
from recuse.store.answers import Answers
from recuse.store.database import reading
from recuse.store.matchups import outline_problem, outlines
from recuse.store.queue import ASSIGNMENTS, Assignment, find_assignment, release
from recuse.store.reviewers import Reviewer
from recuse.store.reviews import is_unblinded, last_answers, save_draft, save_review

PAGE_SIZE = 20


class Draft(Value):
    answers: Answers
    revision: int


def review_routes(site: Site, background: Background) -> APIRouter:
    router, engine, draw = APIRouter(), site.database, random.SystemRandom()

    def own(reviewer: Reviewer, key: str, *, to_write: bool = False) -> Assignment:
        with reading(engine) as connection:
            if not (assignment := find_assignment(connection, reviewer, key)):
                raise HTTPException(404, "This match-up is not one of yours.")
            if to_write and is_unblinded(connection, assignment):
                raise BadInput("You have since seen the judge's view of this task, so you cannot vote on it blind.")
        return assignment

    @router.get("/")
    def home(request: Request, older: int = 0) -> Response:
        return page(request, "home.html", **_history(site, request.state.reviewer, min(max(older, 0), 10**6)))

    @router.post("/next")
    def next_matchup(reviewer: SignedIn) -> Response:
        key = next_assignment(site, reviewer, background.pair_values, draw)
        return JSONResponse({"url": f"/review/{key}" if key else "/?finished"})

    @router.get("/review/{key}")
    def review(request: Request, key: str, reviewer: SignedIn) -> Response:
        assignment = own(reviewer, key)
        with reading(engine) as connection:
            saved = last_answers(connection, assignment) or Answers()
        answers = Answers.model_validate_json(assignment.draft) if assignment.draft else saved
        return page(
            request,
            "review.html",
            desk=desk.lay_out(engine, assignment),
            axes=site.settings.judging.axes,
            signals=assignment.signals.split() if assignment.mode == "assisted" else [],
            progress={"revision": assignment.revision, "answers": answers.model_dump(mode="json")},
            has_draft=assignment.draft is not None,
        )

    @router.get("/review/{key}/sources/{number}")
    def source(key: str, number: int, reviewer: SignedIn) -> Response:
        problem = outline_problem(engine, own(reviewer, key).matchup)
        if not 0 <= number < len(problem.documents):
            raise HTTPException(404, "The task has no such document.")
        return HTMLResponse(desk.source(engine, problem, number))

    @router.post("/review/{key}/draft")
    def draft(key: str, draft: Draft, reviewer: SignedIn) -> Response:
        assignment = own(reviewer, key, to_write=True)
        if not save_draft(engine, assignment, draft.answers, draft.revision):
            raise HTTPException(409, "This review was saved in another window. Saving here will replace that version.")
        return JSONResponse({})

    @router.post("/review/{key}")
    def save(key: str, answers: Answers, reviewer: SignedIn) -> Response:
        assignment = own(reviewer, key, to_write=True)
        desk.check(answers, desk.verdict_of(engine, assignment) if assignment.mode == "assisted" else None)
        return JSONResponse({"revision": save_review(engine, assignment, answers)})

    @router.post("/review/{key}/skip")
    def skip(key: str, reviewer: SignedIn) -> Response:
        release(engine, reviewer, only=own(reviewer, key).id)
        return JSONResponse({})

    return router


def _history(site: Site, reviewer: Reviewer, older: int) -> dict[str, Any]:
    given = ASSIGNMENTS.c
    mine = given.reviewer == reviewer.id, given.mode == reviewer.mode
    recent = select(ASSIGNMENTS).where(*mine).order_by(given.assigned_at.desc()).limit(PAGE_SIZE)
    with reading(site.database) as connection:
        counts = dict(connection.execute(select(given.state, func.count()).where(*mine).group_by(given.state)).all())
        rows = connection.execute(recent.offset(older * PAGE_SIZE)).all()
        about = outlines(connection, [row.matchup for row in rows])
    listed = [
        {"id": row.id, "title": desk.title_of(about[row.matchup].problem), "state": row.state, "draft": bool(row.draft)}
        for row in rows
    ]
    total = sum(counts.values())
    return {"counts": counts, "listed": listed, "older": older, "first": total - older * PAGE_SIZE, "size": PAGE_SIZE}
