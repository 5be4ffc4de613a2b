"""From HTTP to the explorer's pages, and back."""

import html
import logging
import re
import sqlite3
import time
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from functools import cache, partial
from importlib.resources import files
from typing import Any
from urllib.parse import parse_qs, quote, urlencode

import jinja2
from fastapi import APIRouter, FastAPI, Request, Response
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from openmeta._version import __version__
from openmeta.errors import InputError, OpenMetaError
from openmeta.hub.access import Access
from openmeta.hub.errors import ApiError
from openmeta.hub.explorer import browsing, console, forms, limits
from openmeta.hub.explorer.reading import ReadOnlyStore
from openmeta.hub.explorer.sandbox import Sandbox
from openmeta.hub.explorer.sessions import Sessions
from openmeta.hub.explorer.visit import Download, Page, Visit, link

logger = logging.getLogger(__name__)

_Handler = Callable[[Visit], Page | Download]
_PAGES: dict[str, _Handler] = {
    "/": browsing.home,
    "/tasks": browsing.tasks,
    "/tasks/{name}": browsing.task,
    "/flows": browsing.flows,
    "/flow": browsing.flow,
    "/runs": browsing.runs,
    "/runs/{name}": browsing.run,
    "/analyses": forms.analyses,
    "/analyses/{name}": forms.analysis,
    "/sql": console.console,
}
_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; style-src 'self'; img-src data:; form-action 'self'; "
    "base-uri 'none'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "private, no-cache",
}
_FORM_BYTES = 1024
_STEPS_BETWEEN_CHECKS = 100_000


def explorer_router(access: Access) -> APIRouter:
    explorer = _Explorer(access)
    router = APIRouter(lifespan=explorer.lifespan)
    for path, handler in _PAGES.items():
        router.add_route(path, partial(explorer.show, handler), ["GET"], path)
        router.add_route(path, explorer.sign_in, ["POST"])
    router.add_route("/sign-out", explorer.sign_out, ["POST"])
    router.add_route("/explorer.css", _style_sheet, ["GET"])
    return router


class _Explorer:
    def __init__(self, access: Access) -> None:
        self._folder, self._sessions = access.store.folder, Sessions(access)
        self._queries = Sandbox("query", self._folder, limits.QUERY_SECONDS, limits.QUERY_MEBIBYTES)
        self._analyses = Sandbox("analysis", self._folder, limits.ANALYSIS_SECONDS, limits.ANALYSIS_MEBIBYTES)

    @asynccontextmanager
    async def lifespan(self, _: FastAPI) -> AsyncIterator[None]:
        yield
        self._queries.close()
        self._analyses.close()

    def show(self, handler: _Handler, request: Request) -> Response:
        user = None
        try:
            user = self._sessions.admit(request)
            with ReadOnlyStore(self._folder) as store:
                name = request.path_params.get("name", "")
                visit = Visit(store, self._queries, self._analyses, _path(request), name, request.query_params)
                reply = self._in_time(handler, visit)
            return _csv(reply) if isinstance(reply, Download) else _html(request, reply, user, visit)
        except ApiError:
            page = Page("sign_in", {"problem": None}, 401)
        except HTTPException as error:
            page = Page("problem", {"problem": error.detail}, error.status_code)
        except InputError as error:
            page = Page("problem", {"problem": str(error)}, 400)
        except OpenMetaError as error:  # It may name the hub's files.
            logger.warning("%s", error)
            page = Page("problem", {"problem": "Something went wrong in the hub. Its log says what."}, 500)
        return _html(request, page, user)

    def _in_time(self, handler: _Handler, visit: Visit) -> Page | Download:
        # Processor time, since waiting for a sandbox does not count.
        deadline = time.thread_time() + limits.QUERY_SECONDS
        connection = visit.store.database.connection()
        connection.set_progress_handler(lambda: time.thread_time() > deadline, _STEPS_BETWEEN_CHECKS)
        try:
            return handler(visit)
        except sqlite3.OperationalError as error:
            if error.sqlite_errorname != "SQLITE_INTERRUPT":
                raise
            raise HTTPException(503, f"This page was stopped after {limits.QUERY_SECONDS:g} seconds.") from None

    async def sign_in(self, request: Request) -> Response:
        """The form is posted to the page that was asked for, so a shared link still leads there."""
        kept = urlencode([pair for pair in request.query_params.multi_items() if pair[0] not in ("api_key", "key")])
        response = Response(None, 303, _HEADERS | {"Location": f"{_path(request)}?{kept}".rstrip("?")})
        try:
            self._sessions.begin(request, await _posted_key(request), response)
        except ApiError:
            return _html(request, Page("sign_in", {"problem": "This hub has no such key, or it was revoked."}, 401))
        return response

    async def sign_out(self, request: Request) -> Response:
        response = Response(None, 303, _HEADERS | {"Location": "/"})
        self._sessions.end(request, response)
        return response


async def _posted_key(request: Request) -> str:
    body = b""
    try:
        async for chunk in request.stream():
            if len(body := body + chunk) > _FORM_BYTES:
                return ""
    except ClientDisconnect:
        return ""
    return parse_qs(body.decode(errors="replace")).get("key", [""])[0].strip()


def _path(request: Request) -> str:
    return quote(request.scope["path"])


def _html(request: Request, page: Page, user: str | None = None, visit: Visit | None = None) -> Response:
    around = {"user": user, "visit": visit, "path": _path(request), "address": str(request.base_url).rstrip("/")}
    text = _templates().get_template(f"{page.template}.html").render(around | page.values)
    return Response(text, page.status, _HEADERS, "text/html")


def _csv(download: Download) -> Response:
    """CSV has no place for a remark, so the file's name says when it is cut off."""
    stem, answer = download
    name = f"{stem}-cut-off-at-{answer['rows']}-rows" if answer["is_cut"] else stem
    headers = _HEADERS | {"Content-Disposition": f'attachment; filename="{name}.csv"'}
    return Response(answer["table"] + "\n", 200, headers, "text/csv")


def _style_sheet(_: Request) -> Response:
    return Response((files(__package__) / "templates/explorer.css").read_bytes(), 200, _HEADERS, "text/css")


@cache
def _templates() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        finalize=lambda value: "" if value is None else value,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals |= {"link": link, "limits": limits, "version": __version__}
    environment.filters |= {"whole": _whole, "figures": _figures, "seconds": _seconds, "prose": _prose}
    return environment


def _whole(value: float | None) -> str:
    return "" if value is None else f"{value:,.0f}"


def _seconds(value: float | None) -> str:
    return "" if value is None else f"{value:,.3f}"


def _prose(text: str) -> str:
    """As HTML. Messages put commands between backticks."""
    return re.sub("`([^`]+)`", r"<code>\1</code>", html.escape(text))


def _figures(value: Any) -> Any:
    if not isinstance(value, float):
        return value
    if value.is_integer() and 1 < abs(value) < 1e15:
        return _whole(value)
    return f"{value:.4f}" if value == 0 or 1e-3 <= abs(value) < 1e9 else f"{value:.3g}"
