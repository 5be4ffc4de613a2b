"""What the explorer sends: pages from their templates, tables as CSV, and the style sheet."""

from functools import cache
from importlib.resources import files
from typing import Any
from urllib.parse import quote

import jinja2
from fastapi import Request, Response

from openmeta._version import __version__
from openmeta.analysis.tables import html_prose
from openmeta.hub.explorer import limits
from openmeta.hub.explorer.visit import Download, Page, Visit, link

_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; style-src 'self'; img-src data:; form-action 'self'; "
    "base-uri 'none'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "private, no-cache",
}


def path_of(request: Request) -> str:
    return quote(request.scope["path"])


def as_html(request: Request, page: Page, user: str | None = None, visit: Visit | None = None) -> Response:
    around = {"user": user, "visit": visit, "path": path_of(request), "address": str(request.base_url).rstrip("/")}
    text = _templates().get_template(f"{page.template}.html").render(around | page.values)
    return Response(text, page.status, _HEADERS, "text/html")


def as_csv(download: Download) -> Response:
    headers = _HEADERS | {"Content-Disposition": f'attachment; filename="{download.stem}.csv"'}
    return Response(download.answer["table"] + "\n", 200, headers, "text/csv")


def redirect(address: str) -> Response:
    return Response(None, 303, _HEADERS | {"Location": address})


def style_sheet(_: Request) -> Response:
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
    environment.filters |= {"whole": _whole, "figures": _figures, "seconds": _seconds, "prose": html_prose}
    return environment


def _whole(value: float | None) -> str:
    return "" if value is None else f"{value:,.0f}"


def _seconds(value: float | None) -> str:
    return "" if value is None else f"{value:,.3f}"


def _figures(value: Any) -> Any:
    if not isinstance(value, float):
        return value
    if value.is_integer() and 1 < abs(value) < 1e15:
        return _whole(value)
    return f"{value:.4f}" if value == 0 or 1e-3 <= abs(value) < 1e9 else f"{value:.3g}"
