"""Who may read from a hub, and who may write to it."""

from dataclasses import dataclass
from urllib.parse import urlsplit

from openmeta.exchange.settings import is_loopback
from openmeta.hub.errors import ApiError
from openmeta.hub.keys import has_keys_file, user_of
from openmeta.store.store import Store

_GUEST = "guest"


@dataclass(frozen=True)
class Access:
    store: Store
    loopback: bool
    open_reading: bool

    def user(self, key: str, writing: bool, host: str, origin: str | None) -> str | None:
        """The key's owner, or None for a reader who needs no key. `host` and `origin` are the request's headers.

        A web page in the owner's browser can reach loopback too, so trust in loopback extends neither to a
        request under another host's name nor to one from another site.
        """
        is_local = self.loopback and _names_loopback(host) and origin in (None, f"http://{host}")
        if not key:
            if writing or not (is_local or self.open_reading):
                raise ApiError(102, None if writing else "This hub needs a key for reading too.")
            return None
        if is_local and not has_keys_file(self.store):
            return _GUEST
        if (user := user_of(self.store, key)) is None:
            raise ApiError(103)
        return user


def _names_loopback(host: str) -> bool:
    try:
        return is_loopback(urlsplit(f"//{host}").hostname or "")
    except ValueError:
        return False
