"""Signing in. A browser sends its key once, in a form's body, and keeps only a token that the API does not take."""

import secrets
import time
from contextlib import suppress

from fastapi import Request, Response

from openmeta.hub.access import Access
from openmeta.hub.errors import ApiError

_SESSION_SECONDS = 12 * 3600
_MOST_SESSIONS = 10_000


class Sessions:
    """Sessions, in memory. A token's key is checked on every request, so revoking it ends the session."""

    def __init__(self, access: Access) -> None:
        self._access = access
        self._keys: dict[str, tuple[str, float]] = {}

    def admit(self, request: Request) -> str | None:
        """Return who has signed in, or None for a reader who need not. Raises ApiError for anybody else."""
        key, expiry = self._keys.get(request.cookies.get(_cookie_name(request), ""), ("", 0))
        if time.time() < expiry:
            with suppress(ApiError):
                return self._user(request, key)
        return self._user(request, "")

    def begin(self, request: Request, key: str, response: Response) -> None:
        """Start a session, or raise ApiError for a wrong key."""
        if self._user(request, key) is None:
            return
        if len(self._keys) >= _MOST_SESSIONS:
            del self._keys[next(iter(self._keys))]
        token = secrets.token_urlsafe()
        self._keys[token] = key, time.time() + _SESSION_SECONDS
        is_secure = request.url.scheme == "https"
        response.set_cookie(
            _cookie_name(request), token, _SESSION_SECONDS, httponly=True, samesite="lax", secure=is_secure
        )

    def end(self, request: Request, response: Response) -> None:
        self._keys.pop(request.cookies.get(_cookie_name(request), ""), None)
        response.delete_cookie(_cookie_name(request))

    def _user(self, request: Request, key: str) -> str | None:
        return self._access.user(key, False, request.headers.get("host", ""), request.headers.get("origin"))


def _cookie_name(request: Request) -> str:
    """Return a name with the port in it: cookies know no ports, and one machine may have two hubs."""
    return f"openmeta-session-{(request.scope.get('server') or ('', ''))[1]}"
