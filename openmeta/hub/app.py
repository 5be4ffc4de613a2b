"""The web application: from HTTP to the handlers, and back."""

import asyncio
import logging
from collections.abc import AsyncIterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager
from functools import partial
from pathlib import Path

from fastapi import FastAPI, Request, Response
from fastapi.responses import FileResponse
from starlette.datastructures import Headers, MutableHeaders
from starlette.exceptions import HTTPException
from starlette.middleware.gzip import GZipMiddleware
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from openmeta.errors import OpenMetaError
from openmeta.exchange.settings import API_PATH, IDENTITY_HEADER
from openmeta.hub import routes
from openmeta.hub.access import Access
from openmeta.hub.call import Call, File, Plain
from openmeta.hub.errors import ApiError
from openmeta.hub.explorer.routes import explorer_router, not_found
from openmeta.hub.registry import Registry
from openmeta.store.hub.identity import hub_identity
from openmeta.store.store import Store

logger = logging.getLogger(__name__)

UPLOAD_BYTES = 512 * 2**20
UPLOAD_FILES = 8
_WORKERS = 8
_HEADERS = {"X-Content-Type-Options": "nosniff"}


def create_app(store: Store, *, loopback: bool = True, open_reading: bool = False) -> ASGIApp:
    """Return the hub as an ASGI application. `loopback` says that only this machine can reach the app."""
    access, registry = Access(store, loopback, open_reading), Registry(store)
    # Each thread keeps a connection to the database, so these must not come and go as the framework's do.
    workers = ThreadPoolExecutor(_WORKERS, "hub")

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        yield
        workers.shutdown()

    def handle(handler: routes.Handler, call: Call, arguments: dict[str, object]) -> bytes | Plain:
        registry.catch_up()
        return handler(call, **arguments)

    async def answer(handler: routes.Handler, request: Request) -> Response:
        def user(key: str) -> str | None:
            writing = request.method not in ("GET", "HEAD")
            return access.user(key, writing, request.headers.get("host", ""), request.headers.get("origin"))

        try:
            if request.method == "POST":
                async with Request(request.scope, _limited(request)).form(
                    max_files=UPLOAD_FILES, max_fields=16
                ) as form:
                    fields = {name: value for name, value in form.items() if isinstance(value, str)}
                    name = user(fields.get("api_key") or request.query_params.get("api_key", ""))
                    parts = [(part, value) for part, value in form.items() if not isinstance(value, str)]
                    files = {part: File(value.filename or "", await value.read()) for part, value in parts}
            else:
                name, fields, files = user(request.query_params.get("api_key", "")), {}, {}
            call = Call(store, registry, str(request.base_url).rstrip("/"), name, fields, files)
            loop = asyncio.get_running_loop()
            return _response(await loop.run_in_executor(workers, handle, handler, call, request.path_params))
        except ApiError as error:
            return _response(error.body, error.status)
        except (HTTPException, ClientDisconnect, ValueError) as error:
            if isinstance(error, ValueError) and not type(error).__module__.startswith("python_multipart"):
                raise
            return _response(ApiError(130, getattr(error, "detail", None)).body, 412)

    async def failure(_: Request, error: Exception) -> Response:
        """Log trouble with the cache's files for the owner, and tell the client only that there is some."""
        logger.warning("%s", error)
        return _response(ApiError(107).body, 412)

    app = FastAPI(lifespan=lifespan, openapi_url=None, redirect_slashes=False)
    app.add_exception_handler(OpenMetaError, failure)
    app.add_exception_handler(404, not_found)
    app.add_middleware(GZipMiddleware, minimum_size=0, compresslevel=1)
    for prefix, table in ((API_PATH, routes.API), ("", routes.FILES)):
        for route, handler in table.items():
            methods, path = route.split()
            app.add_route(prefix + path, partial(answer, handler), methods.split(","), route)
    app.include_router(explorer_router(access))
    return _identified(app, hub_identity(store))


def _identified(app: ASGIApp, identity: str) -> ASGIApp:
    """Return the app with its identity on every reply, a crash's too, and refusing requests meant for another hub."""

    async def identified(scope: Scope, receive: Receive, send: Send) -> None:
        async def send_marked(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message)[IDENTITY_HEADER] = identity
            await send(message)

        if scope["type"] != "http":
            await app(scope, receive, send)
        elif set(Headers(scope=scope).getlist(IDENTITY_HEADER)) - {identity}:
            refusal = Plain(b"This request is meant for another hub than the one now at this address.", 409)
            await _response(refusal)(scope, receive, send_marked)
        else:  # OpenML drops empty segments of a path, and its clients rely on that.
            await app({**scope, "path": "/" + "/".join(filter(None, scope["path"].split("/")))}, receive, send_marked)

    return identified


def _limited(request: Request) -> Receive:
    """Return the request's body, refused once it is declared, or turns out, to be too large."""
    declared, received = int(request.headers.get("content-length", 0)), 0

    async def receive() -> Message:
        nonlocal received
        if max(declared, received) > UPLOAD_BYTES:
            raise ApiError(130, f"An upload may have {UPLOAD_BYTES:,} bytes at most.")
        message = await request.receive()
        received += len(message.get("body", b""))
        return message

    return receive


def _response(reply: bytes | Plain, status: int = 200) -> Response:
    if isinstance(reply, bytes):
        return Response(reply, status, _HEADERS, "text/xml")
    if isinstance(reply.content, Path):
        kind = "application/octet-stream" if reply.content.suffix == ".pq" else "text/plain"
        return FileResponse(reply.content, headers=_HEADERS, media_type=kind)
    return Response(reply.content, reply.status, _HEADERS, "text/plain")
