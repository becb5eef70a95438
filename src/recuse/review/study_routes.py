"""The study page and the exports, for reviewers who were given them."""

from asyncio import wrap_future
from typing import Literal

from fastapi import APIRouter, Depends, HTTPException, Request
from fastapi.responses import Response

from recuse.review.background import Background
from recuse.review.export import exported
from recuse.review.pages import SignedIn, page
from recuse.review.sorting import sort_disagreements


async def _permitted(reviewer: SignedIn) -> None:
    if not reviewer.study:
        raise HTTPException(403, "The study page names models and shows verdicts, so it is only for organisers.")


def study_routes(background: Background) -> APIRouter:
    router = APIRouter(prefix="/study", dependencies=[Depends(_permitted)])

    @router.get("")
    def study(request: Request) -> Response:
        """Shows the last figures at once. The page then asks for fresh ones."""
        return page(request, "study.html", study=background.last_study)

    @router.get("/figures")
    async def figures(request: Request) -> Response:
        return page(request, "figures.html", study=await background.study())

    @router.post("/sort")
    async def sort() -> dict[str, int]:
        return await wrap_future(background.run(sort_disagreements))

    @router.get("/reviews.{kind}")
    async def export(kind: Literal["xlsx", "csv", "jsonl"]) -> Response:
        content, _ = await wrap_future(background.run(exported, kind))
        headers = {"Content-Disposition": f'attachment; filename="reviews.{kind}"'}
        return Response(content, headers=headers, media_type="application/octet-stream")

    return router
