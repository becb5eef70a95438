"""What every request passes through. Anything not named as public needs a signed-in reviewer."""

import hmac
from urllib.parse import urlsplit

from starlette.concurrency import run_in_threadpool
from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.responses import JSONResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from recuse.review.site import Site
from recuse.store.reviewers import Reviewers

COOKIE = "recuse_review"
_STATIC = "/static/"
MAX_BODY_BYTES = 1_000_000
HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
        "base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
    ),
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


def csrf_token(secret: str) -> str:
    return hmac.new(secret.encode(), b"csrf", "sha256").hexdigest()


def refusal(status: int, message: str) -> Response:
    return JSONResponse({"error": message}, status)


class Guard:
    def __init__(self, app: ASGIApp, site: Site) -> None:
        self._app = app
        self._reviewers = Reviewers(site.database)
        self._public_host = urlsplit(site.settings.review.url or "").netloc.removesuffix(":443")

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                caching = "max-age=600" if scope["path"].startswith(_STATIC) else "no-store"
                MutableHeaders(scope=message).update({**HEADERS, "Cache-Control": caching})
            await send(message)

        if scope["type"] == "http":
            await (await self._refusal(Request(scope)) or self._app)(scope, receive, send_with_headers)
        elif scope["type"] == "lifespan":
            await self._app(scope, receive, send)

    async def _refusal(self, request: Request) -> Response | None:
        headers, path, writes = request.headers, request.scope["path"], request.method not in ("GET", "HEAD")
        if writes and not self._is_from_own_page(request):
            return refusal(403, "This request is not from the app's own pages. Behind a proxy, check review.url.")
        if writes and ("transfer-encoding" in headers or int(headers.get("content-length", 0)) > MAX_BODY_BYTES):
            return refusal(413, f"A request must state its length, of at most {MAX_BODY_BYTES:,} bytes.")
        if path == "/signin" or path.startswith(_STATIC):
            return None
        secret = request.cookies.get(COOKIE, "")
        request.state.reviewer = await run_in_threadpool(self._reviewers.holding, secret)
        if not request.state.reviewer:
            if not writes and "text/html" in headers.get("accept", ""):
                return RedirectResponse("/signin", 303)
            return refusal(401, "You are not signed in. Open your sign-in link again, in another tab.")
        if writes and not hmac.compare_digest(headers.get("x-csrf-token", "").encode(), csrf_token(secret).encode()):
            return refusal(403, "This page is from an earlier sign-in. Load it again.")
        return None

    def _is_from_own_page(self, request: Request) -> bool:
        """Browsers name the origin of every POST, and a page cannot change it."""
        host = request.headers.get("origin", "").partition("://")[2]
        return bool(host) and host in (request.headers.get("host"), self._public_host)
