"""Who may read from a hub, and who may write to it."""

from urllib.parse import urlsplit

from openmeta.exchange.settings import is_loopback
from openmeta.hub.errors import ApiError
from openmeta.hub.keys import has_keys_file, user_of
from openmeta.store.store import Store

_GUEST = "guest"


class Access:
    def __init__(self, store: Store, loopback: bool, open_reading: bool) -> None:
        self.store, self._open_reading = store, open_reading
        self._is_trial = loopback and not has_keys_file(store)

    def user(self, key: str, writing: bool, host: str, origin: str | None) -> str | None:
        """Return the key's owner, or None for a reader who needs no key. `host` and `origin` are headers.

        Only a hub on loopback that never had a key lets anybody in. Even then the headers can only shut out, as they
        must a web page in the owner's browser: a proxy makes every request look local.
        """
        if self._is_trial and has_keys_file(self.store):
            self._is_trial = False  # It never comes back, so losing the file of keys opens nothing.
        is_guest = self._is_trial and _names_loopback(host) and origin in (None, f"http://{host}")
        if not key:
            if writing or not (is_guest or self._open_reading):
                raise ApiError(102, None if writing else "This hub needs a key for reading too.")
            return None
        if is_guest:
            return _GUEST
        if (user := user_of(self.store, key)) is None:
            raise ApiError(103)
        return user


def _names_loopback(host: str) -> bool:
    try:
        return is_loopback(urlsplit(f"//{host}").hostname or "")
    except ValueError:
        return False
