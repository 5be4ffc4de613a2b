"""From HTTP to the explorer's pages, and who is let in."""

import logging
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from functools import partial
from urllib.parse import parse_qs, urlencode

from fastapi import APIRouter, FastAPI, Request, Response
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from openmeta.errors import InputError, OpenMetaError
from openmeta.hub.access import Access
from openmeta.hub.errors import ApiError
from openmeta.hub.explorer import browsing, console, forms, limits
from openmeta.hub.explorer.jobs import Jobs
from openmeta.hub.explorer.rendering import as_csv, as_html, path_of, redirect, style_sheet
from openmeta.hub.explorer.sessions import Sessions
from openmeta.hub.explorer.visit import Download, Page, Visit
from openmeta.store.hub.read_only import ReadOnlyStore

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
_FORM_BYTES = 1024


def explorer_router(access: Access) -> APIRouter:
    explorer = _Explorer(access)
    router = APIRouter(lifespan=explorer.lifespan)
    for path, handler in _PAGES.items():
        router.add_route(path, partial(explorer.show, handler), ["GET"], path)
        router.add_route(path, explorer.sign_in, ["POST"])
    router.add_route("/sign-out", explorer.sign_out, ["POST"])
    router.add_route("/explorer.css", style_sheet, ["GET"])
    return router


def not_found(request: Request, _: Exception) -> Response:
    return as_html(request, Page("problem", {"problem": "This hub has no page at this address."}, 404))


class _Explorer:
    def __init__(self, access: Access) -> None:
        self._folder, self._sessions = access.store.folder, Sessions(access)
        self._queries = Jobs("query", self._folder, limits.QUERY_SECONDS, limits.QUERY_MEBIBYTES)
        self._analyses = Jobs("analysis", self._folder, limits.ANALYSIS_SECONDS, limits.ANALYSIS_MEBIBYTES)

    @asynccontextmanager
    async def lifespan(self, _: FastAPI) -> AsyncIterator[None]:
        yield
        self._queries.close()
        self._analyses.close()

    def show(self, handler: _Handler, request: Request) -> Response:
        user = None
        try:
            user = self._sessions.admit(request)
            with ReadOnlyStore(self._folder) as store, store.time_limit(limits.QUERY_SECONDS):
                name = request.path_params.get("name", "")
                asked = path_of(request), name, request.query_params, "text/html" in request.headers.get("accept", "")
                visit = Visit(store, self._queries, self._analyses, *asked)
                reply = handler(visit)
            return as_csv(reply) if isinstance(reply, Download) else as_html(request, reply, user, visit)
        except ApiError:
            page = Page("sign_in", {"problem": None}, 401)
        except HTTPException as error:
            page = Page("problem", {"problem": error.detail}, error.status_code)
        except TimeoutError:
            page = Page("problem", {"problem": f"This page was stopped after {limits.QUERY_SECONDS:g} seconds."}, 503)
        except InputError as error:
            page = Page("problem", {"problem": str(error)}, 400)
        except OpenMetaError as error:
            page = _logged(error)
        return as_html(request, page, user)

    async def sign_in(self, request: Request) -> Response:
        """Start a session. The form is posted to the page that was asked for, so a shared link still leads there."""
        kept = urlencode([pair for pair in request.query_params.multi_items() if pair[0] not in ("api_key", "key")])
        response = redirect(f"{path_of(request)}?{kept}".rstrip("?"))
        try:
            self._sessions.begin(request, await _posted_key(request), response)
        except ApiError:
            return as_html(request, Page("sign_in", {"problem": "This hub has no such key, or it was revoked."}, 401))
        except OpenMetaError as error:
            return as_html(request, _logged(error))
        return response

    async def sign_out(self, request: Request) -> Response:
        response = redirect("/")
        self._sessions.end(request, response)
        return response


def _logged(error: OpenMetaError) -> Page:
    """Log an error, which may name the hub's files, and return a page that does not."""
    logger.warning("%s", error)
    return Page("problem", {"problem": "Something went wrong in the hub. Its log says what."}, 500)


async def _posted_key(request: Request) -> str:
    body = b""
    try:
        async for chunk in request.stream():
            if len(body := body + chunk) > _FORM_BYTES:
                return ""
    except ClientDisconnect:
        return ""
    return parse_qs(body.decode(errors="replace")).get("key", [""])[0].strip()
