"""The web app."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Annotated

from anyio.to_thread import current_default_thread_limiter
from fastapi import Body, FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse, Response
from fastapi.staticfiles import StaticFiles
from starlette.exceptions import HTTPException

from recuse.errors import RecuseError
from recuse.review.background import Background
from recuse.review.guard import COOKIE, Guard, refusal
from recuse.review.pages import page
from recuse.review.review_routes import review_routes
from recuse.review.site import Site
from recuse.review.study_routes import study_routes
from recuse.store.reviewers import Reviewers

SIGNED_IN_SECONDS = 30 * 24 * 3600
THREADS = 3
"""More would only take the interpreter from the one that holds the write lock, behind which the rest wait."""


def create_app(site: Site, background: Background) -> FastAPI:
    @asynccontextmanager
    async def lifespan(app: FastAPI) -> AsyncIterator[None]:
        current_default_thread_limiter().total_tokens = THREADS
        background.start()
        yield
        background.stop()

    # FastAPI's own documentation pages load scripts from outside.
    app = FastAPI(lifespan=lifespan, openapi_url=None, redirect_slashes=False)
    app.add_middleware(Guard, site=site)
    app.mount("/static", StaticFiles(packages=[("recuse.review", "static")]))
    app.include_router(review_routes(site, background))
    app.include_router(study_routes(background))
    for kind in (HTTPException, RequestValidationError, RecuseError):
        app.add_exception_handler(kind, _explain)

    @app.get("/signin")
    def sign_in_page(request: Request) -> Response:
        return page(request, "signin.html")

    @app.post("/signin")
    def sign_in(request: Request, secret: Annotated[str, Body(embed=True, max_length=200)]) -> Response:
        if not Reviewers(site.database).holding(secret):
            return refusal(401, "This link is incomplete, or has been withdrawn. Ask for a new one.")
        response, secure = JSONResponse({}), request.headers["origin"].startswith("https:")
        response.set_cookie(COOKIE, secret, SIGNED_IN_SECONDS, secure=secure, httponly=True, samesite="strict")
        return response

    @app.post("/signout")
    def sign_out() -> Response:
        response = JSONResponse({})
        response.delete_cookie(COOKIE)
        return response

    return app


def _explain(request: Request, error: Exception) -> Response:
    if isinstance(error, HTTPException):
        status, message = error.status_code, error.detail
    elif isinstance(error, RequestValidationError):
        first = error.errors()[0]
        status, message = 422, f"{'.'.join(map(str, first['loc']))!a:.100}: {first['msg']}"
    else:
        status, message = 422, str(error)
    if "text/html" in request.headers.get("accept", ""):
        return page(request, "error.html", status, message=message)
    return refusal(status, message)
